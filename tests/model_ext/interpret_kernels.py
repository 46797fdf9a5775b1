"""Prints each CUDA kernel's error under Triton's interpreter, as JSON.

A process of its own, since the interpreter must be switched on before Triton is imported.
"""

import json
import os

os.environ["TRITON_INTERPRET"] = "1"

import torch

from ocrserve_vllm.ops import cuda, reference
from ocrserve_vllm.ops.cuda import mlp
from ocrserve_vllm.ops.cuda.attention import sam_attention
from ocrserve_vllm.ops.samples import Samples, Workload
from tests.model_ext.faults import with_outlier

CPU = torch.device("cpu")


def error(op, form, case):
    wanted = getattr(reference.OPS, op)(*(tensor.to(torch.float32, copy=True) for tensor in case))
    got = form(*(tensor.clone() for tensor in case))
    return ((got.float() - wanted).norm() / wanted.norm()).item()


def errors(dtype, workload):
    samples = Samples(workload, CPU, dtype)
    forms = cuda.forms(CPU, dtype)
    forms["linear_gelu"]["fused"] = forms["linear_swiglu"]["fused"] = mlp.fused_projection
    for op in forms:
        (case,) = getattr(samples, op)()
        for name, form in forms[op].items():
            yield f"{op}/{name}", error(op, form, case)
    (case,) = Samples(Workload((16,)), CPU, dtype).global_attention()
    yield "global_attention/outlier", error("global_attention", sam_attention, with_outlier(case))


if __name__ == "__main__":
    # The interpreter is wrong in bfloat16, and too slow for the real grids. Both of these end in
    # a short window, and 8 does not divide the first.
    report = {
        "float32": dict(errors(torch.float32, Workload((20,), 192, 256, 256))),
        "float16": dict(errors(torch.float16, Workload((16,), 192, 384, 128))),
    }
    print(json.dumps(report))
