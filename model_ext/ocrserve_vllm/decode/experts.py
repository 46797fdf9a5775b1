"""Launch settings for vLLM's MoE kernel, and its compilation before the first page."""

import os
from pathlib import Path
from typing import Any

import torch
from vllm.config import VllmConfig
from vllm.forward_context import set_forward_context

TUNED_SETTINGS = Path(__file__).with_name("moe_configs")


def use_tuned_settings() -> None:
    """vLLM keeps its defaults on a card that has no file there."""
    os.environ.setdefault("VLLM_TUNED_CONFIG_FOLDER", str(TUNED_SETTINGS))


@torch.no_grad()
def compile_ahead(layers: Any, config: VllmConfig) -> None:
    """Each variant that Triton compiled while serving would stall every page for a second.

    There is one for each launch setting, and each of those again for an odd number of tokens.
    """
    most = config.scheduler_config.max_num_batched_tokens
    sizes = [min(2**power, most) for power in range(3, most.bit_length() + 1)]
    for layer in layers:
        like = layer.input_layernorm.weight
        for tokens in (size - odd for size in sizes for odd in (0, 1)):
            with set_forward_context(None, config):
                layer.mlp(torch.randn(tokens, len(like), dtype=like.dtype, device=like.device))
