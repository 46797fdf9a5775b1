"""Attention of one new token per request over vLLM's paged cache.

Each program walks one span of one head's keys, and a second kernel joins the spans. For a few
requests this is faster than FlashAttention, and needs no schedule from the host at each step.
"""

import math

import torch
import triton
import triton.language as tl

SPANS = 32
KEYS_AT_ONCE = 64


@triton.jit
def _attend_span(  # type: ignore[no-untyped-def]
    query, cache, pages, lengths, sums, log_totals, scale,
    query_stride, pages_stride, page_stride, head_stride, slot_stride,
    PAGE: tl.constexpr, SIZE: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    head, span, request = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    length = tl.load(lengths + request)
    span_keys = tl.cdiv(tl.cdiv(length, tl.num_programs(1)), KEYS) * KEYS
    end = tl.minimum(length, (span + 1) * span_keys)
    lanes, dims = tl.arange(0, KEYS), tl.arange(0, SIZE)
    q = tl.load(query + request * query_stride + head * SIZE + dims).to(tl.float32) * scale

    # Every lane keeps a softmax of its own, so that warps never wait for each other in the loop.
    # The peak starts finite, so that a lane without keys gives zero and not NaN.
    peak = tl.full([KEYS], -1e30, tl.float32)
    total = tl.zeros([KEYS], tl.float32)
    weighted = tl.zeros([KEYS, SIZE], tl.float32)
    for start in range(span * span_keys, end, KEYS):
        places = start + lanes
        live = places < end
        page = tl.load(pages + request * pages_stride + places // PAGE, mask=live, other=0)
        rows = page.to(tl.int64) * page_stride + places % PAGE * slot_stride
        at = cache + head.to(tl.int64) * head_stride + rows[:, None] + dims[None, :]
        keys = tl.load(at, mask=live[:, None], other=0.0)
        values = tl.load(at + SIZE, mask=live[:, None], other=0.0)
        score = tl.where(live, tl.sum(keys.to(tl.float32) * q[None, :], 1), -float("inf"))
        new_peak = tl.maximum(peak, score)
        fade, weight = tl.exp2(peak - new_peak), tl.exp2(score - new_peak)
        weighted = weighted * fade[:, None] + values.to(tl.float32) * weight[:, None]
        total = total * fade + weight
        peak = new_peak

    top = tl.max(peak, 0)
    fade = tl.exp2(peak - top)
    span_total = tl.maximum(tl.sum(total * fade, 0), 1e-30)
    index = (request * tl.num_programs(0) + head) * tl.num_programs(1) + span
    tl.store(sums + index * SIZE + dims, tl.sum(weighted * fade[:, None], 0) / span_total)
    tl.store(log_totals + index, top + tl.log2(span_total))


@triton.jit
def _join_spans(  # type: ignore[no-untyped-def]
    sums, log_totals, out, SIZE: tl.constexpr, SPANS: tl.constexpr
):
    head, dims = tl.program_id(0), tl.arange(0, SIZE)
    index = head * SPANS + tl.arange(0, SPANS)
    log_total = tl.load(log_totals + index)
    parts = tl.load(sums + index[:, None] * SIZE + dims[None, :])
    share = tl.exp2(log_total - tl.max(log_total, 0))
    tl.store(out + head * SIZE + dims, tl.sum(parts * share[:, None], 0) / tl.sum(share, 0))


def attend(
    query: torch.Tensor,
    cache: torch.Tensor,
    pages: torch.Tensor,
    lengths: torch.Tensor,
    scale: float,
) -> torch.Tensor:
    """The attention's result; a request of length zero gets zeros.

    `query` is (requests, heads, size), and `cache` is (pages, heads, slots, 2 * size),
    each key before its value. `pages` lists each request's pages in order.
    """
    requests, heads, size = query.shape
    sums = query.new_empty((requests, heads, SPANS, size), dtype=torch.float32)
    log_totals = query.new_empty((requests, heads, SPANS), dtype=torch.float32)
    _attend_span[heads, SPANS, requests](
        query, cache, pages, lengths, sums, log_totals, scale * math.log2(math.e),
        query.stride(0), pages.stride(0), *cache.stride()[:3],
        PAGE=cache.shape[2], SIZE=size, KEYS=KEYS_AT_ONCE,
    )  # fmt: skip
    out = query.new_empty(query.shape)
    _join_spans[(requests * heads,)](sums, log_totals, out, SIZE=size, SPANS=SPANS)
    return out
