"""vLLM's Idefics3, which runs granite-docling, with less work for the CPU."""

from functools import partial
from typing import Any

import torch
from vllm.model_executor.models.idefics3 import (
    Idefics3DummyInputsBuilder,
    Idefics3ForConditionalGeneration,
)
from vllm.multimodal import MULTIMODAL_REGISTRY
from vllm.transformers_utils.processor import cached_processor_from_config

from ocrserve_vllm.idefics3_cpu import tune_encoder
from ocrserve_vllm.idefics3_processor import ByteTileProcessor, ProcessingInfo, normalised
from ocrserve_vllm.ops.selection import OpCheck
from ocrserve_vllm.tile_cache import BareTileCache


@MULTIMODAL_REGISTRY.register_processor(
    ByteTileProcessor, info=ProcessingInfo, dummy_inputs=Idefics3DummyInputsBuilder
)
class TileCachingIdefics3(Idefics3ForConditionalGeneration):
    def __init__(self, *, vllm_config: Any, prefix: str = "") -> None:
        super().__init__(vllm_config=vllm_config, prefix=prefix)
        self._bare_tiles = BareTileCache()
        self._image_processor = cached_processor_from_config(
            vllm_config.model_config
        ).image_processor
        if vllm_config.device_config.device_type == "cpu":
            tuned = tune_encoder(self.model.vision_model, vllm_config.model_config.dtype)
            self.op_checks = [OpCheck("bare_tiles", "cpu"), *tuned]  # For the kernel report.

    def _parse_and_validate_image_input(self, **kwargs: Any) -> Any:
        return super()._parse_and_validate_image_input(**normalised(kwargs, self._image_processor))

    def select_encoder_cudagraph_items(self, mm_kwargs: dict[str, Any], indices: list[int]) -> Any:
        inputs = normalised(mm_kwargs, self._image_processor)
        return super().select_encoder_cudagraph_items(inputs, indices)

    def _process_image_pixels(self, inputs: Any) -> torch.Tensor:
        tiles, masks = inputs["pixel_values"], inputs["pixel_attention_mask"]
        # On an accelerator, looking at the pixels would cost more than encoding them.
        if tiles.device.type != "cpu":
            return super()._process_image_pixels(inputs)
        encode = partial(self.model.image_pixels_to_features, pixel_attention_mask=masks[:1])
        return self._bare_tiles.features(tiles, encode)
