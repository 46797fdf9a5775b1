# mypy: disable-error-code="no-untyped-def"
"""Flash attention for both encoders, reading the qkv projection where it lies.

SAM's keys are walked in 8×8 patches, which tile every grid in use without waste. A patch needs
only 8 row terms and 8 column terms of each query's bias, and one extra matrix product with a
constant one-hot matrix spreads those 16 over the patch's 64 keys. So the bias costs no memory
and none of the scalar arithmetic that bounds attention with heads this small.

For the same reason global attention keeps its first patch's peak instead of tracking the running
one. Any peak gives the same result unless a weight overflows; a block that finds that one did is
computed again the usual way.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ocrserve_vllm.ops.base import FLOW_KV_HEADS, HEAD_SIZE, SCALE, window_size

_HEAD = tl.constexpr(HEAD_SIZE)
_HALF = tl.constexpr(HEAD_SIZE // 2)
_KV_HEADS = tl.constexpr(FLOW_KV_HEADS)
_PATCH = tl.constexpr(8)
_KEYS = tl.constexpr(64)
_UNSCALE = tl.constexpr(1 / SCALE)
_LOG2_SCALE = tl.constexpr(SCALE * math.log2(math.e))
# Hides a key, yet is finite in float16, so that a product with zero stays zero.
_HIDDEN = tl.constexpr(-60_000.0)
# Only float32 operands are affected: three TF32 products give float32's precision.
_PRECISION = tl.constexpr("tf32x3")
# Leaves the weighted sum of values ample room below float32's 3e38.
_LARGEST_TOTAL = tl.constexpr(1e24)
_MIN_DOT_SIZE = 16


class _Launch(NamedTuple):
    queries: int
    warps: int
    stages: int


_GLOBAL_LAUNCH = _Launch(queries=128, warps=4, stages=3)
_WINDOW_LAUNCH = _Launch(queries=64, warps=4, stages=3)
_FLOAT32_LAUNCH = _Launch(queries=64, warps=4, stages=2)
_FLOW_LAUNCH = _Launch(queries=64, warps=4, stages=3)


@triton.jit
def _start_softmax(QUERIES: tl.constexpr):
    peak = tl.full([QUERIES], float("-inf"), tl.float32)
    return peak, tl.zeros([QUERIES], tl.float32), tl.zeros([QUERIES, _HEAD], tl.float32)


@triton.jit
def _add_keys(scores, value, peak, total, result):
    """One step of the running softmax, on unscaled scores."""
    new_peak = tl.maximum(peak, tl.max(scores, 1) * _LOG2_SCALE)
    weights = tl.exp2(scores * _LOG2_SCALE - new_peak[:, None])
    decay = tl.exp2(peak - new_peak)
    result = tl.dot(
        weights.to(value.dtype), value, result * decay[:, None], input_precision=_PRECISION
    )
    return new_peak, total * decay + tl.sum(weights, 1), result


@triton.jit
def _bias_terms(
    qkv, row_table, column_table, terms,
    HEADS: tl.constexpr, GRID: tl.constexpr, WINDOW: tl.constexpr,
    LINE: tl.constexpr, TERMS: tl.constexpr,
):  # fmt: skip
    """The bias of one grid row's queries towards each key row, or the same for a column.

    terms: (views, heads, row or column, key patch, line, place in the line, key in the patch).
    """
    PATCHES: tl.constexpr = (WINDOW + _PATCH - 1) // _PATCH
    head = tl.program_id(0) % HEADS
    line = tl.program_id(0) // HEADS
    axis = tl.program_id(1)
    view = tl.program_id(2).to(tl.int64)
    places, keys, channels = tl.arange(0, LINE), tl.arange(0, TERMS), tl.arange(0, _HEAD)

    tokens = tl.where(axis == 0, line * GRID + places, places * GRID + line)
    qkv += (view * GRID * GRID * 3 * HEADS + head) * _HEAD
    inside = (places < GRID)[:, None]
    query = tl.load(qkv + tokens[:, None] * (3 * HEADS * _HEAD) + channels, inside, 0.0)
    table = row_table if axis == 0 else column_table
    offsets = tl.maximum(line % WINDOW - keys + WINDOW - 1, 0)
    embeddings = tl.load(table + offsets[:, None] * _HEAD + channels)
    bias = tl.dot(query, tl.trans(embeddings), input_precision=_PRECISION) * _UNSCALE
    bias = tl.where(keys < WINDOW, bias, _HIDDEN)

    terms += ((view * HEADS + head) * 2 + axis) * (PATCHES * GRID * GRID * _PATCH)
    at = (keys // _PATCH * GRID * GRID + line * GRID + places[:, None]) * _PATCH + keys % _PATCH
    tl.store(terms + at, bias, inside & (keys < PATCHES * _PATCH))


@triton.jit
def _block_origin(block, WINDOW: tl.constexpr, SIDE: tl.constexpr):
    """Along one axis: where a query block's window starts, and where the block does."""
    BLOCKS: tl.constexpr = (WINDOW + SIDE - 1) // SIDE
    window_start = block // BLOCKS * WINDOW
    return window_start, window_start + block % BLOCKS * SIDE


