# mypy: disable-error-code="no-untyped-def"
"""The experts' products for large steps on Hopper.

Tokens are copied into whole tiles for each expert, so that both products are plain ones, which the
copy engine feeds. The activation is part of the first. Rows that only fill a tile hold anything,
and are never read again.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional as F
from triton.tools.tensor_descriptor import TensorDescriptor

from ocrserve_vllm.decode.matvec import Experts
from ocrserve_vllm.ops.cuda import mlp
from ocrserve_vllm.ops.cuda.mlp import DEPTH, HALF_COLUMNS, ROWS, STAGES, WARPS

ROUTED_AT_ONCE = 32
MIN_TOKENS = 1024
"""On an H100, vLLM's kernel is as fast at 768 tokens, and faster below."""
CHECKED_TOKENS = 2047
"""So many give an expert several tiles."""


@triton.jit(do_not_specialize=["tokens"])
def _route(
    logits, chosen, places, shares, counts, tokens,
    EXPERTS: tl.constexpr, TOP_K: tl.constexpr, TOKENS: tl.constexpr,
):  # fmt: skip
    """Each token's experts, their shares, and its place among each one's tokens."""
    token, experts = tl.program_id(0) * TOKENS + tl.arange(0, TOKENS), tl.arange(0, EXPERTS)
    inside = token < tokens
    left = tl.load(logits + token[:, None] * EXPERTS + experts, inside[:, None], 0.0).to(tl.float32)
    # A padding row may hold anything, and must still choose different experts.
    left = tl.where(tl.abs(left) < float("inf"), left, 0.0)
    odds = tl.exp(left - tl.max(left, 1)[:, None])
    odds /= tl.sum(odds, 1)[:, None]
    ranks = tl.full([TOKENS, EXPERTS], TOP_K, tl.int32)
    for rank in tl.static_range(TOP_K):
        is_best = experts == tl.argmax(left, 1, tie_break_left=True)[:, None]
        ranks, left = tl.where(is_best, rank, ranks), tl.where(is_best, -float("inf"), left)
    is_chosen = (ranks < TOP_K) & inside[:, None]
    ones = is_chosen.to(tl.int32)
    before = tl.atomic_add(counts + experts, tl.sum(ones, 0), sem="relaxed")
    own = token[:, None] * TOP_K + ranks
    tl.store(chosen + own, experts[None, :], is_chosen)
    tl.store(places + own, before + tl.cumsum(ones, 0) - 1, is_chosen)
    tl.store(shares + own, odds, is_chosen)


