"""What every back end implements. `reference.py` defines the meaning of each op."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

HEAD_SIZE = 64
SCALE = HEAD_SIZE**-0.5
NORM_EPS = 1e-6
WINDOW = 14
SAM_MLP_RATIO = 4
FLOW_KV_HEADS = 2

SamAttention = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]
Forms = dict[str, dict[str, Callable[..., Any]]]
"""What a back end offers: for each op it speeds up, its forms by name, the safest first."""


@dataclass(frozen=True)
class Ops:
    """One implementation of each op. All tensor arguments are contiguous."""

    window_attention: SamAttention
    global_attention: SamAttention
    flow_attention: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
    layer_norm: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
    rms_norm: Callable[[Tensor, Tensor], Tensor]
    linear_gelu: Callable[[Tensor, Tensor, Tensor], Tensor]
    linear_swiglu: Callable[[Tensor, Tensor], Tensor]


def window_size(table: Tensor) -> int:
    """A relative-position table has a row for each offset from -(size - 1) to size - 1."""
    return (len(table) + 1) // 2
