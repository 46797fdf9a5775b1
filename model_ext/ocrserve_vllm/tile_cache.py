"""Encodes a tile of one flat colour once. Margins and short pages are mostly such tiles."""

from collections.abc import Callable

import torch

MOST_COLOURS = 8


class BareTileCache:
    """For an encoder that sees each tile alone, so that equal tiles have equal features."""

    def __init__(self) -> None:
        self._by_colour: dict[tuple[float, ...], torch.Tensor] = {}

    def features(
        self, tiles: torch.Tensor, encode: Callable[[torch.Tensor], torch.Tensor]
    ) -> torch.Tensor:
        """`encode` is given one tile at a time, as (1, channels, height, width)."""
        return torch.cat([self._features(tile, encode) for tile in tiles.split(1)])

    def _features(
        self, tile: torch.Tensor, encode: Callable[[torch.Tensor], torch.Tensor]
    ) -> torch.Tensor:
        corner = tile[..., :1, :1]
        if not (tile == corner).all():
            return encode(tile)
        colour = tuple(corner.flatten().tolist())
        features = self._by_colour.pop(colour, None)
        self._by_colour[colour] = encode(tile) if features is None else features
        if len(self._by_colour) > MOST_COLOURS:
            del self._by_colour[next(iter(self._by_colour))]
        return self._by_colour[colour]
