"""A decoder layer's products for a handful of tokens, with norms, rotation and routing fused in.

At this size a layer is bound by kernel launches, not by arithmetic: these five kernels stand in
for about twenty. They read vLLM's own weights, which are contiguous with one row per output.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl


class Tile(NamedTuple):
    rows: int
    columns: int
    warps: int


# The fastest of eight each on an H200.
TILES = {
    "qkv": Tile(2, 256, 1),
    "project": Tile(2, 2048, 8),
    "route": Tile(1, 256, 8),
    "expand": Tile(2, 512, 2),
    "contract": Tile(2, 512, 2),
}


class Norm(NamedTuple):
    gain: torch.Tensor
    epsilon: float


class Experts(NamedTuple):
    """Gated MLPs whose gate rows precede their up rows. A dense layer has only `shared_*`."""

    shared_in: torch.Tensor
    shared_out: torch.Tensor
    router: torch.Tensor | None = None
    routed_in: torch.Tensor | None = None
    routed_out: torch.Tensor | None = None
    top_k: int = 0


@triton.jit
def _products(  # type: ignore[no-untyped-def]
    rows, x, gain, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    """Partial sums of weight rows times `x`, and times `gain` if there is one."""
    sums = tl.zeros([ROWS, COLUMNS], tl.float32)
    for start in tl.static_range(0, WIDTH, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)[None, :]
        live = columns < WIDTH
        factor = tl.load(x + columns, mask=live, other=0.0).to(tl.float32)
        if gain is not None:
            factor *= tl.load(gain + columns, mask=live, other=0.0).to(tl.float32)
        sums += tl.load(rows[:, None] + columns, mask=live, other=0.0).to(tl.float32) * factor
    return sums


@triton.jit
def _inverse_rms(x, epsilon, WIDTH: tl.constexpr, COLUMNS: tl.constexpr):  # type: ignore[no-untyped-def]
    squares = tl.zeros([COLUMNS], tl.float32)
    for start in tl.static_range(0, WIDTH, COLUMNS):
        columns = start + tl.arange(0, COLUMNS)
        values = tl.load(x + columns, mask=columns < WIDTH, other=0.0).to(tl.float32)
        squares += values * values
    return tl.rsqrt(tl.sum(squares, 0) / WIDTH + epsilon)


@triton.jit
def _qkv(  # type: ignore[no-untyped-def]
    stream, gain, epsilon, weight, rotations, positions, slots, query, cache,
    page_stride, head_stride, slot_stride,
    WIDTH: tl.constexpr, HEADS: tl.constexpr, SIZE: tl.constexpr, PAGE: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    # A program takes the same rows of both halves of a head, as rotation mixes those.
    HALF: tl.constexpr = SIZE // 2
    token, head = tl.program_id(0), tl.program_id(2) % HEADS
    part = tl.program_id(2) // HEADS  # Query, key or value.
    dims = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    x, rows = stream + token * WIDTH, weight + (tl.program_id(2) * SIZE + dims) * WIDTH
    slot = tl.load(slots + token)
    angles = rotations + tl.load(positions + token) * SIZE + dims
    cos = tl.load(angles, mask=part < 2, other=1.0).to(tl.float32)
    sin = tl.load(angles + HALF, mask=part < 2, other=0.0).to(tl.float32)
    low_sums = _products(rows, x, gain, WIDTH, ROWS, COLUMNS)
    high_sums = _products(rows + HALF * WIDTH, x, gain, WIDTH, ROWS, COLUMNS)
    scale = _inverse_rms(x, epsilon, WIDTH, COLUMNS)
    low, high = tl.sum(low_sums, 1) * scale, tl.sum(high_sums, 1) * scale
    if part == 0:
        out = query + (token * HEADS + head) * SIZE
    else:
        row = slot // PAGE * page_stride + slot % PAGE * slot_stride
        out = cache + row + head.to(tl.int64) * head_stride + (part - 1) * SIZE
    wanted = (part == 0) | (slot >= 0)
    tl.store(out + dims, low * cos - high * sin, mask=wanted)
    tl.store(out + HALF + dims, high * cos + low * sin, mask=wanted)


@triton.jit
def _project(  # type: ignore[no-untyped-def]
    x, weight, stream,
    INNER: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    token, rows = tl.program_id(0), tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    out = stream + token * WIDTH + rows
    before = tl.load(out).to(tl.float32)
    sums = _products(weight + rows * INNER, x + token * INNER, None, INNER, ROWS, COLUMNS)
    tl.store(out, before + tl.sum(sums, 1))


@triton.jit
def _route(  # type: ignore[no-untyped-def]
    stream, gain, epsilon, router, chosen, shares,
    WIDTH: tl.constexpr, EXPERTS: tl.constexpr, TOP_K: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    token, experts = tl.program_id(0), tl.arange(0, EXPERTS)
    x = stream + token * WIDTH
    sums = _products(router + experts * WIDTH, x, gain, WIDTH, EXPERTS, COLUMNS)
    logits = tl.sum(sums, 1)
    if gain is not None:
        logits *= _inverse_rms(x, epsilon, WIDTH, COLUMNS)
    # vLLM ranks rounded logits, the lower index first on a tie. NaN would leave ranks unfilled.
    logits = tl.where(logits == logits, logits, 0.0).to(router.dtype.element_ty).to(tl.float32)
    earlier = experts[None, :] < experts[:, None]
    ahead = tl.where(earlier, logits[None, :] >= logits[:, None], logits[None, :] > logits[:, None])
    rank = tl.sum(ahead.to(tl.int32), 1)
    odds = tl.exp(logits - tl.max(logits, 0))
    tl.store(chosen + token * TOP_K + rank, experts, mask=rank < TOP_K)
    tl.store(shares + token * TOP_K + rank, odds / tl.sum(odds, 0), mask=rank < TOP_K)


@triton.jit
def _expand(  # type: ignore[no-untyped-def]
    stream, gain, epsilon, shared, routed, chosen, hidden,
    WIDTH: tl.constexpr, SHARED: tl.constexpr, ROUTED: tl.constexpr, TOP_K: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    # A token's hidden units: the shared expert's, then each chosen expert's.
    token, first = tl.program_id(0), tl.program_id(1) * ROWS
    gates = shared + first * WIDTH
    ups = gates + SHARED * WIDTH
    if TOP_K > 0:  # noqa: SIM102 (the outer test is made at compile time)
        if first >= SHARED:
            expert = tl.load(chosen + token * TOP_K + (first - SHARED) // ROUTED)
            gates = routed + (expert * 2 * ROUTED + (first - SHARED) % ROUTED) * WIDTH
            ups = gates + ROUTED * WIDTH
    x, rows = stream + token * WIDTH, tl.arange(0, ROWS)
    gate_sums = _products(gates + rows * WIDTH, x, gain, WIDTH, ROWS, COLUMNS)
    up_sums = _products(ups + rows * WIDTH, x, gain, WIDTH, ROWS, COLUMNS)
    scale = _inverse_rms(x, epsilon, WIDTH, COLUMNS)
    gate, up = tl.sum(gate_sums, 1) * scale, tl.sum(up_sums, 1) * scale
    out = hidden + token * (SHARED + TOP_K * ROUTED) + first + rows
    tl.store(out, gate * tl.sigmoid(gate) * up)


@triton.jit
def _contract(  # type: ignore[no-untyped-def]
    hidden, shared, routed, chosen, shares, stream,
    WIDTH: tl.constexpr, SHARED: tl.constexpr, ROUTED: tl.constexpr, TOP_K: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    token, rows = tl.program_id(0), tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    x, out = hidden + token * (SHARED + TOP_K * ROUTED), stream + token * WIDTH + rows
    before = tl.load(out).to(tl.float32)
    sums = _products(shared + rows * SHARED, x, None, SHARED, ROWS, COLUMNS)
    for rank in tl.static_range(TOP_K):
        weights = routed + (tl.load(chosen + token * TOP_K + rank) * WIDTH + rows) * ROUTED
        share = tl.load(shares + token * TOP_K + rank)
        sums += share * _products(weights, x + SHARED + rank * ROUTED, None, ROUTED, ROWS, COLUMNS)
    tl.store(out, before + tl.sum(sums, 1))


def _options(tile: Tile, *row_counts: int) -> dict[str, int]:
    if any(count % tile.rows for count in row_counts):
        raise ValueError(f"the decoder's sizes are not multiples of {tile.rows}")
    return {"ROWS": tile.rows, "COLUMNS": tile.columns, "num_warps": tile.warps}


def project_qkv(
    stream: torch.Tensor,
    norm: Norm,
    weight: torch.Tensor,
    rotations: torch.Tensor,
    positions: torch.Tensor,
    slots: torch.Tensor,
    cache: torch.Tensor,
) -> torch.Tensor:
    """The rotated queries of the normed stream. Keys and values go to `cache`, but for slot -1."""
    (tokens, width), tile = stream.shape, TILES["qkv"]
    heads, page, size = cache.shape[1], cache.shape[2], cache.shape[3] // 2
    query = stream.new_empty((tokens, heads, size))
    _qkv[tokens, size // 2 // tile.rows, 3 * heads](
        stream, *norm, weight, rotations, positions, slots, query, cache, *cache.stride()[:3],
        WIDTH=width, HEADS=heads, SIZE=size, PAGE=page, **_options(tile, size // 2),
    )  # fmt: skip
    return query


def add_projection(x: torch.Tensor, weight: torch.Tensor, stream: torch.Tensor) -> None:
    """`stream += x @ weight.T`."""
    (width, inner), tile = weight.shape, TILES["project"]
    _project[len(stream), width // tile.rows](
        x, weight, stream, INNER=inner, WIDTH=width, **_options(tile, width)
    )


def route(
    stream: torch.Tensor, norm: Norm | None, experts: Experts
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each token's experts and their shares. Without `norm`, the stream is already normed."""
    (tokens, width), top_k, tile = stream.shape, experts.top_k, TILES["route"]
    chosen = stream.new_empty((tokens, top_k), dtype=torch.int32)
    shares = stream.new_empty((tokens, top_k), dtype=torch.float32)
    if experts.router is not None:
        _route[(tokens,)](
            stream, *(norm or (None, None)), experts.router, chosen, shares, WIDTH=width,
            EXPERTS=len(experts.router), TOP_K=top_k, COLUMNS=tile.columns, num_warps=tile.warps,
        )  # fmt: skip
    return chosen, shares


def add_experts(stream: torch.Tensor, norm: Norm, experts: Experts, out: torch.Tensor) -> None:
    """Add the experts' answer to the normed `stream` to `out`, which may be `stream` itself."""
    tokens, width = stream.shape
    shared, top_k = experts.shared_out.shape[1], experts.top_k
    routed = 0 if experts.routed_out is None else experts.routed_out.shape[2]
    chosen, shares = route(stream, norm, experts)
    sizes = {"WIDTH": width, "SHARED": shared, "ROUTED": routed, "TOP_K": top_k}
    hidden = stream.new_empty((tokens, shared + top_k * routed))
    tile = TILES["expand"]
    _expand[tokens, hidden.shape[1] // tile.rows](
        stream, *norm, experts.shared_in, experts.routed_in, chosen, hidden,
        **sizes, **_options(tile, shared, routed),
    )  # fmt: skip
    tile = TILES["contract"]
    _contract[tokens, width // tile.rows](
        hidden, experts.shared_out, experts.routed_out, chosen, shares, out,
        **sizes, **_options(tile, width),
    )  # fmt: skip
