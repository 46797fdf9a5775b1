"""How a batch's views are cut into passes through the encoder, and each pass's CUDA graph.

Views are independent, so any batch can be served by a few fixed passes. That bounds memory, and
lets every graph be captured before the first request.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ocrserve_vllm.encoder.layers import Group
from ocrserve_vllm.encoder.sam import PATCH
from ocrserve_vllm.preprocess import GLOBAL_SIDE, MAX_TILES, TILE_SIDE

GLOBAL_GRID = GLOBAL_SIDE // PATCH
TILE_GRID = TILE_SIDE // PATCH


class Pass(NamedTuple):
    global_views: int
    tiles: int

    @property
    def groups(self) -> list[Group]:
        groups = (Group(self.global_views, GLOBAL_GRID), Group(self.tiles, TILE_GRID))
        return [group for group in groups if group.views]

    @property
    def patches(self) -> int:
        return sum(views * grid * grid for views, grid in self.groups)


# Each list has its largest pass first.
_ACCELERATOR_PASSES = [
    *(Pass(pages, pages * MAX_TILES) for pages in (4, 2)),
    *(Pass(1, tiles) for tiles in range(MAX_TILES, -1, -1)),
]
# One view already keeps a CPU's matrix products efficient; more would only take memory.
_CPU_PASSES = [Pass(1, 0), Pass(0, 1)]


def passes_for(device: torch.device) -> list[Pass]:
    return _CPU_PASSES if device.type == "cpu" else _ACCELERATOR_PASSES


def plan(global_views: int, tiles: int, passes: list[Pass]) -> Iterator[Pass]:
    """Cover the views of `global_views` pages, always with the largest pass that fits."""
    while global_views or tiles:
        step = next(p for p in passes if p.global_views <= global_views and p.tiles <= tiles)
        global_views, tiles = global_views - step.global_views, tiles - step.tiles
        yield step


class PassGraphs:
    """A CUDA graph per pass. They share their input and working memory: one runs at a time."""

    def __init__(
        self, encode: Callable[[Tensor, Pass], Tensor], passes: list[Pass], patches: Tensor
    ) -> None:
        """`patches` is the input of the first and largest pass."""
        self._patches = patches
        self._graphs: dict[Pass, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        pool = torch.cuda.graph_pool_handle()
        for step in passes:
            # Libraries choose and load kernels on first use, which a capture does not allow.
            encode(self.patches(step).zero_(), step)
        for step in passes:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
                self._graphs[step] = graph, encode(self.patches(step), step)

    def patches(self, step: Pass) -> Tensor:
        """Where the pass reads its input."""
        return self._patches[: step.patches]

    def replay(self, step: Pass) -> Tensor:
        graph, output = self._graphs[step]
        graph.replay()
        return output.clone()
