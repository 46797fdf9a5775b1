# mypy: disable-error-code="no-untyped-def"
"""The model's greedy choices on Hopper, without writing the logits and reading them again."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ocrserve_vllm.ops.cuda import mlp
from ocrserve_vllm.ops.cuda.mlp import DEPTH, HALF_COLUMNS, ROWS, STAGES, WARPS

COLUMNS = 2 * HALF_COLUMNS
_LOW_BITS, _HALF_A_STEP = tl.constexpr(0xFFFF), tl.constexpr(0x8000)
"""Of a float32, the bits that bfloat16 lacks, and what rounds it to the nearest one."""


@triton.jit(do_not_specialize=["rows"])
def _tile_winners(
    hidden, weight, winners, rows,
    TILES: tl.constexpr, WIDTH: tl.constexpr, PROGRAMS: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """For each row and tile of tokens: the top logit, with its column in the low bits.

    It is rounded to bfloat16 as vLLM's are, so that the same tokens tie. The first of them wins,
    unless they are negative.
    """
    row_tiles = tl.cdiv(rows, ROWS)
    for tile in tl.range(tl.program_id(0), row_tiles * TILES, PROGRAMS, flatten=True):
        row, tokens = tile % row_tiles * ROWS, tile // row_tiles
        logits = tl.zeros([ROWS, COLUMNS], tl.float32)
        for step in range(WIDTH // DEPTH):
            columns = weight.load([tokens * COLUMNS, step * DEPTH])
            logits = tl.dot(hidden.load([row, step * DEPTH]), columns.T, logits)
        rounded = (logits.to(tl.int32, bitcast=True) + _HALF_A_STEP) & ~_LOW_BITS
        marked = rounded | (COLUMNS - 1 - tl.arange(0, COLUMNS))[None, :]
        own = row + tl.arange(0, ROWS)
        best = tl.max(marked.to(tl.float32, bitcast=True), 1)
        tl.store(winners + own * TILES + tokens, best, own < rows)


@triton.jit
def _winner(winners, choices, TILES: tl.constexpr, LANES: tl.constexpr, COLUMNS: tl.constexpr):
    row, tiles = tl.program_id(0), tl.arange(0, LANES)
    marked = tl.load(winners + row * TILES + tiles, tiles < TILES, -float("inf"))
    marked = marked.to(tl.int32, bitcast=True)
    best = tl.argmax((marked & ~_LOW_BITS).to(tl.float32, bitcast=True), 0, tie_break_left=True)
    token = tiles * COLUMNS + COLUMNS - 1 - (marked & (COLUMNS - 1))
    tl.store(choices + row, tl.sum(tl.where((tiles == best) & (tiles < TILES), token, 0), 0))


def top_tokens(hidden: Tensor, weight: Tensor) -> Tensor:
    """As `F.linear(hidden, weight).argmax(-1)` in bfloat16."""
    (rows, width), tiles = hidden.shape, len(weight) // COLUMNS
    programs = mlp.processors(hidden.device)
    winners = hidden.new_empty((rows, tiles), dtype=torch.float32)
    choices = hidden.new_empty(rows, dtype=torch.int64)
    _tile_winners[(programs,)](
        TensorDescriptor.from_tensor(hidden, [ROWS, DEPTH]),
        TensorDescriptor.from_tensor(weight, [COLUMNS, DEPTH]),
        winners, rows, tiles, width, programs, ROWS, COLUMNS, DEPTH,
        num_warps=WARPS, num_stages=STAGES,
    )  # fmt: skip
    _winner[(rows,)](winners, choices, tiles, triton.next_power_of_2(tiles), COLUMNS, num_warps=1)
    return choices


def suits(weight: Tensor) -> bool:
    tokens, width = weight.shape
    is_tiled = tokens % COLUMNS == width % DEPTH == 0
    return (
        is_tiled
        and weight.dtype == torch.bfloat16
        and mlp.suits_fusing(weight.device, weight.dtype)
    )