@triton.jit
def _sort(
    x, chosen, places, counts, rows, sorted_at, owners, tiles,
    WIDTH: tl.constexpr, LANES: tl.constexpr, EXPERTS: tl.constexpr, TOP_K: tl.constexpr,
    ROWS: tl.constexpr,
):  # fmt: skip
    """Copies a token into its experts' tiles, and notes the rows."""
    token, experts, columns = tl.program_id(0), tl.arange(0, EXPERTS), tl.arange(0, LANES)
    sizes = tl.cdiv(tl.load(counts + experts), ROWS)
    values = tl.load(x + token * WIDTH + columns, columns < WIDTH)
    for rank in tl.static_range(TOP_K):
        own = token * TOP_K + rank
        expert = tl.load(chosen + own)
        row = tl.sum(tl.where(experts < expert, sizes, 0), 0) * ROWS + tl.load(places + own)
        tl.store(rows + row.to(tl.int64) * WIDTH + columns, values, columns < WIDTH)
        tl.store(owners + row // ROWS, expert, row % ROWS == 0)
        tl.store(sorted_at + own, row)
    tl.store(tiles, tl.sum(sizes, 0), token == 0)


@triton.jit
def _multiply(
    x, weights, out, owners, tiles,
    WIDTH: tl.constexpr, INNER: tl.constexpr, GATED: tl.constexpr, PROGRAMS: tl.constexpr,
    ROWS: tl.constexpr, HALF: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """Each program takes tile after tile: the same columns of both halves of an expert's weight."""
    COLUMN_TILES: tl.constexpr = WIDTH // HALF
    for tile in tl.range(tl.program_id(0), tl.load(tiles) * COLUMN_TILES, PROGRAMS, flatten=True):
        row, column = tile // COLUMN_TILES * ROWS, tile % COLUMN_TILES * HALF
        expert = tl.load(owners + tile // COLUMN_TILES)
        product = tl.zeros([ROWS, 2 * HALF], tl.float32)
        for step in range(INNER // DEPTH):
            halves = weights.load([2 * expert, column, step * DEPTH]).reshape(2 * HALF, DEPTH)
            product = tl.dot(x.load([row, step * DEPTH]), halves.T, product, input_precision="ieee")
        first, second = product.reshape(ROWS, 2, HALF).permute(0, 2, 1).split()
        if GATED:
            out.store([row, column], mlp.swiglu(first, second).to(out.dtype))
        else:
            out.store([row, column], first.to(out.dtype))
            out.store([row, WIDTH + column], second.to(out.dtype))


@triton.jit
def _add_up(
    rows, sorted_at, shares, out, WIDTH: tl.constexpr, LANES: tl.constexpr, TOP_K: tl.constexpr
):
    token, columns = tl.program_id(0), tl.arange(0, LANES)
    sums = tl.load(out + token * WIDTH + columns, columns < WIDTH).to(tl.float32)
    for rank in tl.static_range(TOP_K):
        row = tl.load(sorted_at + token * TOP_K + rank).to(tl.int64)
        values = tl.load(rows + row * WIDTH + columns, columns < WIDTH)
        sums += values.to(tl.float32) * tl.load(shares + token * TOP_K + rank)
    tl.store(out + token * WIDTH + columns, sums, columns < WIDTH)


def suits(experts: Experts) -> bool:
    if experts.routed_out is None:
        return False
    _, width, inner = experts.routed_out.shape
    widths = width, 2 * inner, len(experts.shared_in)
    is_tiled = all(each % (2 * HALF_COLUMNS) == 0 for each in widths)
    return is_tiled and mlp.suits_fusing(experts.routed_out.device, experts.routed_out.dtype)


def takes(tokens: int) -> bool:
    return tokens >= MIN_TOKENS


def _product(x: Tensor, weights: Tensor, out: Tensor, owners: Tensor, tiles: Tensor) -> None:
    """If `out` is half as wide as the weights, they are a gate and an up projection."""
    halves = weights.view(2 * len(weights), -1, x.shape[1])
    width, programs = halves.shape[1], mlp.processors(x.device)
    _multiply[(programs,)](
        TensorDescriptor.from_tensor(x, [ROWS, DEPTH]),
        TensorDescriptor.from_tensor(halves, [2, HALF_COLUMNS, DEPTH]),
        TensorDescriptor.from_tensor(out, [ROWS, HALF_COLUMNS]),
        owners, tiles, width, x.shape[1], out.shape[1] == width, programs,
        ROWS, HALF_COLUMNS, DEPTH, num_warps=WARPS, num_stages=STAGES,
    )  # fmt: skip


def run_experts(x: Tensor, experts: Experts) -> Tensor:
    """The answer of the routed experts and the shared one to normed rows."""
    router, routed_in, routed_out = experts.router, experts.routed_in, experts.routed_out
    assert router is not None and routed_in is not None and routed_out is not None
    tokens, top_k, (count, width, inner) = len(x), experts.top_k, routed_out.shape
    most_tiles, lanes = tokens * top_k // ROWS + count, triton.next_power_of_2(width)
    chosen, places, sorted_at = (x.new_empty((tokens, top_k), dtype=torch.int32) for _ in range(3))
    owners, tiles = chosen.new_empty(most_tiles), chosen.new_empty(1)
    shares, counts = torch.empty_like(chosen, dtype=torch.float32), chosen.new_zeros(count)
    rows, hidden = (x.new_empty((most_tiles * ROWS, size)) for size in (width, inner))
    out = F.linear(mlp.fused_projection(x, experts.shared_in), experts.shared_out)
    _route[(triton.cdiv(tokens, ROUTED_AT_ONCE),)](
        F.linear(x, router), chosen, places, shares, counts, tokens, count, top_k, ROUTED_AT_ONCE
    )
    _sort[(tokens,)](
        x, chosen, places, counts, rows, sorted_at, owners, tiles, width, lanes, count, top_k, ROWS
    )
    _product(rows, routed_in, hidden, owners, tiles)
    _product(hidden, routed_out, rows, owners, tiles)
    _add_up[(tokens,)](rows, sorted_at, shares, out, width, lanes, top_k)
    return out
