"""Seeded weights under the published names, at a scale where a wrong mask or bias shows.

vLLM's dummy weights, within ±0.001, leave every attention uniform.
"""

import math
import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor

from ocrserve_vllm.checkpoint import Shapes, decoder_shapes
from ocrserve_vllm.encoder.page import PageEncoder
from ocrserve_vllm.encoder.sam_tower import SamTower
from ocrserve_vllm.encoder.shape import CONFIG_KEY, EncoderShape

# Standard deviations by name; any other tensor is a matrix and gets 1 / sqrt(its inputs).
_SCALES = {
    "bias": 0.1,
    "rel_pos": 0.15,
    "pos_embed": 0.5,
    "query_": 1.0,
    "embed_tokens": 1.0,
    "view_seperator": 1.0,
    "image_newline": 1.0,
    "class_embedding": 1.0,
}
_NORM_SPREAD = 0.1
_CLIP_WIDTH, _CLIP_DEPTH, _CLIP_PATCH, _CLIP_POSITIONS = 1024, 24, 14, 257
_VL2_TOWER = "vit_so400m_patch14_siglip_384.webli"


def seeded_weights(shapes: Shapes, device: str = "cpu") -> dict[str, Tensor]:
    """Bfloat16, like the published weights. A tensor depends on its name, shape and device only."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        tensors = pool.map(partial(_seeded, device=device), shapes, shapes.values())
        return dict(zip(shapes, tensors, strict=True))


def _seeded(name: str, shape: tuple[int, ...], device: str) -> Tensor:
    generator = torch.Generator(device).manual_seed(zlib.crc32(name.encode()))
    mean, scale = 0.0, next((scale for part, scale in _SCALES.items() if part in name), None)
    if scale is None:
        mean, scale = (1.0, _NORM_SPREAD) if len(shape) == 1 else (0, math.prod(shape[1:]) ** -0.5)
    tensor = torch.empty(shape, device=device, dtype=torch.float32)
    return tensor.normal_(mean, scale, generator=generator).bfloat16()


def shapes_of(tensors: Mapping[str, Tensor]) -> Shapes:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


def published_shapes(family: str, config: dict[str, Any]) -> Shapes:
    with torch.device("meta"):
        return {"ocr2": _ocr2, "ocr": _ocr, "vl2-tiny": _vl2}[family](config)


def write_weights(folder: Path, family: str, config: dict[str, Any]) -> None:
    shapes = published_shapes(family, config)
    save_file(seeded_weights(shapes), folder / "model.safetensors", {"format": "pt"})


def _encoder_shape(config: dict[str, Any]) -> EncoderShape:
    return EncoderShape(**config["vision_config"].get(CONFIG_KEY, {}))


def _linear(name: str, outputs: int, inputs: int) -> Shapes:
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def _norm(name: str, width: int) -> Shapes:
    return {f"{name}.weight": (width,), f"{name}.bias": (width,)}


def _ocr2(config: dict[str, Any]) -> Shapes:
    encoder = PageEncoder(_encoder_shape(config), config["projector_config"]["n_embed"])
    return shapes_of(encoder.published()) | decoder_shapes(config["language_config"])


def _ocr(config: dict[str, Any]) -> Shapes:
    projector, width = config["projector_config"], _CLIP_WIDTH
    clip: Shapes = {
        "embeddings.class_embedding": (width,),
        "embeddings.patch_embedding.weight": (width, 3, _CLIP_PATCH, _CLIP_PATCH),
        "embeddings.position_embedding.weight": (_CLIP_POSITIONS, width),
        **_norm("pre_layrnorm", width),
    }
    for index in range(_CLIP_DEPTH):
        layer = f"transformer.layers.{index}"
        clip |= _norm(f"{layer}.layer_norm1", width) | _norm(f"{layer}.layer_norm2", width)
        clip |= _linear(f"{layer}.self_attn.qkv_proj", 3 * width, width)
        clip |= _linear(f"{layer}.self_attn.out_proj", width, width)
        clip |= _linear(f"{layer}.mlp.fc1", 4 * width, width)
        clip |= _linear(f"{layer}.mlp.fc2", width, 4 * width)
    return {
        **shapes_of(SamTower(_encoder_shape(config)).published()),
        **{f"model.vision_model.{name}": shape for name, shape in clip.items()},
        **_linear("model.projector.layers", projector["n_embed"], projector["input_dim"]),
        "model.image_newline": (projector["n_embed"],),
        "model.view_seperator": (projector["n_embed"],),
        **decoder_shapes(config["language_config"]),
    }


def _vl2(config: dict[str, Any]) -> Shapes:
    import timm  # only this family needs it

    projector = config["projector_config"]
    width, merged = projector["n_embed"], projector["downsample_ratio"] ** 2
    tower = timm.create_model(_VL2_TOWER, pretrained=False, num_classes=0)
    return {
        **shapes_of(tower.state_dict(prefix="vision.")),
        **_linear("projector.layers.0", width, projector["input_dim"] * merged),
        **_linear("projector.layers.2", width, width),
        "image_newline": (width,),
        "view_seperator": (width,),
        **{
            f"language.{n}": shape for n, shape in decoder_shapes(config["language_config"]).items()
        },
    }
