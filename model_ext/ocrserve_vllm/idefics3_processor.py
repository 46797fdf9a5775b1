"""vLLM's input processing for Idefics3, with tiles that stay bytes until they are on the device.

vLLM runs it on one thread, which can tile only a few pages a second, so it takes ready-made tiles.
As floats, a page's would be 54 MB.
"""

from collections.abc import Mapping
from typing import Any

import torch
from transformers import BatchFeature
from vllm.model_executor.models.idefics3 import Idefics3MultiModalProcessor, Idefics3ProcessingInfo
from vllm.multimodal.parse import MultiModalDataItems, MultiModalDataParser

from ocrserve_vllm.idefics3_tiles import PageTiles
from ocrserve_vllm.releases import ProcessorHook
from ocrserve_vllm.tiled_input import TiledInputParser

_AS_BYTES = {"do_rescale": False, "do_normalize": False, "do_pad": False, "return_tensors": "pt"}


class ProcessingInfo(Idefics3ProcessingInfo):
    def get_data_parser(self) -> MultiModalDataParser:
        return TiledInputParser(expected_hidden_size=self._get_expected_hidden_size())


class ByteTileProcessor(ProcessorHook, Idefics3MultiModalProcessor):
    def _postprocess_prompt(self, prompt: list[int]) -> list[int]:
        return prompt

    def _tensors(
        self, mm_items: MultiModalDataItems, options: Mapping[str, object]
    ) -> BatchFeature:
        if "image" not in mm_items or not len(items := mm_items["image"]):
            return BatchFeature()
        if embeddings := items.get_passthrough_data():
            return BatchFeature(dict(embeddings))
        pages = [self._tiles(item, options) for item in items.get_all()]
        return BatchFeature(
            {
                "pixel_values": torch.cat(pages) if pages[1:] else pages[0],
                "num_patches": torch.tensor(list(map(len, pages))),
            }
        )

    def _tiles(self, item: Any, options: Mapping[str, object]) -> torch.Tensor:
        processor = self.info.get_hf_processor(**options)
        if not isinstance(item, PageTiles):
            options = self.info.ctx.get_merged_mm_kwargs(options) | _AS_BYTES
            return processor.image_processor(item, **options)["pixel_values"][0]
        places = self.info.get_num_patches(
            image_width=item.size[0],
            image_height=item.size[1],
            processor=processor,
            mm_kwargs=options,
        )
        # This must fail here: in the engine it would end every request.
        if places != len(item.pixels):
            raise ValueError(f"The prompt has places for {places} tiles, not {len(item.pixels)}.")
        return torch.from_numpy(item.pixels)


def normalised(inputs: dict[str, Any], image_processor: Any) -> dict[str, Any]:
    """As transformers would have made them. Tiles are all of one size, so none is padded."""
    tiles = inputs.get("pixel_values")
    if tiles is None or tiles.is_floating_point():
        return inputs
    white = 1 / image_processor.rescale_factor
    mean, deviation = (
        white * torch.tensor(values, device=tiles.device).view(-1, 1, 1)
        for values in (image_processor.image_mean, image_processor.image_std)
    )
    mask = torch.ones_like(tiles[:, 0], dtype=torch.bool)
    return inputs | {"pixel_values": (tiles - mean) / deviation, "pixel_attention_mask": mask}
