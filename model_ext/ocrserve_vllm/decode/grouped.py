"""The experts' products for one page's draft, which reads each chosen expert's weights once.

So few tokens fit one tile, so nothing is sorted: every expert looks whether a token chose it. The
shared expert counts as further experts of the same size, which every token chooses.
"""

from math import gcd

import torch
import triton
import triton.language as tl

from ocrserve_vllm.decode import matvec

MAX_TOKENS = LEAST_TILE = CHECKED_TOKENS = 16
ROWS, DEPTH, WARPS, STAGES = 64, 128, 4, 4
"""The tile of weights, and how it is launched."""


@triton.jit
def _places(  # type: ignore[no-untyped-def]
    chosen, tokens, EXPERTS: tl.constexpr, TOP_K: tl.constexpr, TOKENS: tl.constexpr
):
    """Where this program's expert stands among each token's experts, or -1."""
    expert, token = tl.program_id(1), tl.arange(0, TOKENS)
    place = tl.where((token < tokens) & (expert >= EXPERTS), TOP_K + expert - EXPERTS, -1)
    for rank in tl.static_range(TOP_K):
        own = tl.load(chosen + token * TOP_K + rank, mask=token < tokens, other=-1)
        place = tl.where(own == expert, rank, place)
    return place


@triton.jit(do_not_specialize=["tokens"])
def _expand(  # type: ignore[no-untyped-def]
    x, shared, routed, chosen, hidden, tokens,
    WIDTH: tl.constexpr, INNER: tl.constexpr, EXPERTS: tl.constexpr, TOP_K: tl.constexpr,
    SHARED: tl.constexpr, TOKENS: tl.constexpr, ROWS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    place = _places(chosen, tokens, EXPERTS, TOP_K, TOKENS)
    if tl.max(place, 0) < 0:
        return
    expert, token, along = tl.program_id(1), tl.arange(0, TOKENS), tl.arange(0, DEPTH)
    if expert < EXPERTS:
        gates = routed + expert * (2 * INNER * WIDTH)
        ups = gates + INNER * WIDTH
    else:
        gates = shared + (expert - EXPERTS) * (INNER * WIDTH)
        ups = gates + SHARED * INNER * WIDTH
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    tile, wanted = rows[:, None] * WIDTH + along[None, :], (place >= 0)[None, :]
    gate, up = tl.zeros([ROWS, TOKENS], tl.float32), tl.zeros([ROWS, TOKENS], tl.float32)
    for start in range(0, WIDTH, DEPTH):
        values = tl.load(x + token[None, :] * WIDTH + start + along[:, None], wanted, 0.0)
        gate = tl.dot(tl.load(gates + tile + start), values, gate, input_precision="ieee")
        up = tl.dot(tl.load(ups + tile + start), values, up, input_precision="ieee")
    out = hidden + ((token * (TOP_K + SHARED) + place) * INNER)[None, :] + rows[:, None]
    tl.store(out, gate * tl.sigmoid(gate) * up, wanted)


@triton.jit(do_not_specialize=["tokens"])
def _contract(  # type: ignore[no-untyped-def]
    hidden, shared, routed, chosen, shares, parts, tokens,
    WIDTH: tl.constexpr, INNER: tl.constexpr, EXPERTS: tl.constexpr, TOP_K: tl.constexpr,
    SHARED: tl.constexpr, TOKENS: tl.constexpr, ROWS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    place = _places(chosen, tokens, EXPERTS, TOP_K, TOKENS)
    if tl.max(place, 0) < 0:
        return
    expert, token, along = tl.program_id(1), tl.arange(0, TOKENS), tl.arange(0, DEPTH)
    if expert < EXPERTS:
        weights = routed + expert * (WIDTH * INNER)
    else:
        weights = shared + (expert - EXPERTS) * INNER
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    tile = (rows * tl.where(expert < EXPERTS, 1, SHARED) * INNER)[:, None] + along[None, :]
    own, wanted = token * (TOP_K + SHARED) + place, (place >= 0)[None, :]
    sums = tl.zeros([ROWS, TOKENS], tl.float32)
    for start in range(0, INNER, DEPTH):
        values = tl.load(hidden + own[None, :] * INNER + start + along[:, None], wanted, 0.0)
        sums = tl.dot(tl.load(weights + tile + start), values, sums, input_precision="ieee")
    share = tl.load(shares + token * TOP_K + place, (place >= 0) & (place < TOP_K), 1.0)
    tl.store(parts + own[None, :] * WIDTH + rows[:, None], sums * share[None, :], wanted)


@triton.jit
def _add_up(  # type: ignore[no-untyped-def]
    parts, out, WIDTH: tl.constexpr, PARTS: tl.constexpr, ROWS: tl.constexpr
):
    token, rows = tl.program_id(1), tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    sums = tl.zeros([ROWS], tl.float32)
    for part in tl.static_range(PARTS):
        sums += tl.load(parts + (token * PARTS + part) * WIDTH + rows).to(tl.float32)
    tl.store(out + token * WIDTH + rows, sums)


def suits(experts: matvec.Experts) -> bool:
    if experts.routed_out is None:
        return False
    _, width, inner = experts.routed_out.shape
    return gcd(width, inner) % LEAST_TILE == 0 and experts.shared_out.shape[1] % inner == 0


def takes(tokens: int) -> bool:
    return tokens <= MAX_TOKENS


def run_experts(x: torch.Tensor, experts: matvec.Experts) -> torch.Tensor:
    """The answer of the routed experts and the shared one to at most MAX_TOKENS normed rows."""
    assert experts.routed_out is not None
    tokens, (count, width, inner) = len(x), experts.routed_out.shape
    shared = experts.shared_out.shape[1] // inner
    chosen, shares = matvec.route(x, None, experts)
    hidden, parts = (x.new_empty((tokens, experts.top_k + shared, n)) for n in (inner, width))
    rows, depth = gcd(width, inner, ROWS), gcd(width, inner, DEPTH)
    sizes = width, inner, count, experts.top_k, shared, MAX_TOKENS, rows, depth
    _expand[inner // rows, count + shared](
        x, experts.shared_in, experts.routed_in, chosen, hidden, tokens, *sizes,
        num_warps=WARPS, num_stages=STAGES,
    )  # fmt: skip
    _contract[width // rows, count + shared](
        hidden, experts.shared_out, experts.routed_out, chosen, shares, parts, tokens, *sizes,
        num_warps=WARPS, num_stages=STAGES,
    )  # fmt: skip
    out = torch.empty_like(x)
    _add_up[width // rows, tokens](parts, out, width, parts.shape[1], rows, num_warps=1)
    return out
