"""The encoder's mask, patch convolution and attention, one by one, and its arithmetic."""

from functools import partial

import torch
from torch.nn import functional as F

from benchmarks.encoder_meter import Meter
from ocrserve_vllm.encoder.page import PageEncoder
from ocrserve_vllm.encoder.passes import GLOBAL_GRID, Pass
from ocrserve_vllm.encoder.sam import COLOURS, PATCH, PATCH_VALUES, write_patches
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.ops import reference, windows
from ocrserve_vllm.ops.base import FLOW_KV_HEADS, HEAD_SIZE, SAM_MLP_RATIO, WINDOW, window_size
from ocrserve_vllm.preprocess import GLOBAL_TOKENS

_PATCHES_PER_TOKEN = GLOBAL_GRID**2 // GLOBAL_TOKENS


def compare_parts(meter: Meter, encoder: PageEncoder, tiles: int) -> dict[str, dict[str, float]]:
    """Each part for all the views of one page; for attention, one layer."""
    groups = Pass(1, tiles).groups
    parts = {
        "mask, against a loop": _mask,
        "patch convolution, against conv2d": _patch_convolution,
        "window attention, against SDPA": partial(_sam_attention, is_global=False),
        "global attention, against SDPA": partial(_sam_attention, is_global=True),
        "flow attention, against SDPA": _flow_attention,
    }
    result = {}
    for name, make_calls in parts.items():
        times = [list(map(meter.milliseconds, make_calls(encoder, *group))) for group in groups]
        baseline, ours = map(sum, zip(*times, strict=True))
        result[name] = {"baseline_ms": baseline, "ours_ms": ours}
    return result


def page_flop(shape: EncoderShape, tiles: int) -> float:
    """The transformer layers' products, without padding or masked scores; all but 1% of a page."""
    sam, flow = shape.sam_width, shape.flow_width
    global_layers = shape.sam_depth // 3
    flow_weights = 2 * flow * (flow + FLOW_KV_HEADS * HEAD_SIZE) + 3 * flow * shape.flow_mlp_width
    products = 0.0
    for views, grid in Pass(1, tiles).groups:
        patches, tokens = grid * grid, _flow_length(grid)
        keys = global_layers * patches + (shape.sam_depth - global_layers) * WINDOW**2
        per_patch = shape.sam_depth * (4 + 2 * SAM_MLP_RATIO) * sam**2 + 2 * keys * sam
        # The mask leaves 5/8 of the scores, and the last layer finishes only half of the rows.
        per_token = (shape.flow_depth - 0.5) * (flow_weights + 2 * tokens * 5 / 8 * flow)
        products += views * (patches * per_patch + tokens * per_token)
    return 2 * products


def _flow_length(grid: int) -> int:
    return 2 * grid * grid // _PATCHES_PER_TOKEN


def _random(encoder: PageEncoder, *shape: int) -> torch.Tensor:
    return encoder.separator.new_empty(shape).normal_()


def _mask(encoder: PageEncoder, views: int, grid: int):
    """Ours is timed as if built anew; it is built once, and the CUDA kernel needs none."""
    length, like = _flow_length(grid), encoder.separator

    def row_by_row() -> torch.Tensor:
        masks = like.new_full((views, length, length), -torch.inf)
        for mask in masks:
            mask[:, : length // 2] = 0
            for row in range(length // 2, length):
                mask[row, : row + 1] = 0
        return masks

    return row_by_row, partial(reference.flow_mask.__wrapped__, length, like.device)


def _patch_convolution(encoder: PageEncoder, views: int, grid: int):
    pixels = _random(encoder, views, COLOURS, grid * PATCH, grid * PATCH)
    raw = pixels.permute(0, 2, 3, 1).abs().to(torch.uint8).contiguous()
    weight, bias = encoder.sam.patch_embed.proj.parameters()

    def as_matmul() -> torch.Tensor:
        patches = pixels.new_empty(views * grid * grid, PATCH_VALUES)
        write_patches(raw, patches)
        return encoder.sam.patch_embed.proj(patches)

    return partial(F.conv2d, pixels, weight, bias, stride=PATCH), as_matmul


def whole_bias_attention(qkv, padding, row_table, column_table, out) -> torch.Tensor:
    """SAM attention as its authors wrote it: one call, with the whole bias."""
    window = window_size(row_table)
    query, key, value = windows.partition(qkv, padding, window)
    bias = windows.full_bias(*windows.bias_terms(query, row_table, column_table))
    return windows.merge(F.scaled_dot_product_attention(query, key, value, bias), window, out)


def _sam_attention(encoder: PageEncoder, views: int, grid: int, is_global: bool):
    width, window = encoder.shape.sam_width, grid if is_global else WINDOW
    arguments = (
        _random(encoder, views, grid, grid, 3, width // HEAD_SIZE, HEAD_SIZE),
        _random(encoder, 3, width // HEAD_SIZE, HEAD_SIZE),
        *(_random(encoder, 2, 2 * window - 1, HEAD_SIZE) / HEAD_SIZE**0.5),
        _random(encoder, views, grid, grid, width),
    )
    ours = encoder.ops.global_attention if is_global else encoder.ops.window_attention
    return partial(whole_bias_attention, *arguments), partial(ours, *arguments)


def _flow_attention(encoder: PageEncoder, views: int, grid: int):
    length, heads = _flow_length(grid), encoder.shape.flow_width // HEAD_SIZE
    angles = _random(encoder, length, HEAD_SIZE // 2).float()
    qkv = _random(encoder, views, length, heads + 2 * FLOW_KV_HEADS, HEAD_SIZE)
    arguments = (qkv, angles.cos(), angles.sin(), _random(encoder, views, length, heads, HEAD_SIZE))
    ours = encoder.ops.flow_attention
    return partial(reference.flow_attention, *arguments), partial(ours, *arguments)
