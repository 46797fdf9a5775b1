"""Faster forms of granite-docling's encoder on x86: float32 with AVX2, and native bfloat16."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from vllm.model_executor.layers.linear import UnquantizedLinearMethod

from ocrserve_vllm import uses_fused_ops
from ocrserve_vllm.ops import cpu_flash
from ocrserve_vllm.ops.selection import REFERENCE, OpCheck, choose

_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


def _gelu(x: Tensor) -> Tensor:
    return F.gelu(x, approximate="tanh")


def _plain_linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return _gelu(F.linear(x, weight, bias))


def _linear_gelu(x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "gelu", [], "tanh")


class SigmoidGelu(nn.Module):
    """GELU's tanh form, as 1 + tanh(u) is 2 sigmoid(2u). With AVX2, tanh is twice as slow."""

    def forward(self, x: Tensor) -> Tensor:
        return x.square().mul_(_GELU_CUBIC).add_(_GELU_LINEAR).mul_(x).sigmoid_().mul_(x)


class LinearGelu(UnquantizedLinearMethod):  # type: ignore[misc]
    """oneDNN applies GELU as it writes the product, which saves a pass over it."""

    def process_weights_after_loading(self, layer: nn.Module) -> None:
        """vLLM would pack the weight for its own product, and drop it."""

    def apply(self, layer: Any, x: Tensor, bias: Tensor | None = None) -> Any:
        return _linear_gelu(x, layer.weight, bias)


class FlashAttention(nn.Module):
    """In place of vLLM's encoder attention. Each tensor is (tiles, tokens, heads * size)."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self._heads = heads

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (part.unflatten(2, (self._heads, -1)) for part in (query, key, value))
        return cpu_flash.attend(query, key, value, query.shape[-1] ** -0.5).flatten(2)

    def reference(self, *parts: Tensor) -> Tensor:
        query, key, value = (p.unflatten(2, (self._heads, -1)).transpose(1, 2) for p in parts)
        return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


def tune_encoder(encoder: Any, dtype: torch.dtype) -> list[OpCheck]:
    """Before vLLM packs the weights. Returns what this CPU and `dtype` gained."""
    if not uses_fused_ops():
        return []
    if cpu_flash.is_available(dtype):
        return [_use_flash_attention(encoder, dtype), *_fuse_gelu(encoder, dtype)]
    if dtype == torch.float32 and torch.backends.cpu.get_cpu_capability() == "AVX2":
        return [_tune_for_avx2(encoder)]
    return []


def _use_flash_attention(encoder: Any, dtype: torch.dtype) -> OpCheck:
    attentions = [layer.self_attn for layer in encoder.encoder.layers]
    heads, size = attentions[0].num_heads_per_partition, attentions[0].head_dim
    sample, flash = _tile(encoder, 3 * heads * size, dtype), FlashAttention(heads)
    check = choose("tile_attention", flash.reference, {"cpu-flash": flash}, [sample.chunk(3, -1)])
    if check.backend != REFERENCE:
        for attention in attentions:
            attention.attn = flash
    return check


def _fuse_gelu(encoder: Any, dtype: torch.dtype) -> list[OpCheck]:
    mlps = [
        m for m in _with_tanh_gelu(encoder) if type(m.fc1.quant_method) is UnquantizedLinearMethod
    ]
    if not mlps:
        return []
    outputs, inputs = mlps[0].fc1.weight.shape
    weight = _random(outputs, inputs, dtype=dtype) / math.sqrt(inputs)
    case = _tile(encoder, inputs, dtype), weight, _random(outputs, dtype=dtype)
    check = choose("tile_linear_gelu", _plain_linear_gelu, {"cpu-onednn": _linear_gelu}, [case])
    if check.backend != REFERENCE:
        for mlp in mlps:
            mlp.fc1.quant_method, mlp.activation_fn = LinearGelu(), nn.Identity()
    return [check]


def _tune_for_avx2(encoder: Any) -> OpCheck:
    sample = _tile(encoder, encoder.config.intermediate_size, torch.float32)
    check = choose("tile_encoder", _gelu, {"cpu-avx2": SigmoidGelu()}, [(sample,)])
    if check.backend == REFERENCE:
        return check
    for module in encoder.modules():
        # vLLM packs weights for a few rows. With a tile's 1,024, torch is a tenth faster.
        if hasattr(module, "quant_method"):
            module.skip_weight_relayout = True
    for mlp in _with_tanh_gelu(encoder):
        mlp.activation_fn = SigmoidGelu()
    return check


def _tile(encoder: Any, channels: int, dtype: torch.dtype) -> Tensor:
    return _random(1, encoder.embeddings.num_patches, channels, dtype=dtype)


def _random(*shape: int, dtype: torch.dtype) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=dtype)


def _with_tanh_gelu(encoder: Any) -> list[Any]:
    mlps = (layer.mlp for layer in encoder.encoder.layers)
    return [mlp for mlp in mlps if getattr(mlp.activation_fn, "approximate", None) == "tanh"]
