"""Each op in plain torch: its definition, and the fallback on every device."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from ocrserve_vllm.ops import windows
from ocrserve_vllm.ops.base import FLOW_KV_HEADS, NORM_EPS, Ops

# 128 MiB in float32, and an unfused attention holds a few such tensors. Whole, the bias of a pass
# of four pages has 1.5 billion elements.
MAX_BIAS_ELEMENTS = 2**25


def sam_attention(
    qkv: Tensor, padding: Tensor, row_table: Tensor, column_table: Tensor, out: Tensor
) -> Tensor:
    """Attention within square windows, biased by each key's row and column offset.

    qkv: (views, grid, grid, 3, heads, 64).
    padding: (3, heads, 64), the qkv of positions past the grid's edge, which are not masked.
    tables: (2 * window - 1, 64). Global attention is one window as large as the grid.
    out: (views, grid, grid, heads * 64), filled and returned.
    """
    return windows.attend_in_chunks(
        qkv,
        padding,
        row_table,
        column_table,
        out,
        attend=F.scaled_dot_product_attention,
        max_bias_elements=MAX_BIAS_ELEMENTS,
    )


def flow_attention(qkv: Tensor, cos: Tensor, sin: Tensor, out: Tensor) -> Tensor:
    """Rotary positions, then grouped-head attention under `flow_mask`.

    qkv: (views, length, heads + 2 + 2, 64); a back end may overwrite it.
    cos, sin: (length, 32), in float32.
    out: (views, length, heads, 64), filled and returned.
    """
    query, key, value = (part.transpose(1, 2) for part in rotate_and_split(qkv, cos, sin))
    group = query.shape[1] // FLOW_KV_HEADS
    attended = F.scaled_dot_product_attention(
        query,
        key.repeat_interleave(group, dim=1),
        value.repeat_interleave(group, dim=1),
        flow_mask(qkv.shape[1], qkv.device),
    )
    return out.copy_(attended.transpose(1, 2))


@cache
def flow_mask(length: int, device: torch.device) -> Tensor:
    """True where a row may look: at the image half, and at earlier rows."""
    positions = torch.arange(length, device=device)
    return (positions < length // 2) | (positions <= positions[:, None])


def rotate_and_split(qkv: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Rotated query, rotated key and value, each (views, length, its heads, 64)."""
    first, second = qkv[:, :, :-FLOW_KV_HEADS].chunk(2, dim=-1)
    cos, sin = cos[:, None], sin[:, None]
    rotated = torch.cat((first * cos - second * sin, second * cos + first * sin), -1).to(qkv.dtype)
    return (
        rotated[:, :, :-FLOW_KV_HEADS],
        rotated[:, :, -FLOW_KV_HEADS:],
        qkv[:, :, -FLOW_KV_HEADS:],
    )


def layer_norm(x: Tensor, offset: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Each row of `x`, plus `offset`, normalised."""
    return F.layer_norm(x + offset, weight.shape, weight, bias, NORM_EPS)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    normed = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + NORM_EPS)
    return normed.to(x.dtype) * weight


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(F.linear(x, weight, bias))


def linear_swiglu(x: Tensor, weight: Tensor) -> Tensor:
    """`weight` is the gate projection stacked on the up projection."""
    gate, up = F.linear(x, weight).chunk(2, dim=-1)
    return F.silu(gate) * up


OPS = Ops(
    window_attention=sam_attention,
    global_attention=sam_attention,
    flow_attention=flow_attention,
    layer_norm=layer_norm,
    rms_norm=rms_norm,
    linear_gelu=linear_gelu,
    linear_swiglu=linear_swiglu,
)
