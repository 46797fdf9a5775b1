# mypy: disable-error-code="no-untyped-def"
"""A residual sum and its norm in one pass over memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ocrserve_vllm.ops.base import NORM_EPS

_WARPS = 2


@triton.jit
def _add_norm(
    x, delta, weight, bias, total, normed, eps, WIDTH: tl.constexpr, BLOCK: tl.constexpr
):  # fmt: skip
    """Layer norm, or RMS norm when `bias` is None. One program per row."""
    columns = tl.arange(0, BLOCK)
    inside = columns < WIDTH
    at = tl.program_id(0).to(tl.int64) * WIDTH + columns
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    row += tl.load(delta + at, inside, 0.0).to(tl.float32)
    tl.store(total + at, row, inside)
    if bias is not None:
        row = tl.where(inside, row - tl.sum(row) / WIDTH, 0.0)
    row *= tl.rsqrt(tl.sum(row * row) / WIDTH + eps)
    row *= tl.load(weight + columns, inside, 0.0).to(tl.float32)
    if bias is not None:
        row += tl.load(bias + columns, inside, 0.0).to(tl.float32)
    tl.store(normed + at, row, inside)


def add_layer_norm(
    x: Tensor, delta: Tensor, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor]:
    rows, width = x.shape
    total, normed = torch.empty_like(x), torch.empty_like(x)
    block = triton.next_power_of_2(width)
    _add_norm[(rows,)](
        x, delta, weight, bias, total, normed, NORM_EPS, width, block, num_warps=_WARPS
    )
    return total, normed


def add_rms_norm(x: Tensor, delta: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return add_layer_norm(x, delta, weight, None)
