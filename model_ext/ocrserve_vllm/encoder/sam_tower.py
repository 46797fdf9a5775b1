"""Our SAM behind the interface of vLLM's, for DeepSeek-OCR, whose other parts stay vLLM's."""

import torch
from torch import Tensor, nn

from ocrserve_vllm.encoder.layers import Group
from ocrserve_vllm.encoder.precision import compute_in
from ocrserve_vllm.encoder.sam import PATCH, PATCH_VALUES, SamEncoder, write_patches
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.ops import OpCheck, compute_dtype, reference, select_ops
from ocrserve_vllm.ops.samples import Workload

_OUT_WIDTH = 1024
_GRIDS = (40, 64)  # 640 px tiles and the global view


class SamTower(nn.Module):
    """Fill `published()` from a checkpoint, call `prepare()`, then call it on views."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.sam = SamEncoder(shape, _OUT_WIDTH)
        self.ops = reference.OPS
        self._workload = Workload(_GRIDS, shape.sam_width, flow_width=None)

    def published(self) -> dict[str, Tensor]:
        return {f"model.sam_model.{name}": tensor for name, tensor in self.sam.named_parameters()}

    def prepare(self, *, race: bool = True) -> list[OpCheck]:
        device = self.sam.pos_embed.device
        dtype = compute_dtype(device, self.sam.pos_embed.dtype)
        compute_in(dtype, self, self.sam.blocks)
        self.ops, checks = select_ops(device, dtype, self._workload, race=race)
        self.sam.prepare(_GRIDS)
        return checks

    def forward(self, pixels: Tensor) -> Tensor:
        """Normalised (views, 3, side, side) to (views, 1024, side / 64, side / 64)."""
        views, grid = len(pixels), pixels.shape[-1] // PATCH
        patches = self.sam.pos_embed.new_empty(views * grid * grid, PATCH_VALUES)
        write_patches(pixels.permute(0, 2, 3, 1), patches)
        (tokens,) = self.sam(patches, [Group(views, grid)], self.ops)
        return tokens.permute(0, 3, 1, 2).to(pixels.dtype, memory_format=torch.contiguous_format)
