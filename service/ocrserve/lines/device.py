"""The detector and the recogniser on an accelerator, in a few fixed shapes.

Fixed shapes bound the memory, let NVIDIA replay each as a CUDA graph, and spare Ascend from
compiling an operator anew for every page.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from importlib import import_module

import numpy as np
import torch
from torch import Tensor

from ocrserve.lines import models
from ocrserve.lines.detection import FRAMES, MAX_WIDTH
from ocrserve.lines.graph import Network, in_best_layout
from ocrserve.lines.models import HEIGHT, PADDING, STEP, Steps

SMALL_FRAMES = ((256, 512), (512, 1024))
"""For the logo or the picture on a page whose text the PDF has."""
WIDTHS = (128, 256, 384, 512, 704, 896, 1152, 1408, 1664, 1984, 2432, MAX_WIDTH)
BATCH_COLUMNS = (6144, 24576)
"""A small batch and a full one, in columns of pixels. A page of prose has about 70,000."""

Shape = tuple[int, int, int]
Forward = Callable[[Tensor], Tensor]


class Networks:
    """Takes the same inputs and gives the same outputs as `models.detect` and `recognise`."""

    def __init__(self, name: str) -> None:
        if name == "ascend":
            import_module("torch_npu").npu.set_compile_mode(jit_compile=False)
        self._device = torch.device("npu" if name == "ascend" else name)
        self._dtype = torch.float32 if name == "cpu" else torch.float16
        self._detector = Network(models.path_of(models.DETECTOR), self._device, self._dtype)
        self._recogniser = Network(models.path_of(models.RECOGNISER), self._device, self._dtype)
        self._graphs: dict[Shape, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}

    @torch.inference_mode()
    def warm_up(self) -> None:
        """Runs every shape, so that no page waits for it and a lack of memory shows at once."""
        if self._device.type == "cpu":
            return
        work = [(self._detect, (1, *frame)) for frame in (*FRAMES, *SMALL_FRAMES)] + [
            (self._recognise, (columns // width, HEIGHT, width))
            for columns in reversed(BATCH_COLUMNS)
            for width in WIDTHS
        ]
        inputs = [torch.zeros(shape, dtype=torch.uint8, device=self._device) for _, shape in work]
        if self._device.type != "cuda":
            for (forward, _), batch in zip(work, inputs, strict=True):
                forward(batch).cpu()
            return
        stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        torch.cuda.synchronize()
        for (forward, shape), batch in zip(work, inputs, strict=True):
            with torch.cuda.stream(stream):
                forward(batch)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool, stream):
                self._graphs[shape] = graph, batch, forward(batch)
        torch.cuda.empty_cache()

    @torch.inference_mode()
    def detect(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        started = []
        for image in images:
            height, width = image.shape
            frame = next(f for f in (*SMALL_FRAMES, *FRAMES) if f[0] >= height and f[1] >= width)
            batch = np.full((1, *frame), np.median(image[::STEP, ::STEP]), np.uint8)
            batch[0, :height, :width] = image
            started.append(self._run(self._detect, batch)[0, 0, :height, :width])
        return [odds.contiguous().cpu().numpy() for odds in started]

    @torch.inference_mode()
    def recognise(self, strips: Sequence[np.ndarray]) -> list[Steps]:
        buckets: dict[int, list[int]] = {}
        for index, strip in enumerate(strips):
            buckets.setdefault(WIDTHS[bisect_left(WIDTHS, strip.shape[1])], []).append(index)
        started = []
        for width, waiting in buckets.items():
            small, full = (columns // width for columns in BATCH_COLUMNS)
            while waiting:
                rows = full if 2 * len(waiting) > full else small
                taken, waiting = waiting[:rows], waiting[rows:]
                batch = np.full((rows, HEIGHT, width), PADDING, np.uint8)
                for row, index in zip(batch, taken, strict=False):
                    row[:, : strips[index].shape[1]] = strips[index]
                started.append((taken, self._run(self._recognise, batch)))
        found = {}
        for taken, result in started:
            for index, steps in zip(taken, result.cpu().numpy(), strict=False):
                found[index] = Steps.of(*steps[:, : strips[index].shape[1] // STEP])
        return [found[index] for index in range(len(strips))]

    def _run(self, forward: Forward, batch: np.ndarray) -> Tensor:
        if batch.shape not in self._graphs:
            return forward(torch.from_numpy(batch).to(self._device))
        graph, given, result = self._graphs[batch.shape]
        given.copy_(torch.from_numpy(batch), non_blocking=True)
        graph.replay()
        return result.clone()  # The graphs share their memory.

    def _input(self, greys: Tensor) -> Tensor:
        levels = greys.to(self._dtype) / 127.5 - 1
        return in_best_layout(levels[:, None].expand(-1, 3, -1, -1))

    def _detect(self, greys: Tensor) -> Tensor:
        return (self._detector(self._input(greys)) * 255).to(torch.uint8)

    def _recognise(self, greys: Tensor) -> Tensor:
        odds = self._recogniser(self._input(greys))
        return torch.stack([part.float() for part in (odds[..., 0], *odds[..., 1:].max(2))], dim=1)
