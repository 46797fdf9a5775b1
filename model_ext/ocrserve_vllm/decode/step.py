"""The decoder's step for a handful of pages, on the weights of vLLM's own DeepSeek modules."""

from typing import Any, NamedTuple

import torch

from ocrserve_vllm.decode import matvec
from ocrserve_vllm.decode.attention import attend

# Beyond this, tokens share enough experts for vLLM's grouped products to win.
MAX_TOKENS = 4


class Paging(NamedTuple):
    """Where each request's keys and values are in a layer's cache."""

    cache: torch.Tensor
    pages: torch.Tensor
    lengths: torch.Tensor
    slots: torch.Tensor
    """Where the new token's go; -1 for a padding row."""


def norm_of(module: Any) -> matvec.Norm:
    return matvec.Norm(module.weight, module.variance_epsilon)


def experts_of(mlp: Any) -> matvec.Experts:
    if not hasattr(mlp, "experts"):
        return matvec.Experts(mlp.gate_up_proj.weight, mlp.down_proj.weight)
    routed = mlp.experts.routed_experts
    return experts_of(mlp.shared_experts)._replace(
        router=mlp.gate.weight,
        routed_in=routed.w13_weight,
        routed_out=routed.w2_weight,
        top_k=mlp.experts.moe_config.experts_per_token,
    )


def add_attention(
    layer: Any, stream: torch.Tensor, positions: torch.Tensor, paging: Paging, out: torch.Tensor
) -> None:
    """Add the layer's attention over the normed `stream` to `out`, and extend the cache."""
    attention = layer.self_attn
    query = matvec.project_qkv(
        stream,
        norm_of(layer.input_layernorm),
        attention.qkv_proj.weight,
        attention.rotary_emb.cos_sin_cache,
        positions,
        paging.slots,
        paging.cache,
    )
    mixed = attend(query, paging.cache, paging.pages, paging.lengths, attention.scaling)
    matvec.add_projection(mixed, attention.o_proj.weight, out)


def add_mlp(layer: Any, stream: torch.Tensor, out: torch.Tensor) -> None:
    matvec.add_experts(stream, norm_of(layer.post_attention_layernorm), experts_of(layer.mlp), out)


def run_layers(
    layers: Any, stream: torch.Tensor, positions: torch.Tensor, pagings: list[Paging]
) -> None:
    """Carry the residual `stream`, one token per request, through every layer in place."""
    for layer, paging in zip(layers, pagings, strict=True):
        add_attention(layer, stream, positions, paging, stream)
        add_mlp(layer, stream, stream)
