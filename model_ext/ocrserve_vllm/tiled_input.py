"""Lets vLLM take a page that has been tiled beforehand, wherever it takes an image."""

from typing import Any

from vllm.multimodal.parse import ImageProcessorItems, ImageSize, MultiModalDataParser

from ocrserve_vllm.idefics3_tiles import PageTiles
from ocrserve_vllm.preprocess import PageViews


class _Pages(ImageProcessorItems):
    def get_item_for_hash(self, index: int) -> object:
        match item := self.data[index]:
            case PageViews():
                return [item.global_view, item.tiles]
            case PageTiles():
                return item.pixels
        return item

    def get_image_size(self, item_idx: int) -> ImageSize:
        if isinstance(item := self.data[item_idx], PageTiles):
            return ImageSize(*item.size)
        return super().get_image_size(item_idx)


class TiledInputParser(MultiModalDataParser):
    def _parse_image_data(self, data: Any) -> Any:
        is_tiled = isinstance(data, PageViews | PageTiles)
        items = super()._parse_image_data([data] if is_tiled else data)
        return _Pages(items.data) if isinstance(items, ImageProcessorItems) else items