@triton.jit
def _patch_scores(
    step, first_patch, query, spread, qkv, padding, terms, top, left,
    WIDTH: tl.constexpr, GRID: tl.constexpr, WINDOW: tl.constexpr,
):  # fmt: skip
    """The unscaled scores and the values of the window's `step`th patch after `first_patch`."""
    PATCHES: tl.constexpr = (WINDOW + _PATCH - 1) // _PATCH
    keys, channels = tl.arange(0, _KEYS), tl.arange(0, _HEAD)
    patch = (first_patch + step) % (PATCHES * PATCHES)
    down, across = patch // PATCHES, patch % PATCHES
    if WINDOW == GRID and PATCHES * _PATCH == GRID:
        corner = qkv + (down * GRID + across) * (_PATCH * 3 * WIDTH)
        source = corner + (keys // _PATCH * GRID + keys % _PATCH) * (3 * WIDTH)
    else:
        y, x = top + down * _PATCH + keys // _PATCH, left + across * _PATCH + keys % _PATCH
        source = tl.where((y < GRID) & (x < GRID), qkv + (y * GRID + x) * (3 * WIDTH), padding)
    key = tl.load(source[:, None] + WIDTH + channels)
    value = tl.load(source[:, None] + 2 * WIDTH + channels)
    is_row_term = tl.arange(0, 2 * _PATCH) < _PATCH
    bias = tl.load(terms + tl.where(is_row_term, down, across) * (GRID * GRID * _PATCH))
    scores = tl.dot(bias, spread, input_precision=_PRECISION)
    return tl.dot(query, tl.trans(key), scores, input_precision=_PRECISION), value


@triton.jit
def _sam_attention(
    qkv, padding, terms, out,
    HEADS: tl.constexpr, GRID: tl.constexpr, WINDOW: tl.constexpr,
    BLOCKS_ACROSS: tl.constexpr, QUERIES: tl.constexpr, FIXED_PEAK: tl.constexpr,
):  # fmt: skip
    """One program attends a block of queries, 8 wide, to its window's keys."""
    PATCHES: tl.constexpr = (WINDOW + _PATCH - 1) // _PATCH
    PLANE: tl.constexpr = GRID * GRID * _PATCH
    WIDTH: tl.constexpr = HEADS * _HEAD
    head = tl.program_id(1)
    view = tl.program_id(2).to(tl.int64)
    top, first_y = _block_origin(tl.program_id(0) // BLOCKS_ACROSS, WINDOW, QUERIES // _PATCH)
    left, first_x = _block_origin(tl.program_id(0) % BLOCKS_ACROSS, WINDOW, _PATCH)
    queries, keys, channels = tl.arange(0, QUERIES), tl.arange(0, _KEYS), tl.arange(0, _HEAD)
    y, x = first_y + queries // _PATCH, first_x + queries % _PATCH
    wanted = (y < tl.minimum(top + WINDOW, GRID)) & (x < tl.minimum(left + WINDOW, GRID))
    y, x = tl.minimum(y, GRID - 1), tl.minimum(x, GRID - 1)

    qkv += view * GRID * GRID * 3 * WIDTH + head * _HEAD
    query = tl.load(qkv + (y * GRID + x)[:, None] * (3 * WIDTH) + channels)

    # The 16 terms of a step: 8 for the patch's rows, then 8 for its columns.
    term = tl.arange(0, 2 * _PATCH)
    axis, place = term // _PATCH, term % _PATCH
    key_place = tl.where(axis[:, None] == 0, keys // _PATCH, keys % _PATCH)
    spread = tl.where(key_place == place[:, None], 1.0, 0.0).to(terms.dtype.element_ty)
    terms += (view * HEADS + head) * (2 * PATCHES * PLANE)
    token = tl.where(axis == 0, (y * GRID + x)[:, None], (x * GRID + y)[:, None])
    terms += axis * (PATCHES * PLANE) + token * _PATCH + place

    # Starting among the queries themselves makes the first peak a good guess at the last.
    own = (first_y - top) // _PATCH * PATCHES + (first_x - left) // _PATCH
    context = (own, query, spread, qkv, padding + head * _HEAD, terms, top, left)
    peak, total, result = _start_softmax(QUERIES)
    if FIXED_PEAK:
        scores, value = _patch_scores(0, *context, WIDTH, GRID, WINDOW)
        peak, total, result = _add_keys(scores, value, peak, total, result)
        for step in range(1, PATCHES * PATCHES):
            scores, value = _patch_scores(step, *context, WIDTH, GRID, WINDOW)
            weights = tl.exp2(scores * _LOG2_SCALE - peak[:, None])
            total += tl.sum(weights, 1)
            result = tl.dot(weights.to(value.dtype), value, result, input_precision=_PRECISION)
    if not FIXED_PEAK or tl.max(total) > _LARGEST_TOTAL:
        peak, total, result = _start_softmax(QUERIES)
        for step in range(PATCHES * PATCHES):
            scores, value = _patch_scores(step, *context, WIDTH, GRID, WINDOW)
            peak, total, result = _add_keys(scores, value, peak, total, result)

    out += view * GRID * GRID * WIDTH + head * _HEAD
    at = (y * GRID + x)[:, None] * WIDTH + channels
    tl.store(out + at, result * (1 / total)[:, None], wanted[:, None])


def sam_attention(
    qkv: Tensor, padding: Tensor, row_table: Tensor, column_table: Tensor, out: Tensor
) -> Tensor:
    views, grid, _, _, heads, _ = qkv.shape
    window, patch = window_size(row_table), _PATCH.value
    # Float16 holds the terms with three bits more than bfloat16 would.
    dtype = torch.float32 if qkv.dtype == torch.float32 else torch.float16
    terms = qkv.new_empty(
        (views, heads, 2, triton.cdiv(window, patch), grid, grid, patch), dtype=dtype
    )
    _bias_terms[(grid * heads, 2, views)](
        qkv, row_table, column_table, terms, heads, grid, window, _dot_size(grid), _dot_size(window)
    )
    launch = _GLOBAL_LAUNCH if window == grid else _WINDOW_LAUNCH
    launch = _FLOAT32_LAUNCH if dtype == torch.float32 else launch
    # A window has too few patches to gain, and float16 weights would overflow at 65,504.
    fixed_peak = window == grid and qkv.dtype != torch.float16
    down, across = (_blocks(grid, window, side) for side in (launch.queries // patch, patch))
    _sam_attention[(down * across, heads, views)](
        qkv, padding, terms, out, heads, grid, window, across, launch.queries, fixed_peak,
        num_warps=launch.warps, num_stages=launch.stages,
    )  # fmt: skip
    return out


def _dot_size(size: int) -> int:
    return max(_MIN_DOT_SIZE, triton.next_power_of_2(size))


def _blocks(grid: int, window: int, side: int) -> int:
    """Query blocks along one axis; the padding of the last window gets none."""
    return grid // window * triton.cdiv(window, side) + triton.cdiv(grid % window, side)


@triton.jit
def _rotate(qkv, cos, sin, length, HEADS: tl.constexpr, BLOCK: tl.constexpr):
    """Rotary positions for one token's query and key heads, in place."""
    token = tl.program_id(0)
    heads, channels = tl.arange(0, BLOCK)[:, None], tl.arange(0, _HALF)
    qkv += (token.to(tl.int64) * (HEADS + 2 * _KV_HEADS) + heads) * _HEAD + channels
    inside = heads < HEADS + _KV_HEADS
    first = tl.load(qkv, inside).to(tl.float32)
    second = tl.load(qkv + _HALF, inside).to(tl.float32)
    angle = token % length * _HALF + channels
    cosine, sine = tl.load(cos + angle), tl.load(sin + angle)
    tl.store(qkv, first * cosine - second * sine, inside)
    tl.store(qkv + _HALF, second * cosine + first * sine, inside)


@triton.jit
def _flow_attention(qkv, out, length, HEADS: tl.constexpr, QUERIES: tl.constexpr):
    STRIDE: tl.constexpr = (HEADS + 2 * _KV_HEADS) * _HEAD
    head = tl.program_id(0)
    view = tl.program_id(1).to(tl.int64)
    # The last queries see the most keys, so they start first.
    first = (tl.num_programs(2) - 1 - tl.program_id(2)) * QUERIES
    rows, channels = first + tl.arange(0, QUERIES), tl.arange(0, _HEAD)
    wanted = (rows < length)[:, None]
    qkv += view * length * STRIDE
    query = tl.load(qkv + rows[:, None] * STRIDE + head * _HEAD + channels, wanted, 0.0)
    qkv += (HEADS + head // (HEADS // _KV_HEADS)) * _HEAD

    visible = tl.maximum(rows + 1, length // 2)
    end = tl.minimum(tl.maximum(first + QUERIES, length // 2), length)
    peak, total, result = _start_softmax(QUERIES)
    for start in range(0, end, _KEYS):
        keys = start + tl.arange(0, _KEYS)
        source = qkv + tl.minimum(keys, length - 1)[:, None] * STRIDE + channels
        key, value = tl.load(source), tl.load(source + _KV_HEADS * _HEAD)
        scores = tl.dot(query, tl.trans(key), input_precision=_PRECISION)
        scores = tl.where(keys < visible[:, None], scores, float("-inf"))
        peak, total, result = _add_keys(scores, value, peak, total, result)

    out += (view * length * HEADS + head) * _HEAD
    at = rows[:, None] * (HEADS * _HEAD) + channels
    tl.store(out + at, result * (1 / total)[:, None], wanted)


def flow_attention(qkv: Tensor, cos: Tensor, sin: Tensor, out: Tensor) -> Tensor:
    views, length, heads, _ = out.shape
    block = triton.next_power_of_2(heads + FLOW_KV_HEADS)
    _rotate[(views * length,)](qkv, cos, sin, length, heads, block, num_warps=2)
    launch = _FLOW_LAUNCH
    _flow_attention[(heads, views, triton.cdiv(length, launch.queries))](
        qkv, out, length, heads, launch.queries, num_warps=launch.warps, num_stages=launch.stages
    )
    return out
