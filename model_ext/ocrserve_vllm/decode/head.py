# mypy: disable-error-code="no-untyped-def"
"""The greedy token of many rows on Hopper, without writing their logits to memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ocrserve_vllm.ops.cuda import mlp
from ocrserve_vllm.ops.cuda.mlp import DEPTH, HALF_COLUMNS, ROWS, STAGES, WARPS

COLUMNS = 2 * HALF_COLUMNS


@triton.jit(do_not_specialize=["row_tiles"])
def _best_of_tiles(
    x, weight, peaks, tokens, row_tiles,
    COLUMN_TILES: tl.constexpr, INNER: tl.constexpr, PROGRAMS: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """Tiles go down the rows first, so that the weight is read from memory once."""
    for tile in tl.range(tl.program_id(0), row_tiles * COLUMN_TILES, PROGRAMS, flatten=True):
        row, across = tile % row_tiles * ROWS, tile // row_tiles
        logits = tl.zeros([ROWS, COLUMNS], tl.float32)
        for step in range(INNER // DEPTH):
            part = weight.load([across * COLUMNS, step * DEPTH])
            logits = tl.dot(x.load([row, step * DEPTH]), part.T, logits)
        # vLLM compares rounded logits, and takes the first on a tie.
        rounded = logits.to(x.dtype)
        peak = tl.max(logits, 1).to(x.dtype)
        best = tl.min(tl.where(rounded == peak[:, None], tl.arange(0, COLUMNS), COLUMNS - 1), 1)
        at = (row + tl.arange(0, ROWS)) * COLUMN_TILES + across
        tl.store(peaks + at, peak)
        tl.store(tokens + at, across * COLUMNS + best)


def suits(weight: Tensor) -> bool:
    return len(weight) % COLUMNS == 0 and weight.shape[1] % DEPTH == 0


def greedy(x: Tensor, weight: Tensor) -> Tensor:
    """`(x @ weight.T).argmax(1)`."""
    row_tiles, column_tiles = triton.cdiv(len(x), ROWS), len(weight) // COLUMNS
    peaks, programs = x.new_empty((row_tiles * ROWS, column_tiles)), mlp.processors(x.device)
    tokens = torch.empty_like(peaks, dtype=torch.int64)
    _best_of_tiles[(programs,)](
        TensorDescriptor.from_tensor(x, [ROWS, DEPTH]),
        TensorDescriptor.from_tensor(weight, [COLUMNS, DEPTH]),
        peaks, tokens, row_tiles, column_tiles, x.shape[1], programs, ROWS, COLUMNS, DEPTH,
        num_warps=WARPS, num_stages=STAGES,
    )  # fmt: skip
    return tokens.gather(1, peaks[: len(x)].argmax(1, keepdim=True))[:, 0]
