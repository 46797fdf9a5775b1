"""Float32 arithmetic on 16-bit weights, for CPUs that would only emulate the narrow format."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


def compute_in(dtype: torch.dtype, model: nn.Module, layers: Iterable[nn.Module]) -> None:
    """Make `model` compute in `dtype` without doubling the memory of its weights.

    The matrices of `layers`, which are nearly all of them, are widened only while their layer runs.
    """
    if all(weight.dtype == dtype for weight in model.parameters()):
        return
    narrow = {id(weight) for layer in layers for weight in _widen_while_running(layer, dtype)}
    for weight in model.parameters():
        if id(weight) not in narrow:
            weight.data = weight.data.to(dtype)


def _widen_while_running(layer: nn.Module, dtype: torch.dtype) -> list[Tensor]:
    # Position tables are read outside their layer's forward, when they are resized.
    stored = [
        (weight, weight.data)
        for name, weight in layer.named_parameters()
        if weight.ndim > 1 and "rel_pos" not in name
    ]

    def widen(*_: object) -> None:
        for weight, data in stored:
            weight.data = data.to(dtype)

    def restore(*_: object) -> None:
        for weight, data in stored:
            weight.data = data

    layer.register_forward_pre_hook(widen)
    layer.register_forward_hook(restore, always_call=True)
    return [weight for weight, _ in stored]
