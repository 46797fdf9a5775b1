"""vLLM's Idefics3, which runs granite-docling, with less work for a CPU in its encoder."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from vllm.model_executor.models.idefics3 import Idefics3ForConditionalGeneration

from ocrserve_vllm.avx2 import tune_encoder
from ocrserve_vllm.tile_cache import BareTileCache


class TileCachingIdefics3(Idefics3ForConditionalGeneration):
    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        self._bare_tiles = BareTileCache()
        if vllm_config.device_config.device_type == "cpu":
            backends = {"bare_tiles": "cpu"}
            if tune_encoder(self.model.vision_model, vllm_config.model_config.dtype):
                backends["tile_encoder"] = "cpu-avx2"
            self.op_checks = [  # For the worker's kernel report.
                SimpleNamespace(op=op, backend=backend, fallback_reason=None)
                for op, backend in backends.items()
            ]

    def _process_image_pixels(self, inputs: Any) -> torch.Tensor:
        tiles, masks = inputs["pixel_values"], inputs["pixel_attention_mask"]
        # On an accelerator, looking at the pixels would cost more than encoding them.
        if tiles.device.type != "cpu" or not masks.all():
            return super()._process_image_pixels(inputs)
        encode = partial(self.model.image_pixels_to_features, pixel_attention_mask=masks[:1])
        return self._bare_tiles.features(tiles, encode)
