"""A small seeded encoder, run whole on a device as serving runs it, against the CPU.

The checks of single ops leave out all that lies between them: convolutions, layouts and copies.
"""

import importlib
import math
import time
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from ocrserve_vllm.checkpoint import load_encoder
from ocrserve_vllm.encoder.page import PageEncoder
from ocrserve_vllm.encoder.passes import GLOBAL_GRID, TILE_GRID
from ocrserve_vllm.preprocess import TILE_SIDE, PageViews, engine_input
from ocrserve_vllm.standin.config import SMALL_ENCODER
from ocrserve_vllm.standin.weights import seeded_weights, shapes_of

# Relative to float32 on the CPU, in norm. Accelerators round float32 convolutions to ten bits.
TOLERANCES = {torch.float32: 4e-3, torch.float16: 4e-3, torch.bfloat16: 2e-2}
_EMBEDDING_WIDTH = 256
_TWO_TILES = (2 * TILE_SIDE, TILE_SIDE)
_COLOUR_GRID = (24, 48, 3)


@dataclass(frozen=True)
class EncoderCheck:
    dtype: str
    """What it computed in, which on a CPU may be wider than was asked."""
    error: float
    tolerance: float
    milliseconds: float


def open_device(name: str) -> torch.device:
    """The device "cpu", "cuda" or "npu", with the settings that an engine's worker gives it."""
    if name == "npu":
        importlib.import_module("torch_npu")  # teaches torch the device's name
        # vllm-ascend allows the chip's own layouts, in which convolutions then run.
        torch.get_device_module(name).config.allow_internal_format = True
    return torch.device(name)


@torch.inference_mode()
def check_encoder(device: torch.device, dtype: torch.dtype, graphs: bool = True) -> EncoderCheck:
    colours = np.random.default_rng(0).integers(0, 256, _COLOUR_GRID, dtype=np.uint8)
    page = engine_input(Image.fromarray(colours).resize(_TWO_TILES))

    plain = _seeded_encoder(torch.device("cpu"), torch.float32)
    plain.sam.prepare((TILE_GRID, GLOBAL_GRID))
    wanted = _encode(plain, page)

    served = _seeded_encoder(device, dtype)
    served.prepare(graphs=graphs)
    began = time.perf_counter()
    got = _encode(served, page)
    milliseconds = (time.perf_counter() - began) * 1000
    error = ((got - wanted).norm() / wanted.norm()).item()
    computed_in = served.separator.dtype
    return EncoderCheck(
        str(computed_in).removeprefix("torch."),
        error if math.isfinite(error) else math.inf,
        TOLERANCES[computed_in],
        milliseconds,
    )


def _seeded_encoder(device: torch.device, dtype: torch.dtype) -> PageEncoder:
    with device:
        encoder = PageEncoder(SMALL_ENCODER, _EMBEDDING_WIDTH).to(dtype)
    slots = encoder.published()
    list(load_encoder(seeded_weights(shapes_of(slots)).items(), slots))
    return encoder


def _encode(encoder: PageEncoder, page: PageViews) -> torch.Tensor:
    device = encoder.separator.device
    global_view, tiles = (torch.from_numpy(x).to(device) for x in (page.global_view, page.tiles))
    return encoder([global_view], [tiles])[0].float().cpu()
