"""Ascend NPUs: both encoders' attention on torch-npu's fused operators.

Written from torch-npu's documentation and tested against a double of it; never run on an NPU.
"""

from dataclasses import dataclass
from functools import cache, partial

import torch
import torch_npu
from torch import Tensor
from torch.nn import functional as F

from ocrserve_vllm.ops import reference, windows
from ocrserve_vllm.ops.base import FLOW_KV_HEADS, HEAD_SIZE, NORM_EPS, SCALE, Forms, window_size

# The prompt operator's `next_tokens` defaults to 0, which would make the image half causal.
_NO_LIMIT = 2**31 - 1
_MASK_AND_BAND, _MASK_ONLY = 0, 1  # values of `sparse_mode`
_HEAD_ALIGNMENT = 16
# 128 MiB in bf16, where the whole bias of six tiles is 729 MiB.
_MAX_BIAS_ELEMENTS = 2**26


@dataclass(frozen=True)
class _Chip:
    """What a chip's fused attention can do."""

    has_prompt_operator: bool = True
    inference_card: bool = False
    """310P: no bias, no grouped heads, one sparse mode."""
    max_batch: int = 65_536


def _chip(device: torch.device) -> _Chip:
    name = torch_npu.npu.get_device_name(device.index)
    if "310P" in name:
        return _Chip(inference_card=True, max_batch=128)
    # A2 calls itself Ascend910B*, A3 Ascend910_93*. Later chips have only the newer operator.
    return _Chip(has_prompt_operator=name.startswith(("Ascend910B", "Ascend910_93")))


def forms(device: torch.device, dtype: torch.dtype) -> Forms:
    chip = _chip(device)
    sam = {"ascend-folded-bias": partial(_folded_attention, chip)}
    offered: Forms = {
        "flow_attention": {"ascend": partial(_flow_attention, chip)},
        "rms_norm": {"ascend": _rms_norm},
    }
    if not chip.inference_card:
        sam["ascend-chunked-bias"] = partial(
            windows.attend_in_chunks,
            attend=partial(_attend, chip),
            max_bias_elements=_MAX_BIAS_ELEMENTS,
        )
        offered["linear_swiglu"] = {"ascend": _linear_swiglu}
    return offered | {"window_attention": dict(sam), "global_attention": dict(sam)}


def _attend(
    chip: _Chip,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None = None,
    hidden: Tensor | None = None,
) -> Tensor:
    """The chip's fused attention on (batch, heads, tokens, size). `hidden` is True where masked."""
    heads, key_heads = query.shape[1], key.shape[1]
    inputs = (query.contiguous(), key.contiguous(), value.contiguous())
    options = {
        "pse_shift": None if bias is None else bias.contiguous(),
        "atten_mask": hidden,
        "input_layout": "BNSD",
        "num_heads": heads,
        "num_key_value_heads": 0 if key_heads == heads else key_heads,
        "pre_tokens": _NO_LIMIT,
        "next_tokens": _NO_LIMIT,
        "sparse_mode": _MASK_AND_BAND if hidden is None or chip.inference_card else _MASK_ONLY,
    }
    if chip.has_prompt_operator:
        return torch_npu.npu_prompt_flash_attention(*inputs, scale_value=SCALE, **options)
    return torch_npu.npu_fused_infer_attention_score(*inputs, scale=SCALE, **options)[0]


def _folded_attention(
    chip: _Chip, qkv: Tensor, padding: Tensor, row_table: Tensor, column_table: Tensor, out: Tensor
) -> Tensor:
    """No bias tensor at all: it is folded into the query and the key."""
    window = window_size(row_table)
    attended = []
    batches = (part.split(chip.max_batch) for part in windows.partition(qkv, padding, window))
    for query, key, value in zip(*batches, strict=True):
        query, key = windows.fold_bias(query, key, row_table, column_table, _HEAD_ALIGNMENT)
        wide = _attend(chip, query, key, F.pad(value, (0, key.shape[-1] - HEAD_SIZE)))
        attended.append(wide[..., :HEAD_SIZE])
    return windows.merge(torch.cat(attended), window, out)


def _flow_attention(chip: _Chip, qkv: Tensor, cos: Tensor, sin: Tensor, out: Tensor) -> Tensor:
    query, key, value = (part.transpose(1, 2) for part in reference.rotate_and_split(qkv, cos, sin))
    if chip.inference_card:
        group = query.shape[1] // FLOW_KV_HEADS
        key, value = key.repeat_interleave(group, dim=1), value.repeat_interleave(group, dim=1)
    attended = _attend(chip, query, key, value, hidden=_hidden_keys(qkv.shape[1], qkv.device))
    return out.copy_(attended.transpose(1, 2))


@cache
def _hidden_keys(length: int, device: torch.device) -> Tensor:
    return ~reference.flow_mask(length, device)


def _rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return torch_npu.npu_rms_norm(x, weight, epsilon=NORM_EPS)[0]


def _linear_swiglu(x: Tensor, weight: Tensor) -> Tensor:
    return torch_npu.npu_swiglu(F.linear(x, weight))
