"""Attention of one new token per request over vLLM's paged cache.

With one query and no grouped heads there is nothing for tensor cores to do: the work is to stream
the cache. Each program walks one span of one head's keys, and a second kernel joins the spans.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl

MAX_SPANS = 32


class Launch(NamedTuple):
    keys: int
    """Keys per iteration of a program."""
    warps: int
    programs: int
    """Requests are cut into spans until there are about this many programs."""


LAUNCH = Launch(keys=32, warps=4, programs=8192)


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


@triton.jit(do_not_specialize=["spans"])
def _join_spans(  # type: ignore[no-untyped-def]
    sums, log_totals, out, spans, SIZE: tl.constexpr, MAX_SPANS: tl.constexpr
):
    head = tl.program_id(0)
    live, dims = tl.arange(0, MAX_SPANS) < spans, tl.arange(0, SIZE)
    index = head * spans + tl.arange(0, MAX_SPANS)
    log_total = tl.load(log_totals + index, mask=live, other=-float("inf"))
    parts = tl.load(sums + index[:, None] * SIZE + dims[None, :], mask=live[:, None], other=0.0)
    share = tl.exp2(log_total - tl.max(log_total, 0))
    tl.store(out + head * SIZE + dims, tl.sum(parts * share[:, None], 0) / tl.sum(share, 0))


def attend(
    query: torch.Tensor,
    cache: torch.Tensor,
    pages: torch.Tensor,
    lengths: torch.Tensor,
    scale: float,
    out: torch.Tensor,
    launch: Launch = LAUNCH,
) -> torch.Tensor:
    """Fill the contiguous `out`; a request of length zero gets zeros.

    `query` and `out` are (requests, heads, size), and `cache` is (pages, heads, slots, 2 * size),
    each key before its value. `pages` lists each request's pages in order.
    """
    requests, heads, size = query.shape
    spans = min(MAX_SPANS, triton.cdiv(launch.programs, requests * heads))
    sums = query.new_empty((requests, heads, spans, size), dtype=torch.float32)
    log_totals = query.new_empty((requests, heads, spans), dtype=torch.float32)
    _attend_span[heads, spans, requests](
        query, cache, pages, lengths, sums, log_totals, scale * math.log2(math.e),
        query.stride(0), pages.stride(0), *cache.stride()[:3],
        PAGE=cache.shape[2], SIZE=size, KEYS=launch.keys, num_warps=launch.warps,
    )  # fmt: skip
    _join_spans[(requests * heads,)](sums, log_totals, out, spans, SIZE=size, MAX_SPANS=MAX_SPANS)
    return out
