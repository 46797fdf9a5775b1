"""The SAM encoder. Attribute names are the published checkpoint's.

Matrix products sum straight onto the residual stream, which leaves no room for their biases.
Those are constants, so their running sum is worked out once and added by each norm as it reads.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ocrserve_vllm.encoder.layers import Group, Weights, parameter, run_side_by_side
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.ops import Ops
from ocrserve_vllm.ops.base import HEAD_SIZE, NORM_EPS, SAM_MLP_RATIO, WINDOW

PATCH = 16
COLOURS = 3
PATCH_VALUES = COLOURS * PATCH * PATCH
_TRAINED_GRID = 64
_GLOBAL_EVERY = 3
_NECK_WIDTH = 256
_MIDDLE_WIDTH = 512


class _Positions(NamedTuple):
    """The position tables at one grid size."""

    absolute: Tensor
    relative: list[tuple[Tensor, Tensor]]
    """Each block's row and column table."""


def write_patches(views: Tensor, out: Tensor) -> None:
    """Lay (views, side, side, 1 or 3) pixels out as `out`'s rows, one patch each."""
    count, side, _, channels = views.shape
    grid = side // PATCH
    patches = views.view(count, grid, PATCH, grid, PATCH, channels).permute(0, 1, 3, 5, 2, 4)
    out.view(count, grid, grid, COLOURS, PATCH, PATCH).copy_(patches)


class _Attention(nn.Module):
    def __init__(self, width: int, is_global: bool) -> None:
        super().__init__()
        self.is_global = is_global
        self.qkv = Weights(3 * width, width, bias=True)
        self.proj = Weights(width, width, bias=True)
        offsets = 2 * (_TRAINED_GRID if is_global else WINDOW) - 1
        self.rel_pos_h = parameter(offsets, HEAD_SIZE)
        self.rel_pos_w = parameter(offsets, HEAD_SIZE)

    def tables(self, grid: int) -> tuple[Tensor, Tensor]:
        if not self.is_global:
            return self.rel_pos_h, self.rel_pos_w
        rows, columns = (
            _resized(table.T[None], size=2 * grid - 1, mode="linear")[0].T.contiguous()
            for table in (self.rel_pos_h, self.rel_pos_w)
        )
        return rows, columns

    def forward(
        self, x: Tensor, groups: Sequence[Group], tables: list[tuple[Tensor, Tensor]], ops: Ops
    ) -> Tensor:
        """Up to the output projection."""
        attend = ops.global_attention if self.is_global else ops.window_attention
        # Windows are padded with zeros after the norm, which project to the bias.
        assert self.qkv.bias is not None
        padding = self.qkv.bias.view(3, -1, HEAD_SIZE)
        out = torch.empty_like(x)
        calls = [
            partial(attend, qkv.unflatten(-1, padding.shape), padding, *pair, part)
            for qkv, pair, part in zip(
                _by_group(self.qkv(x), groups), tables, _by_group(out, groups), strict=True
            )
        ]
        run_side_by_side(calls, x.device)
        return out


class _Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lin1 = Weights(SAM_MLP_RATIO * width, width, bias=True)
        self.lin2 = Weights(width, SAM_MLP_RATIO * width, bias=True)


class _Block(nn.Module):
    def __init__(self, width: int, is_global: bool) -> None:
        super().__init__()
        self.norm1 = Weights(width, bias=True)
        self.attn = _Attention(width, is_global)
        self.norm2 = Weights(width, bias=True)
        self.mlp = _Mlp(width)

    def forward(
        self,
        x: Tensor,
        offsets: Tensor,
        groups: Sequence[Group],
        tables: list[tuple[Tensor, Tensor]],
        ops: Ops,
    ) -> None:
        """Adds to `x`. `offsets` holds the biases that it lacks at each of the two norms."""
        normed = ops.layer_norm(x, offsets[0], *self.norm1.parameters())
        self.attn.proj.add_product(self.attn(normed, groups, tables, ops), onto=x)
        normed = ops.layer_norm(x, offsets[1], *self.norm2.parameters())
        self.mlp.lin2.add_product(ops.linear_gelu(normed, *self.mlp.lin1.parameters()), onto=x)


class _PatchEmbedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.proj = Weights(width, COLOURS, PATCH, PATCH, bias=True)


