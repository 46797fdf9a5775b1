"""NVIDIA GPUs: Triton kernels. None is specialised on the batch, so none compiles twice."""

import torch

from ocrserve_vllm.ops import reference
from ocrserve_vllm.ops.base import Forms
from ocrserve_vllm.ops.cuda import attention, mlp, norms

_AMPERE = 8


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
    generation = torch.cuda.get_device_capability(device)[0] if device.type == "cuda" else None
    # Before Ampere, Triton emits no tensor-core code, and torch's attention does.
    if generation is not None and generation < _AMPERE:
        for op in ("window_attention", "global_attention"):
            offered[op] = {"cuda-chunked-sdpa": reference.sam_attention}
        del offered["flow_attention"]
    if mlp.suits_fusing(device, dtype):
        for op in ("linear_gelu", "linear_swiglu"):
            offered[op] = {"cuda-triton-matmul": mlp.fused_projection}
    return offered
