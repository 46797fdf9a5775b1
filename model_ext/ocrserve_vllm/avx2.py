"""Faster forms of granite-docling's encoder for a CPU that has AVX2 and nothing wider."""

import math

import torch
from torch import Tensor, nn

_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


class SigmoidGelu(nn.Module):
    """GELU's tanh form, as 1 + tanh(u) is 2 sigmoid(2u). Here torch's tanh is twice as slow."""

    def forward(self, x: Tensor) -> Tensor:
        return x.square().mul_(_GELU_CUBIC).add_(_GELU_LINEAR).mul_(x).sigmoid_().mul_(x)


def tune_encoder(encoder: nn.Module, dtype: torch.dtype) -> bool:
    """Before vLLM packs the weights. Returns whether this CPU and `dtype` gain by it."""
    if dtype != torch.float32 or torch.backends.cpu.get_cpu_capability() != "AVX2":
        return False
    for module in list(encoder.modules()):
        # vLLM packs weights for a few rows. With a tile's 1,024, torch is a tenth faster.
        if hasattr(module, "quant_method"):
            module.skip_weight_relayout = True  # type: ignore[assignment]
        if getattr(getattr(module, "activation_fn", None), "approximate", None) == "tanh":
            module.activation_fn = SigmoidGelu()
    return True
