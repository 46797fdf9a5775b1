import torch

from ocrserve_vllm.tile_cache import BareTileCache


def test_only_flat_tiles_of_a_known_colour_are_spared_and_the_features_are_unchanged():
    white, grey = torch.ones(3, 8, 8), torch.full((3, 8, 8), 0.5)
    one_dot = white.clone()
    one_dot[1, 7, 7] = 0.99
    tiles = torch.stack([white, one_dot, white, grey, one_dot, white])
    cache, encoded = BareTileCache(), []

    def encode(tile):
        encoded.append(tile)
        return tile.flatten(1) * 3

    assert torch.equal(cache.features(tiles, encode), tiles.flatten(1) * 3)
    assert torch.equal(torch.cat(encoded), torch.stack([white, one_dot, grey, one_dot]))
