"""DeepSeek-OCR-2's whole encoder: the uint8 views of pages to the decoder's embeddings."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor, nn

from ocrserve_vllm.encoder.flow import FlowEncoder
from ocrserve_vllm.encoder.layers import Weights, parameter
from ocrserve_vllm.encoder.passes import GLOBAL_GRID, TILE_GRID, Pass, PassGraphs, passes_for, plan
from ocrserve_vllm.encoder.precision import compute_in
from ocrserve_vllm.encoder.sam import PATCH, PATCH_VALUES, SamEncoder, write_patches
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.ops import OpCheck, compute_dtype, reference, select_ops
from ocrserve_vllm.ops.samples import Workload
from ocrserve_vllm.ops.selection import describe, logger
from ocrserve_vllm.preprocess import GLOBAL_TOKENS, TILE_TOKENS

# (x / 255 - 0.5) / 0.5 is (x - 127.5) / 127.5. The difference is exact even in bfloat16, and the
# division rides on the patch projection.
_MID_GREY = 127.5
_GRAPHS = "encoder_graphs"


class PageEncoder(nn.Module):
    """Fill `published()` from a checkpoint, call `prepare()`, then call it on pages."""

    def __init__(self, shape: EncoderShape, embedding_width: int) -> None:
        super().__init__()
        self.shape = shape
        self.sam = SamEncoder(shape, shape.flow_width)
        self.flow = FlowEncoder(shape)
        self.projector = Weights(embedding_width, shape.flow_width, bias=True)
        self.separator = parameter(embedding_width)
        self.ops = reference.OPS
        self.passes = passes_for(self.separator.device)
        self._graphs: PassGraphs | None = None

    def published(self) -> dict[str, Tensor]:
        """Where each of the checkpoint's encoder tensors goes, by its published name."""
        parts: dict[str, dict[str, Tensor]] = {
            "sam_model": dict(self.sam.named_parameters()),
            "qwen2_model": self.flow.published(),
            "projector.layers": dict(self.projector.named_parameters()),
        }
        return {"model.view_seperator": self.separator} | {
            f"model.{part}.{name}": tensor
            for part, tensors in parts.items()
            for name, tensor in tensors.items()
        }

    def prepare(
        self, *, graphs: bool = True, race: bool = True, backend: str | None = None
    ) -> list[OpCheck]:
        """Do all that must not happen while serving: choose ops, compile, resize tables, capture.

        `race` and `backend` are `select_ops`'s.
        """
        device, shape = self.separator.device, self.shape
        if backend is None:
            dtype = compute_dtype(device, self.separator.dtype)
            compute_in(dtype, self, [*self.sam.blocks, *self.flow.layers])
        grids = (TILE_GRID, GLOBAL_GRID)
        workload = Workload(grids, shape.sam_width, shape.flow_width, shape.flow_mlp_width)
        self.ops, checks = select_ops(
            device, self.separator.dtype, workload, backend=backend, race=race
        )
        self.sam.prepare(grids)
        self.flow.prepare()
        self.passes, self._graphs = passes_for(device), None
        return [*checks, self._capture()] if graphs and device.type == "cuda" else checks

    def forward(self, global_views: Sequence[Tensor], tiles: Sequence[Tensor]) -> list[Tensor]:
        """Each page's embeddings: its tiles, its global view, the separator.

        The arguments hold each page's `PageViews` arrays, on the encoder's device.
        """
        waiting_globals = iter(global_views)
        waiting_tiles = (tile for page in tiles for tile in page)
        encoded_globals: list[Tensor] = []
        encoded_tiles: list[Tensor] = []
        for step in plan(len(global_views), sum(map(len, tiles)), self.passes):
            views = [
                *islice(waiting_globals, step.global_views),
                *islice(waiting_tiles, step.tiles),
            ]
            sizes = [GLOBAL_TOKENS] * step.global_views + [TILE_TOKENS] * step.tiles
            encoded = self._run(views, step).split(sizes)
            encoded_globals += encoded[: step.global_views]
            encoded_tiles += encoded[step.global_views :]
        in_order = iter(encoded_tiles)
        return [
            torch.cat([*islice(in_order, len(page)), overview, self.separator[None]])
            for page, overview in zip(tiles, encoded_globals, strict=True)
        ]

    def _run(self, views: list[Tensor], step: Pass) -> Tensor:
        patches = self._graphs.patches(step) if self._graphs else self._new_patches(step)
        places = patches.split([(len(view) // PATCH) ** 2 for view in views])
        for view, place in zip(views, places, strict=True):
            write_patches(view[None], place)
        return self._graphs.replay(step) if self._graphs else self._encode(patches, step)

    def _encode(self, patches: Tensor, step: Pass) -> Tensor:
        tokens = self.sam(patches.sub_(_MID_GREY), step.groups, self.ops, scale=1 / _MID_GREY)
        return self.projector(self.flow(tokens, self.ops))

    def _new_patches(self, step: Pass) -> Tensor:
        return self.separator.new_empty(step.patches, PATCH_VALUES)

    @torch.inference_mode()
    def _capture(self) -> OpCheck:
        try:
            self._graphs = PassGraphs(self._encode, self.passes, self._new_patches(self.passes[0]))
        except RuntimeError as error:
            reason = f"capture failed ({describe(error)})"
            logger.warning("The encoder runs without CUDA graphs: %s", reason)
            return OpCheck(_GRAPHS, "eager", fallback_reason=reason)
        return OpCheck(_GRAPHS, "cuda-graphs")
