"""The CPU's ops: the same arithmetic in pieces that stay in the cache."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from ocrserve_vllm.ops.base import Forms
from ocrserve_vllm.ops.windows import attend_in_chunks

# 4 MiB in float32, where the whole bias of six tiles is 1.4 GiB.
_MAX_BIAS_ELEMENTS = 2**20


def forms(device: torch.device, dtype: torch.dtype) -> Forms:
    attention = partial(
        attend_in_chunks,
        attend=F.scaled_dot_product_attention,
        max_bias_elements=_MAX_BIAS_ELEMENTS,
    )
    return {
        "window_attention": {"cpu-chunked": attention},
        "global_attention": {"cpu-chunked": attention},
        "linear_gelu": {"cpu-in-place": _linear_gelu},
        "linear_swiglu": {"cpu-in-place": _linear_swiglu},
    }


def _linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.ops.aten.gelu_(F.linear(x, weight, bias))


def _linear_swiglu(x: Tensor, weight: Tensor) -> Tensor:
    gate, up = weight.chunk(2)
    return F.silu(F.linear(x, gate), inplace=True).mul_(F.linear(x, up))
