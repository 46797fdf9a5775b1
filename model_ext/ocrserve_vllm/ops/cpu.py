"""The CPU's ops: the same arithmetic in pieces that stay in the cache."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from ocrserve_vllm.ops import cpu_flash, windows
from ocrserve_vllm.ops.base import SCALE, Forms, window_size

# 4 MiB in float32, where the whole bias of six tiles is 1.4 GiB.
_MAX_SCORES = 2**20
_VECTOR_ALIGNMENT = 32


def forms(device: torch.device, dtype: torch.dtype) -> Forms:
    chunked = partial(
        windows.attend_in_chunks,
        attend=F.scaled_dot_product_attention,
        max_bias_elements=_MAX_SCORES,
    )
    has_flash = cpu_flash.is_available(dtype)
    folded = {"cpu-flash": _flash_attention} if has_flash else {"cpu-folded": _folded_attention}
    return {
        "window_attention": {"cpu-chunked": chunked, **folded},
        "global_attention": {"cpu-chunked": chunked, **folded},
        "linear_gelu": {"cpu-in-place": _linear_gelu},
        "linear_swiglu": {"cpu-in-place": _linear_swiglu},
    }


def _folded_attention(
    qkv: Tensor, padding: Tensor, row_table: Tensor, column_table: Tensor, out: Tensor
) -> Tensor:
    """Two plain matrix products, which in bfloat16 can outrun torch's fused attention."""
    window = window_size(row_table)
    by_head = windows.partition(qkv, padding, window)
    query, key, value = (part.flatten(0, 1) for part in by_head)
    attended = torch.empty_like(query)
    for heads, parts in windows.chunks(len(query), window * window, _MAX_SCORES):
        wide_query, wide_key = windows.fold_bias(
            query[heads], key[heads], row_table, column_table, _VECTOR_ALIGNMENT
        )
        wide_query *= SCALE
        keys_by_column = wide_key.mT.contiguous()
        for part in parts:
            attended[heads, part] = (wide_query[:, part] @ keys_by_column).softmax(-1) @ value[
                heads
            ]
    return windows.merge(attended.view_as(by_head[0]), window, out)


def _flash_attention(
    qkv: Tensor, padding: Tensor, row_table: Tensor, column_table: Tensor, out: Tensor
) -> Tensor:
    """Folded too, and no slower. Its scores are never rounded, which halves the error."""
    window = window_size(row_table)
    query, key, value = windows.partition(qkv, padding, window)
    wide = windows.fold_bias(query, key, row_table, column_table, _VECTOR_ALIGNMENT)
    # Heads join the batch: the kernel wants them inside the tokens, which would take a copy.
    wide_query, wide_key, flat = (part.flatten(0, 1).unsqueeze(2) for part in (*wide, value))
    attended = cpu_flash.attend(wide_query, wide_key, flat, SCALE)
    return windows.merge(attended.view_as(value), window, out)


def _linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.ops.aten.gelu_(F.linear(x, weight, bias))


def _linear_swiglu(x: Tensor, weight: Tensor) -> Tensor:
    gate, up = weight.chunk(2)
    return F.silu(F.linear(x, gate), inplace=True).mul_(F.linear(x, up))