class SamEncoder(nn.Module):
    """Patches of views of any sizes, as the rows of one matrix, to a token per 4×4 patches."""

    def __init__(self, shape: EncoderShape, out_width: int) -> None:
        super().__init__()
        width = shape.sam_width
        self.patch_embed = _PatchEmbedding(width)
        self.pos_embed = parameter(1, _TRAINED_GRID, _TRAINED_GRID, width)
        self.blocks = nn.ModuleList(
            _Block(width, is_global=(index + 1) % _GLOBAL_EVERY == 0)
            for index in range(shape.sam_depth)
        )
        self.neck = nn.ModuleList(
            [
                Weights(_NECK_WIDTH, width, 1, 1),
                Weights(_NECK_WIDTH, bias=True),
                Weights(_NECK_WIDTH, _NECK_WIDTH, 3, 3),
                Weights(_NECK_WIDTH, bias=True),
            ]
        )
        self.net_2 = Weights(_MIDDLE_WIDTH, _NECK_WIDTH, 3, 3)
        self.net_3 = Weights(out_width, _MIDDLE_WIDTH, 3, 3)
        self._positions: dict[int, _Positions] = {}
        self._offsets = torch.empty(0)

    def prepare(self, grids: Iterable[int]) -> None:
        """Work out, once, what follows from the loaded weights."""
        self._positions = {grid: self._resize_positions(grid) for grid in grids}
        biases = [self.patch_embed.proj.bias]
        for block in self._blocks():
            biases += [block.attn.proj.bias, block.mlp.lin2.bias]
        stacked = torch.stack([bias for bias in biases if bias is not None])
        self._offsets = stacked.float().cumsum(0).to(stacked.dtype)
        if self.pos_embed.device.type in ("cpu", "cuda"):  # torch-npu has no such layout
            for layer in (self.neck[2], self.net_2, self.net_3):
                (weight,) = layer.parameters()
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)

    def forward(
        self, patches: Tensor, groups: Sequence[Group], ops: Ops, scale: float = 1.0
    ) -> list[Tensor]:
        """From `patches * scale` to (views, grid / 4, grid / 4, out_width) for each group."""
        positions = [self._positions_at(group.grid) for group in groups]
        x = patches.new_empty(len(patches), self.pos_embed.shape[-1])
        for part, tables in zip(_by_group(x, groups), positions, strict=True):
            part.copy_(tables.absolute)
        self.patch_embed.proj.add_product(patches, onto=x, scale=scale)
        for index, block in enumerate(self.blocks):
            offsets = self._offsets[2 * index : 2 * index + 2]
            block(x, offsets, groups, [each.relative[index] for each in positions], ops)
        narrow = _norm(self.neck[0](x.add_(self._offsets[-1])), self.neck[1])
        return [self._downsample(part) for part in _by_group(narrow, groups)]

    def _blocks(self) -> list[_Block]:
        return [block for block in self.blocks if isinstance(block, _Block)]

    def _downsample(self, x: Tensor) -> Tensor:
        x = _norm(_convolve(x, self.neck[2], stride=1), self.neck[3])
        return _convolve(_convolve(x, self.net_2, stride=2), self.net_3, stride=2)

    def _positions_at(self, grid: int) -> _Positions:
        if grid not in self._positions:
            self._positions[grid] = self._resize_positions(grid)
        return self._positions[grid]

    def _resize_positions(self, grid: int) -> _Positions:
        planes = self.pos_embed.permute(0, 3, 1, 2)
        absolute = _resized(planes, size=(grid, grid), mode="bicubic", antialias=True)
        relative = [block.attn.tables(grid) for block in self._blocks()]
        return _Positions(absolute.permute(0, 2, 3, 1).contiguous(), relative)


def _by_group(rows: Tensor, groups: Sequence[Group]) -> list[Tensor]:
    """Each group's rows as (views, grid, grid, width), without copying."""
    parts = rows.split([views * grid * grid for views, grid in groups])
    return [
        part.view(views, grid, grid, -1) for part, (views, grid) in zip(parts, groups, strict=True)
    ]


def _resized(table: Tensor, *, size: int | tuple[int, int], mode: str, **options: bool) -> Tensor:
    """Resized on the host, which has every kind of interpolation; it happens once."""
    if table.shape[2:] == ((size,) if isinstance(size, int) else size):
        return table
    resized = F.interpolate(table.cpu().float(), size=size, mode=mode, **options)
    return resized.to(table.dtype).to(table.device)


def _norm(x: Tensor, layer: nn.Module) -> Tensor:
    weight, bias = layer.parameters()
    return F.layer_norm(x, weight.shape, weight, bias, NORM_EPS)


def _convolve(x: Tensor, layer: nn.Module, stride: int) -> Tensor:
    """A 3×3 convolution on channels-last data."""
    (weight,) = layer.parameters()
    return F.conv2d(x.permute(0, 3, 1, 2), weight, stride=stride, padding=1).permute(0, 2, 3, 1)
