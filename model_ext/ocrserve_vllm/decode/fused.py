"""Puts the decode kernels into vLLM's decoder, once they have matched it on the device."""

import dataclasses
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from vllm.config import CUDAGraphMode, VllmConfig
from vllm.forward_context import get_forward_context, set_forward_context
from vllm.logger import init_logger
from vllm.model_executor.layers.attention.attention import get_attention_context
from vllm.platforms import current_platform

from ocrserve_vllm.decode import check, step
from ocrserve_vllm.decode.attention import attend

logger = init_logger("vllm.ocrserve")

SWITCH = "OCRSERVE_DECODE_KERNELS"


class Split(NamedTuple):
    """A batch's leading one-token requests, and FlashAttention's metadata for any others."""

    decodes: int
    others: Any


def split_batch(metadata: Any, decodes: int) -> None:
    """Mark a step's attention metadata; an unmarked step runs on vLLM's kernels alone."""
    others = None
    if decodes < metadata.num_actual_tokens:
        others = dataclasses.replace(
            metadata,
            num_actual_tokens=metadata.num_actual_tokens - decodes,
            query_start_loc=metadata.query_start_loc[decodes:] - decodes,
            seq_lens=metadata.seq_lens[decodes:],
            block_table=metadata.block_table[decodes:],
            scheduler_metadata=None,
        )
    metadata.ocrserve_split = Split(decodes, others)


def _split_of(metadata: Any) -> Split | None:
    return getattr(metadata, "ocrserve_split", None)


def _attention(
    stock: Callable[..., Any],
    layer: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    cache: torch.Tensor,
    metadata: Any,
    output: torch.Tensor,
    **options: Any,
) -> torch.Tensor:
    split = _split_of(metadata)
    if split is None:
        return stock(layer, query, key, value, cache, metadata, output, **options)
    n = split.decodes
    attend(query[:n], cache, metadata.block_table, metadata.seq_lens, layer.impl.scale, output[:n])
    if split.others is not None:
        stock(layer, query[n:], key[n:], value[n:], cache, split.others, output[n:], **options)
    return output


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
        split = _split_of(found[0][0])
        if split is not None and split.decodes == len(positions):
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


def _failure(test: Callable[[Any], None], layers: Any, config: VllmConfig) -> str | None:
    try:
        with torch.no_grad():
            for layer in layers:
                with set_forward_context(None, config, num_tokens=len(check.LENGTHS)):
                    test(layer)
    except Exception as error:  # Whatever went wrong, vLLM's own kernels still work.
        logger.warning("A decode kernel failed its check, so vLLM's runs instead.", exc_info=True)
        return f"{type(error).__name__}: {error}"
    return None


@dataclasses.dataclass(frozen=True)
class Installed:
    attention: bool = False
    small_step: bool = False
    attention_failure: str | None = None
    small_step_failure: str | None = None

    def report(self) -> list[dict[str, str | None]]:
        return [
            {"op": op, "backend": "cuda" if active else "vllm", "fallback_reason": failure}
            for op, active, failure in (
                ("decode_attention", self.attention, self.attention_failure),
                ("decode_step", self.small_step, self.small_step_failure),
            )
        ]


def install(language_model: Any, config: VllmConfig) -> Installed:
    layers = language_model.model.layers
    if obstacle := _unsuited(config, layers):
        logger.info("Decoding on vLLM's own kernels, because of %s.", obstacle)
        return Installed()
    if failure := _failure(check.check_attention, layers[:1], config):
        return Installed(attention_failure=failure, small_step_failure=failure)
    for layer in layers:
        impl = layer.self_attn.attn.impl
        impl.forward = partial(_attention, impl.forward)
    # The first layer is dense and the second has experts.
    if failure := _failure(check.check_layer, layers[:2], config):
        return Installed(attention=True, small_step_failure=failure)
    language_model.forward = partial(_forward, language_model.forward, language_model.model)
    return Installed(attention=True, small_step=True)
