"""vLLM's input processing for DeepSeek-OCR-2: images, or views made beforehand, to uint8 tensors.

vLLM runs this on one thread, so for ready-made views it neither copies nor computes.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from transformers import BatchFeature
from vllm.model_executor.models.deepseek_ocr2 import DeepseekOCR2ProcessingInfo
from vllm.multimodal.inputs import MultiModalFieldConfig, MultiModalKwargsItems
from vllm.multimodal.parse import (
    ImageSize,
    MultiModalDataItems,
    MultiModalDataParser,
)
from vllm.multimodal.processing import (
    BaseDummyInputsBuilder,
    BaseMultiModalProcessor,
    PromptReplacement,
)
from vllm.platforms import current_platform

from ocrserve_vllm.preprocess import MAX_TILES, TILE_SIDE, PageViews, engine_input, token_count
from ocrserve_vllm.prompts import with_one_bos
from ocrserve_vllm.releases import ProcessorHook
from ocrserve_vllm.tiled_input import TiledInputParser

IMAGE_TOKEN = "<image>"
# vLLM's own processor takes these; ignoring them would silently give another tiling.
_TILING_OPTIONS = {"base_size", "crop_mode", "image_size", "max_crops"}


class ProcessingInfo(DeepseekOCR2ProcessingInfo):
    @cached_property
    def image_token_id(self) -> int:
        return self.get_tokenizer().convert_tokens_to_ids(IMAGE_TOKEN)

    def get_data_parser(self) -> MultiModalDataParser:
        return TiledInputParser()

    def get_image_size_with_most_features(self) -> ImageSize:
        """Six tiles, as an A4 page has; vLLM's own class profiles memory with four."""
        return ImageSize(width=2 * TILE_SIDE, height=MAX_TILES // 2 * TILE_SIDE)

    def get_mm_max_tokens_per_item(
        self, seq_len: int, mm_counts: Mapping[str, int]
    ) -> Mapping[str, int]:
        return {"image": token_count(MAX_TILES)}


class DummyInputs(BaseDummyInputsBuilder):
    def get_dummy_text(self, mm_counts: Mapping[str, int]) -> str:
        return IMAGE_TOKEN * mm_counts.get("image", 0)

    def get_dummy_mm_data(
        self, seq_len: int, mm_counts: Mapping[str, int], mm_options: object = None
    ) -> dict[str, list[PageViews]]:
        # In colour, since a grey page takes less memory.
        page = Image.new("RGB", self.info.get_image_size_with_most_features(), "red")
        return {"image": [engine_input(page)] * mm_counts.get("image", 0)}


class Processor(ProcessorHook, BaseMultiModalProcessor):
    def _postprocess_prompt(self, prompt: list[int]) -> list[int]:
        return with_one_bos(prompt, self.info.get_tokenizer().bos_token_id)

    def _tensors(
        self, mm_items: MultiModalDataItems, options: Mapping[str, object]
    ) -> BatchFeature:
        configured = self.info.ctx.get_mm_config().mm_processor_kwargs or {}
        if refused := _TILING_OPTIONS & {*options, *configured}:
            # On Ascend, the encoder that would take the extension's place crashes.
            way_out = (
                "" if current_platform.device_type == "npu" else ", or set OCRSERVE_EXTENSION=0"
            )
            raise ValueError(
                f"The ocrserve extension tiles pages as the model was trained and takes no "
                f"{', '.join(sorted(refused))}. Drop that{way_out}."
            )
        items = mm_items["image"].get_all() if "image" in mm_items else []
        pages = [_views(item) for item in items]
        return BatchFeature(
            {
                "global_views": [torch.from_numpy(page.global_view) for page in pages],
                "tiles": [torch.from_numpy(page.tiles) for page in pages],
            }
        )

    def _get_mm_fields_config(
        self, hf_inputs: BatchFeature, hf_processor_mm_kwargs: Mapping[str, object]
    ) -> Mapping[str, MultiModalFieldConfig]:
        return dict.fromkeys(("global_views", "tiles"), MultiModalFieldConfig.batched("image"))

    def _get_prompt_updates(
        self,
        mm_items: MultiModalDataItems,
        hf_processor_mm_kwargs: Mapping[str, object],
        out_mm_kwargs: MultiModalKwargsItems,
    ) -> Sequence[PromptReplacement]:
        placeholder = [self.info.image_token_id]

        def replacement(index: int) -> list[int]:
            return placeholder * token_count(len(out_mm_kwargs["image"][index]["tiles"].data))

        return [PromptReplacement(modality="image", target=placeholder, replacement=replacement)]


def _views(item: object) -> PageViews:
    if isinstance(item, PageViews):
        return item
    if isinstance(item, np.ndarray) and item.dtype == np.uint8:
        item = Image.fromarray(item)
    if not isinstance(item, Image.Image):
        raise ValueError(f"An image must be a Pillow image or a uint8 array, not {type(item)}.")
    return engine_input(item)
