# mypy: disable-error-code="no-untyped-def"
"""An MLP's first projection and its activation, in two forms.

On Hopper one kernel does both, so the widest tensor of the layer is written once and read once.
Elsewhere cuBLAS multiplies and a kernel activates.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional as F
from triton.tools.tensor_descriptor import TensorDescriptor

_HOPPER = 9
_ELEMENTS_PER_PROGRAM = 1024
# The fused kernel's tile: four stages of it fill a Hopper processor's shared memory.
ROWS, HALF_COLUMNS, DEPTH = 128, 128, 64
WARPS, STAGES = 8, 4


@triton.jit
def _gelu(x):
    """The erf GELU to 5e-7, with one exponential: the polynomial fits log2 of the normal tail."""
    size = tl.abs(x)
    tail = -0.000473308205 * size + 0.00708454233
    tail = ((tail * size - 0.0518273252) * size - 0.459992528) * size - 1.1507878
    return tl.maximum(x, 0.0) - size * tl.exp2(tail * size - 1.00003763)


@triton.jit
def swiglu(gate, up):
    return tl.fdiv(gate * up, 1 + tl.exp(-gate))


@triton.jit
def _activate(x, out, WIDTH: tl.constexpr, GATED: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = columns < WIDTH
    if GATED:
        x += row * 2 * WIDTH + columns
        gate, up = tl.load(x, inside), tl.load(x + WIDTH, inside)
        result = swiglu(gate.to(tl.float32), up.to(tl.float32))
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
    ROWS: tl.constexpr, HALF: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """GELU, or SwiGLU when `bias` is None. Each program takes tile after tile.

    A tile is the same columns of the weight's two halves, which for SwiGLU are gate and up.
    """
    COLUMN_TILES: tl.constexpr = (WIDTH + HALF - 1) // HALF
    for tile in tl.range(tl.program_id(0), row_tiles * COLUMN_TILES, PROGRAMS, flatten=True):
        row, column = tile // COLUMN_TILES * ROWS, tile % COLUMN_TILES * HALF
        product = tl.zeros([ROWS, 2 * HALF], tl.float32)
        for step in range((INNER + DEPTH - 1) // DEPTH):
            halves = weight.load([0, column, step * DEPTH]).reshape(2 * HALF, DEPTH)
            product = tl.dot(x.load([row, step * DEPTH]), halves.T, product)
        first, second = product.reshape(ROWS, 2, HALF).permute(0, 2, 1).split()
        if bias is None:
            out.store([row, column], swiglu(first, second).to(out.dtype))
        else:
            columns = column + tl.arange(0, HALF)
            first += tl.load(bias + columns).to(tl.float32)
            out.store([row, column], _gelu(first).to(out.dtype))
            second += tl.load(bias + WIDTH + columns).to(tl.float32)
            out.store([row, WIDTH + column], _gelu(second).to(out.dtype))


def suits_fusing(device: torch.device, dtype: torch.dtype) -> bool:
    """The tiles are sized for 16-bit values in Hopper's shared memory."""
    is_hopper = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] == _HOPPER
    return is_hopper and dtype.itemsize == 2


def fused_projection(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear_gelu` with a bias, `linear_swiglu` without."""
    halves = weight.unflatten(0, (2, -1))
    _, width, inner = halves.shape
    if width % HALF_COLUMNS:
        raise ValueError(f"the projection's width must be a multiple of {2 * HALF_COLUMNS}")
    out = x.new_empty(len(x), width if bias is None else 2 * width)
    programs = processors(x.device)
    _project_and_activate[(programs,)](
        TensorDescriptor.from_tensor(x, [ROWS, DEPTH]),
        TensorDescriptor.from_tensor(halves, [2, HALF_COLUMNS, DEPTH]),
        bias,
        TensorDescriptor.from_tensor(out, [ROWS, HALF_COLUMNS]),
        triton.cdiv(len(x), ROWS), width, inner, programs, ROWS, HALF_COLUMNS, DEPTH,
        num_warps=WARPS, num_stages=STAGES,
    )  # fmt: skip
    return out


def processors(device: torch.device) -> int:
    if device.type != "cuda":  # Triton's interpreter
        return 1
    return torch.cuda.get_device_properties(device).multi_processor_count
