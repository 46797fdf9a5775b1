# mypy: disable-error-code="no-untyped-def"
"""Layer norm and RMS norm, each in one pass over memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ocrserve_vllm.ops.base import NORM_EPS

_WARPS = 1


@triton.jit
def _norm(x, offset, weight, bias, out, eps, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """Layer norm, or RMS norm when `offset` and `bias` are None. One program per row."""
    columns = tl.arange(0, BLOCK)
    inside = columns < WIDTH
    at = tl.program_id(0).to(tl.int64) * WIDTH + columns
    row = tl.load(x + at, inside, 0.0).to(tl.float32)
    if bias is not None:
        row += tl.load(offset + columns, inside, 0.0).to(tl.float32)
        row = tl.where(inside, row - tl.sum(row) / WIDTH, 0.0)
    row *= tl.rsqrt(tl.sum(row * row) / WIDTH + eps)
    row *= tl.load(weight + columns, inside, 0.0).to(tl.float32)
    if bias is not None:
        row += tl.load(bias + columns, inside, 0.0).to(tl.float32)
    tl.store(out + at, row, inside)


def layer_norm(x: Tensor, offset: Tensor | None, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows, width = x.shape
    out = torch.empty_like(x)
    block = triton.next_power_of_2(width)
    _norm[(rows,)](x, offset, weight, bias, out, NORM_EPS, width, block, num_warps=_WARPS)
    return out


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return layer_norm(x, None, weight, None)
