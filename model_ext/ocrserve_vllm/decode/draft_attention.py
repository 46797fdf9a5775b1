# mypy: disable-error-code="no-untyped-def"
"""Attention of each request's few draft tokens over vLLM's paged cache, for large batches.

It is bound by memory, which about half of a Hopper card's processors keep busy. So it can run on
only those, and leave the others to the encoder. Each program takes one head through the pages of
a group of requests, in a single loop, so that its loads never pause between two requests.
"""

import math
from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

PAGE = 64
MOST_QUERIES = 16
WARPS, STAGES = 8, 3
"""Three stages of two pages fill a processor's shared memory, so no two programs share one."""

_PAGE, _KEYS, _QUERIES = tl.constexpr(PAGE), tl.constexpr(2 * PAGE), tl.constexpr(MOST_QUERIES)
_FIELDS = tl.constexpr(4)
# Finite, so that a difference of two peaks is never NaN.
_NO_PEAK = tl.constexpr(-1e30)


class Schedule(NamedTuple):
    """The same for every layer."""

    visits: Tensor
    """A row for every two pages: both, their request's rows, and its keys from there on."""
    bounds: Tensor
    """Where each group of requests starts among the visits."""


@triton.jit(do_not_specialize=["requests"])
def _schedule(
    starts, lengths, pages, used_groups, visits, bounds, requests,
    PAGES: tl.constexpr, PAGE_LANES: tl.constexpr, REQUEST_LANES: tl.constexpr,
    GROUPS: tl.constexpr, GROUP_LANES: tl.constexpr,
):  # fmt: skip
    request, other = tl.program_id(0), tl.arange(0, REQUEST_LANES)
    inside = other < requests
    has_rows = tl.load(starts + other + 1, inside, 0) > tl.load(starts + other, inside, 0)
    sizes = tl.cdiv(tl.load(lengths + other, has_rows, 0), _KEYS)
    first, total = tl.sum(tl.where(other < request, sizes, 0)), tl.sum(sizes)
    size = tl.sum(tl.where(other == request, sizes, 0))

    index, start = tl.arange(0, PAGE_LANES), tl.load(starts + request)
    own, left = index < size, tl.load(lengths + request) - index * _KEYS
    pair, visit = pages + request * PAGES + 2 * index, visits + (first + index) * _FIELDS
    tl.store(visit, tl.load(pair, own), own)
    tl.store(visit + 1, tl.load(pair + 1, own & (left > _PAGE), 0), own)
    tl.store(visit + 2, start * _QUERIES + tl.load(starts + request + 1) - start - 1, own)
    tl.store(visit + 3, left, own)

    group, used = tl.arange(0, GROUP_LANES), tl.load(used_groups)
    even_start = total * group // used
    tl.store(bounds + group, first, (first <= even_start) & (even_start < first + size))
    tl.store(bounds + group, total, (even_start >= total) & (group <= GROUPS))


def schedule(starts: Tensor, lengths: Tensor, pages: Tensor, groups: int, used: Tensor) -> Schedule:
    """Shares the requests evenly among the first `used` of `groups`.

    A request's rows begin at its entry in `starts`, and are the last of its `lengths` tokens.
    """
    (requests, most_pages), lanes = pages.shape, triton.next_power_of_2
    most_visits = triton.cdiv(most_pages, 2)
    # The kernel reads one visit ahead.
    visits = pages.new_empty((requests * most_visits + 1, _FIELDS.value))
    bounds = pages.new_empty(groups + 1)
    _schedule[(requests,)](
        starts, lengths, pages, used, visits, bounds, requests,
        most_pages, lanes(most_visits), lanes(requests), groups, lanes(groups + 1),
    )  # fmt: skip
    return Schedule(visits, bounds)


@triton.jit
def _fields(visit):
    return tl.load(visit), tl.load(visit + 1), tl.load(visit + 2), tl.load(visit + 3)


@triton.jit
def _attend(
    query, cache, visits, bounds, out, scale, page_stride, head_stride,
    SLOT_STRIDE: tl.constexpr, QUERY_STRIDE: tl.constexpr, OUT_STRIDE: tl.constexpr,
    SIZE: tl.constexpr,
):  # fmt: skip
    """Scores have a row for each key: Hopper's products need many rows, but few columns."""
    head, group = tl.program_id(0), tl.program_id(1)
    queries, keys, dims = tl.arange(0, _QUERIES), tl.arange(0, _KEYS), tl.arange(0, SIZE)
    cache += head.to(tl.int64) * head_stride
    peak = tl.full([_QUERIES], _NO_PEAK, tl.float32)
    total, mixed = tl.zeros([_KEYS, _QUERIES], tl.float32), tl.zeros([SIZE, _QUERIES], tl.float32)
    first = tl.load(bounds + group)
    ahead = _fields(visits + first * _FIELDS)
    for visit in range(first, tl.load(bounds + group + 1)):
        page, next_page, own_rows, left = ahead
        ahead = _fields(visits + (visit + 1) * _FIELDS)
        rows, last = own_rows // _QUERIES + queries, own_rows % _QUERIES
        wanted, stored = queries <= last, (keys < left)[:, None]
        q = tl.load(query + rows[:, None] * QUERY_STRIDE + head * SIZE + dims, wanted[:, None], 0.0)
        low = cache + page.to(tl.int64) * page_stride
        high = cache + next_page.to(tl.int64) * page_stride
        at = (tl.where(keys < _PAGE, low, high) + keys % _PAGE * SLOT_STRIDE)[:, None] + dims
        key, value = tl.load(at, stored, 0.0), tl.load(at + SIZE, stored, 0.0)

        scores = tl.dot(key, q.T, input_precision="ieee") * scale
        scores = tl.where(keys[:, None] < left - last + queries, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 0))
        fade, weights = tl.exp2(peak - new_peak), tl.exp2(scores - new_peak)
        total = total * fade + weights
        mixed = tl.dot(value.T, weights.to(value.dtype), mixed * fade, input_precision="ieee")
        peak = new_peak
        if left <= _KEYS:
            result = mixed / tl.sum(total, 0)
            tl.store(out + rows * OUT_STRIDE + head * SIZE + dims[:, None], result, wanted)
            # Fading to zero would pass one request's NaN on to the next.
            peak = tl.full(peak.shape, _NO_PEAK, tl.float32)
            total, mixed = tl.zeros_like(total), tl.zeros_like(mixed)


def attend(query: Tensor, cache: Tensor, schedule: Schedule, scale: float) -> Tensor:
    """`query` is (rows, heads, size), and `cache` is as for `attention.attend`."""
    (_, heads, size), out = query.shape, query.new_empty(query.shape)
    _attend[heads, len(schedule.bounds) - 1](
        query, cache, *schedule, out, scale * math.log2(math.e), *cache.stride()[:3],
        query.stride(0), out.stride(0), size, num_warps=WARPS, num_stages=STAGES,
    )  # fmt: skip
    return out
