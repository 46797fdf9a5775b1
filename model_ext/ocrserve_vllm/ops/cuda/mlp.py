# mypy: disable-error-code="no-untyped-def"
"""An MLP's first projection and its activation, in two forms.

Either cuBLAS multiplies and a kernel activates, or one kernel does both and the widest tensor of
the layer is written once instead of twice. Which is faster depends on the GPU.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional as F
from triton.tools.tensor_descriptor import TensorDescriptor

_ELEMENTS_PER_PROGRAM = 1024


class _Tiling(NamedTuple):
    rows: int
    columns: int
    depth: int
    warps: int
    stages: int
    per_processor: int


_GELU_TILING = _Tiling(rows=128, columns=256, depth=64, warps=8, stages=3, per_processor=1)
_SWIGLU_TILING = _Tiling(rows=128, columns=128, depth=64, warps=8, stages=4, per_processor=1)


@triton.jit
def _gelu(x):
    """The erf GELU to 5e-7, with one exponential: the polynomial fits log2 of the normal tail."""
    size = tl.abs(x)
    tail = -0.000473308205 * size + 0.00708454233
    tail = ((tail * size - 0.0518273252) * size - 0.459992528) * size - 1.1507878
    return tl.maximum(x, 0.0) - size * tl.exp2(tail * size - 1.00003763)


@triton.jit
def _swiglu(gate, up):
    return tl.fdiv(gate * up, 1 + tl.exp(-gate))


@triton.jit
def _activate(x, out, WIDTH: tl.constexpr, GATED: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = columns < WIDTH
    if GATED:
        x += row * 2 * WIDTH + columns
        gate, up = tl.load(x, inside), tl.load(x + WIDTH, inside)
        result = _swiglu(gate.to(tl.float32), up.to(tl.float32))
    else:
        result = _gelu(tl.load(x + row * WIDTH + columns, inside).to(tl.float32))
    tl.store(out + row * WIDTH + columns, result, inside)


def _launch_activate(x: Tensor, out: Tensor) -> Tensor:
    rows, width = out.shape
    grid = (rows, triton.cdiv(width, _ELEMENTS_PER_PROGRAM))
    _activate[grid](x, out, width, x.shape[1] != width, _ELEMENTS_PER_PROGRAM, num_warps=2)
    return out


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    projected = F.linear(x, weight, bias)
    return _launch_activate(projected, projected)


def linear_swiglu(x: Tensor, weight: Tensor) -> Tensor:
    return _launch_activate(F.linear(x, weight), x.new_empty(len(x), len(weight) // 2))


@triton.jit(do_not_specialize=["row_tiles"])
def _project_and_activate(
    x, weight, bias, out, row_tiles,
    WIDTH: tl.constexpr, INNER: tl.constexpr, PROGRAMS: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """GELU, or SwiGLU when `bias` is None. Each program takes tile after tile."""
    COLUMN_TILES: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS
    for tile in tl.range(tl.program_id(0), row_tiles * COLUMN_TILES, PROGRAMS, flatten=True):
        row, column = tile // COLUMN_TILES * ROWS, tile % COLUMN_TILES * COLUMNS
        first = tl.zeros([ROWS, COLUMNS], tl.float32)
        second = tl.zeros([ROWS, COLUMNS], tl.float32)
        for step in range((INNER + DEPTH - 1) // DEPTH):
            block = x.load([row, step * DEPTH])
            first = tl.dot(block, weight.load([column, step * DEPTH]).T, first)
            if bias is None:
                second = tl.dot(block, weight.load([WIDTH + column, step * DEPTH]).T, second)
        if bias is None:
            result = _swiglu(first, second)
        else:
            columns = column + tl.arange(0, COLUMNS)
            result = _gelu(first + tl.load(bias + columns, columns < WIDTH).to(tl.float32))
        out.store([row, column], result.to(out.dtype))


def _launch_fused(
    x: Tensor, weight: Tensor, bias: Tensor | None, width: int, tiling: _Tiling
) -> Tensor:
    out = x.new_empty(len(x), width)
    rows, columns, depth = tiling[:3]
    programs = _processors(x.device) * tiling.per_processor
    _project_and_activate[(programs,)](
        TensorDescriptor.from_tensor(x, [rows, depth]),
        TensorDescriptor.from_tensor(weight, [columns, depth]),
        bias,
        TensorDescriptor.from_tensor(out, [rows, columns]),
        triton.cdiv(len(x), rows), width, x.shape[1], programs, rows, columns, depth,
        num_warps=tiling.warps, num_stages=tiling.stages,
    )  # fmt: skip
    return out


def _processors(device: torch.device) -> int:
    if device.type != "cuda":  # Triton's interpreter
        return 1
    return torch.cuda.get_device_properties(device).multi_processor_count


def fused_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _launch_fused(x, weight, bias, len(weight), _GELU_TILING)


def fused_swiglu(x: Tensor, weight: Tensor) -> Tensor:
    return _launch_fused(x, weight, None, len(weight) // 2, _SWIGLU_TILING)
