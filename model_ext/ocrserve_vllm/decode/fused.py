"""Puts the decode kernels into vLLM's decoder, once they have matched it on the device."""

import os
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import torch
from vllm.config import CompilationMode, CUDAGraphMode, VllmConfig
from vllm.forward_context import get_forward_context, set_forward_context
from vllm.logger import init_logger
from vllm.model_executor.layers.attention.attention import get_attention_context
from vllm.platforms import current_platform

from ocrserve_vllm.decode import check, grouped, head, matvec, rotation, sorted_experts, step

logger = init_logger("vllm.ocrserve")

SWITCH = "OCRSERVE_DECODE_KERNELS"
BACKEND = "cuda-triton"

Entry = dict[str, str | None]
"""Of the worker's kernel report."""


def _forward(
    stock: Callable[..., Any],
    decoder: Any,
    input_ids: torch.Tensor | None,
    positions: torch.Tensor,
    intermediate_tensors: Any = None,
    inputs_embeds: torch.Tensor | None = None,
) -> torch.Tensor:
    piecewise = get_forward_context().cudagraph_runtime_mode == CUDAGraphMode.PIECEWISE
    if len(positions) <= step.MAX_TOKENS and not piecewise:
        found = [get_attention_context(x.self_attn.attn.layer_name) for x in decoder.layers]
        if found[0][0] is not None and found[0][0].max_query_len == 1:
            # A graph is captured with ids, and so holds the embedding too.
            if input_ids is None and inputs_embeds is not None:
                stream = inputs_embeds.clone()
            else:
                stream = decoder.embed_input_ids(input_ids)
            pagings = [
                step.Paging(cache, metadata.block_table, metadata.seq_lens, slots)
                for metadata, _, cache, slots in found
            ]
            step.run_layers(decoder.layers, stream, positions, pagings)
            return decoder.norm(stream)
    return stock(input_ids, positions, intermediate_tensors, inputs_embeds)


def _unsuited(config: VllmConfig, layers: Any) -> str | None:
    """What in this engine's settings the kernels were not written for."""
    attention = layers[0].self_attn if config.parallel_config.world_size_across_dp == 1 else None
    if attention is None:
        return "several devices"
    obstacles = {
        f"{SWITCH}=0": os.environ.get(SWITCH) == "0",
        "a device other than CUDA": not current_platform.is_cuda(),
        "quantised weights": config.quant_config is not None,
        "a quantised cache": config.cache_config.cache_dtype != "auto",
        "LoRA": config.lora_config is not None,
        "speculative decoding": config.speculative_config is not None,
        "cache transfer": config.kv_transfer_config is not None,
        "batch invariance": os.environ.get("VLLM_BATCH_INVARIANT", "0") != "0",
        "full graphs of mixed batches": (
            config.compilation_config.cudagraph_mode.mixed_mode() == CUDAGraphMode.FULL
        ),
        "this attention backend": attention.attn.attn_backend.get_name() != "FLASH_ATTN",
        "grouped or windowed attention": (
            attention.num_kv_heads != attention.num_heads
            or config.model_config.rswa_window is not None
            or attention.attn.sliding_window is not None
        ),
    }
    return next((name for name, applies in obstacles.items() if applies), None)


def _left_to_vllm(op: str, reason: str | None = None) -> Entry:
    return {"op": op, "backend": "vllm", "fallback_reason": reason}


def _checked(op: str, config: VllmConfig, compare: Callable[[], object]) -> Entry:
    try:
        with torch.no_grad(), set_forward_context(None, config):
            compare()
    except Exception as error:  # Whatever went wrong, vLLM's own kernels still work.
        logger.warning("%s failed its check, so vLLM's kernels run.", op, exc_info=True)
        return _left_to_vllm(op, f"{type(error).__name__}: {error}")
    return {"op": op, "backend": BACKEND, "fallback_reason": None}


def install(language_model: Any, config: VllmConfig) -> Entry:
    layers = language_model.model.layers
    if obstacle := _unsuited(config, layers):
        logger.info("Decoding on vLLM's own kernels, because of %s.", obstacle)
        return _left_to_vllm("decode_step")
    # The first layer is dense and the second has experts.
    entry = _checked("decode_step", config, lambda: [*map(check.check_layer, layers[:2])])
    if entry["backend"] == BACKEND:
        language_model.forward = partial(_forward, language_model.forward, language_model.model)
    return entry


def _attend(
    stock: Callable[..., Any], attention: Any, positions: torch.Tensor, x: torch.Tensor
) -> Any:
    _, _, cache, slots = get_attention_context(attention.attn.layer_name)
    if slots is None:  # vLLM measures memory before it has a cache.
        return stock(positions, x)
    qkv, rotations = attention.qkv_proj(x)[0], attention.rotary_emb.cos_sin_cache
    query = rotation.rotate_and_store(qkv, rotations, positions, slots, cache)
    return attention.o_proj(attention.attn(query, None, None))[0]


def install_rotation(layers: Any, config: VllmConfig) -> Entry:
    """For the steps that are too large for `install`'s kernels, which must have suited."""
    if config.compilation_config.mode != CompilationMode.NONE:
        return _left_to_vllm("rotate_and_store")
    entry = _checked("rotate_and_store", config, partial(check.check_rotation, layers[0]))
    if entry["backend"] == BACKEND:
        for attention in (layer.self_attn for layer in layers):
            attention.forward = partial(_attend, attention.forward, attention)
    return entry


def _experts(
    stock: Callable[..., Any], kernels: ModuleType, experts: matvec.Experts, x: torch.Tensor
) -> Any:
    return kernels.run_experts(x, experts) if kernels.takes(len(x)) else stock(x)


def install_grouped(layers: Any, config: VllmConfig) -> Entry:
    """For one page's draft. `install`'s kernels must have suited."""
    return _install_experts("few_experts", grouped, layers, config)


def install_sorted(layers: Any, config: VllmConfig) -> Entry:
    """For prompts and large batches. `install`'s kernels must have suited."""
    return _install_experts("many_experts", sorted_experts, layers, config)


def _install_experts(op: str, kernels: ModuleType, layers: Any, config: VllmConfig) -> Entry:
    layers = [layer for layer in layers if kernels.suits(step.experts_of(layer.mlp))]
    # A compiled decoder would keep one side of the choice by size.
    if not layers or config.compilation_config.mode != CompilationMode.NONE:
        return _left_to_vllm(op)
    compare = partial(check.check_experts, layers[0], kernels.run_experts, kernels.CHECKED_TOKENS)
    entry = _checked(op, config, compare)
    if entry["backend"] == BACKEND:
        for mlp in (layer.mlp for layer in layers):
            mlp.forward = partial(_experts, mlp.forward, kernels, step.experts_of(mlp))
    return entry


def _top_tokens(language_model: Any, hidden: torch.Tensor) -> Any:
    if len(hidden) < head.ROWS:  # cuBLAS is faster for less than a tile.
        return language_model.compute_logits(hidden).argmax(-1)
    return head.top_tokens(hidden, language_model.lm_head.weight)


def install_head(model: Any, config: VllmConfig) -> Entry:
    """Gives the model `top_tokens`, for rounds of drafts. `install`'s kernels must have suited."""
    if not head.suits(model.language_model.lm_head.weight):
        return _left_to_vllm("top_tokens")
    entry = _checked("top_tokens", config, partial(check.check_head, model.language_model))
    if entry["backend"] == BACKEND:
        model.top_tokens = partial(_top_tokens, model.language_model)
    return entry
