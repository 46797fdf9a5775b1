"""NVIDIA GPUs: Triton kernels. None is specialised on the batch, so none compiles twice."""

import torch

from ocrserve_vllm.ops.base import Forms
from ocrserve_vllm.ops.cuda import attention, mlp, norms

_HOPPER = 9


def forms(device: torch.device, dtype: torch.dtype) -> Forms:
    offered: Forms = {
        "window_attention": {"cuda-triton": attention.sam_attention},
        "global_attention": {"cuda-triton": attention.sam_attention},
        "flow_attention": {"cuda-triton": attention.flow_attention},
        "layer_norm": {"cuda-triton": norms.layer_norm},
        "rms_norm": {"cuda-triton": norms.rms_norm},
        "linear_gelu": {"cuda-triton": mlp.linear_gelu},
        "linear_swiglu": {"cuda-triton": mlp.linear_swiglu},
    }
    # Its tiles are sized for 16-bit values in Hopper's shared memory.
    if dtype.itemsize == 2 and _is_hopper(device):
        for op in ("linear_gelu", "linear_swiglu"):
            offered[op] = {"cuda-triton-matmul": mlp.fused_projection}
    return offered


def _is_hopper(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] == _HOPPER
