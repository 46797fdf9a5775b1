"""vLLM's own DeepSeek-OCR-2 encoder and ours, with the same seeded weights and the same pages."""

import os
from functools import partial

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor, nn

from ocrserve_vllm.checkpoint import load_encoder
from ocrserve_vllm.encoder.page import PageEncoder
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.ops.base import HEAD_SIZE
from ocrserve_vllm.preprocess import GLOBAL_SIDE, TILE_SIDE, engine_input
from ocrserve_vllm.standin.weights import seeded_weights, shapes_of

# Without this, vLLM 0.30's SAM kernel does not compile on Triton 3.6. Ours do not need it.
STOCK_ENVIRONMENT = {"TRITON_ALLOW_NON_CONSTEXPR_GLOBALS": "1"}
A4 = (1191, 1684)
EMBEDDING_WIDTH = 1280
_MARKS_PER_PAGE = 300

Weights = dict[str, Tensor]


def draw_page(size: tuple[int, int], seed: int, mode: str = "RGB") -> Image.Image:
    """A page on which no two tiles are alike."""
    random = np.random.default_rng(seed)
    page = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(page)
    for _ in range(_MARKS_PER_PAGE):
        x, y, width, height = random.integers(1, (*size, 200, 60)).tolist()
        pen.rectangle((x, y, x + width, y + height), tuple(random.integers(0, 256, 3).tolist()))
    return page.convert(mode).convert("RGB")


def encoder_weights(shape: EncoderShape, device: str) -> Weights:
    with torch.device("meta"):
        shapes = shapes_of(PageEncoder(shape, EMBEDDING_WIDTH).published())
    return seeded_weights(shapes, device)


def our_encoder(
    shape: EncoderShape, weights: Weights, device: str, dtype: torch.dtype
) -> PageEncoder:
    """Loaded, but not yet prepared."""
    with torch.device(device):
        encoder = PageEncoder(shape, EMBEDDING_WIDTH).to(dtype)
    list(load_encoder(weights.items(), encoder.published()))
    return encoder


def our_inputs(pages: list[Image.Image], device: str) -> tuple[list[Tensor], list[Tensor]]:
    views = [engine_input(page) for page in pages]
    return (
        [torch.from_numpy(page.global_view).to(device) for page in views],
        [torch.from_numpy(page.tiles).to(device) for page in views],
    )


def stock_sam_sizes(shape: EncoderShape) -> dict[str, int]:
    return {
        "depth": shape.sam_depth,
        "embed_dim": shape.sam_width,
        "num_heads": shape.sam_width // HEAD_SIZE,
        "last_conv_output": shape.flow_width,
    }


def stock_flow_sizes(shape: EncoderShape) -> dict[str, int]:
    return {
        "decoder_layer": shape.flow_depth,
        "hidden_dimension": shape.flow_width,
        "num_attention_heads": shape.flow_width // HEAD_SIZE,
        "intermediate_size": shape.flow_mlp_width,
    }


def stock_encoder(
    shape: EncoderShape, weights: Weights, device: str, dtype: torch.dtype
) -> nn.Module:
    """vLLM's model class without its decoder; call `embed_multimodal(**stock_inputs(...))`."""
    os.environ.update(STOCK_ENVIRONMENT)
    from transformers.initialization import no_init_weights
    from vllm.config import VllmConfig, set_current_vllm_config
    from vllm.model_executor.models import deepseek_ocr2 as stock
    from vllm.transformers_utils.configs.deepseek_vl2 import MlpProjectorConfig, VisionEncoderConfig
    from vllm.utils.torch_utils import set_default_torch_dtype

    model = stock.DeepseekOCR2ForCausalLM.__new__(stock.DeepseekOCR2ForCausalLM)
    nn.Module.__init__(model)
    model.vision_config = VisionEncoderConfig(image_size=GLOBAL_SIDE)
    with (
        set_current_vllm_config(VllmConfig()),
        set_default_torch_dtype(dtype),
        torch.device(device),
        no_init_weights(),
    ):
        model.sam_model = stock.ImageEncoderViT(
            norm_layer=partial(nn.LayerNorm, eps=1e-6),
            use_rel_pos=True,
            global_attn_indexes=(2, 5, 8, 11),
            window_size=14,
            **stock_sam_sizes(shape),
        )
        model.qwen2_model = stock.build_qwen2_decoder_as_encoder(**stock_flow_sizes(shape))
        model.projector = stock.MlpProjector(
            MlpProjectorConfig("linear", input_dim=shape.flow_width, n_embed=EMBEDDING_WIDTH)
        )
        model.view_seperator = nn.Parameter(torch.empty(EMBEDDING_WIDTH))
    model.load_state_dict({name.removeprefix("model."): w for name, w in weights.items()})
    return model.eval()


def stock_inputs(pages: list[Image.Image], device: str, dtype: torch.dtype) -> dict[str, Tensor]:
    """The tensors that vLLM's own processor makes, by its own functions."""
    from vllm.transformers_utils.processors.deepseek_ocr import ImageTransform, dynamic_preprocess

    normalise = ImageTransform()
    overviews, tiles, grids = [], [torch.empty(0, 3, TILE_SIDE, TILE_SIDE)], []
    for page in pages:
        crops, grid = [], (1, 1)
        if max(page.size) > TILE_SIDE:
            crops, grid = dynamic_preprocess(page, image_size=TILE_SIDE)
        overviews.append(normalise(ImageOps.pad(page, (GLOBAL_SIDE,) * 2, color=(127,) * 3)))
        tiles += [normalise(crop)[None] for crop in crops]
        grids.append(grid)
    return {
        "pixel_values": torch.stack(overviews).to(device, dtype),
        "images_crop": torch.cat(tiles).to(device, dtype),
        "images_spatial_crop": torch.tensor(grids),
    }
