"""Seeded inputs on which each op is checked, shaped like the ones it will serve."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ocrserve_vllm.ops.base import FLOW_KV_HEADS, HEAD_SIZE, SAM_MLP_RATIO, WINDOW

_FLOW_TOKENS_PER_PATCH = 1 / 8  # a token per 4×4 patches, and as many queries
# Large enough that a missing or misplaced bias is far outside the tolerance.
_TABLE_SCALE = 0.15


@dataclass(frozen=True)
class Workload:
    """The sizes to check. The defaults cover both published models."""

    grids: tuple[int, ...] = (40, 48, 64)
    sam_width: int = 768
    flow_width: int | None = 896
    """None for a model without the causal-flow encoder."""
    flow_mlp_width: int = 4864


class Samples:
    """One method per op, yielding its argument tuples."""

    def __init__(self, workload: Workload, device: torch.device, dtype: torch.dtype) -> None:
        self._workload, self._device, self._dtype = workload, device, dtype
        self._generator = torch.Generator(device).manual_seed(0)
        # Accelerators compile for the real sizes and are timed on a page's worth of rows.
        # A CPU does neither, and must not spend a minute here.
        thrifty = device.type == "cpu"
        self._heads = 2 if thrifty else workload.sam_width // HEAD_SIZE
        self._views = 1 if thrifty else 2
        self._sam_rows, self._flow_rows = (200, 72) if thrifty else (17_920, 2_240)

    def window_attention(self) -> Iterator[tuple[Tensor, ...]]:
        return (self._sam_attention(grid, WINDOW) for grid in self._workload.grids)

    def global_attention(self) -> Iterator[tuple[Tensor, ...]]:
        return (self._sam_attention(grid, grid) for grid in self._workload.grids)

    def flow_attention(self) -> Iterator[tuple[Tensor, ...]]:
        if not self._workload.flow_width:
            return
        heads = self._workload.flow_width // HEAD_SIZE
        for grid in self._workload.grids:
            length = int(grid * grid * _FLOW_TOKENS_PER_PATCH)
            angles = self._random(length, HEAD_SIZE // 2).float()
            qkv = self._random(self._views, length, heads + 2 * FLOW_KV_HEADS, HEAD_SIZE)
            out = self._unwritten(self._views, length, heads, HEAD_SIZE)
            yield qkv, angles.cos(), angles.sin(), out

    def layer_norm(self) -> Iterator[tuple[Tensor, ...]]:
        width = self._workload.sam_width
        yield self._random(self._sam_rows, width) + 1, *self._random(3, width)

    def rms_norm(self) -> Iterator[tuple[Tensor, ...]]:
        if width := self._workload.flow_width:
            yield self._random(self._flow_rows, width) + 1, self._random(width)

    def linear_gelu(self) -> Iterator[tuple[Tensor, ...]]:
        width = self._workload.sam_width
        weight = self._random(SAM_MLP_RATIO * width, width) * width**-0.5
        yield self._random(self._sam_rows, width), weight, self._random(len(weight))

    def linear_swiglu(self) -> Iterator[tuple[Tensor, ...]]:
        if width := self._workload.flow_width:
            weight = self._random(2 * self._workload.flow_mlp_width, width) * width**-0.5
            yield self._random(self._flow_rows, width), weight

    def _sam_attention(self, grid: int, window: int) -> tuple[Tensor, ...]:
        return (
            self._random(self._views, grid, grid, 3, self._heads, HEAD_SIZE),
            self._random(3, self._heads, HEAD_SIZE),
            self._random(2 * window - 1, HEAD_SIZE) * _TABLE_SCALE,
            self._random(2 * window - 1, HEAD_SIZE) * _TABLE_SCALE,
            self._unwritten(self._views, grid, grid, self._heads * HEAD_SIZE),
        )

    def _random(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self._device, dtype=self._dtype)

    def _unwritten(self, *shape: int) -> Tensor:
        return torch.full(shape, torch.nan, device=self._device, dtype=self._dtype)
