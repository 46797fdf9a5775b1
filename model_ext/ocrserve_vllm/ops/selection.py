"""Check each fast form against the reference on the actual device, and keep the fastest."""

import importlib
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from ocrserve_vllm import uses_fused_ops
from ocrserve_vllm.ops import reference
from ocrserve_vllm.ops.base import Forms, Ops
from ocrserve_vllm.ops.samples import Samples, Workload

# Under vLLM's logger, whose handler and level are the ones that work in an engine process.
logger = logging.getLogger("vllm.ocrserve")

REFERENCE = "reference"
_BACKENDS = {"cpu": "cpu", "cuda": "cuda", "npu": "ascend"}
# Relative to the float32 reference, in norm: a few times the rounding of each format.
_TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 2e-2}
_TIMED_RUNS = 5
_REASON_LENGTH = 200

Cases = Sequence[tuple[Tensor, ...]]


@dataclass(frozen=True)
class OpCheck:
    """The form chosen for an op, and how it did."""

    op: str
    backend: str
    error: float | None = None
    """Relative error against the float32 reference; None where the reference itself runs."""
    milliseconds: float | None = None
    reference_milliseconds: float | None = None
    fallback_reason: str | None = None
    """Why a form that this device should have run was refused."""


def compute_dtype(device: torch.device, dtype: torch.dtype) -> torch.dtype:
    """The encoder's format: `dtype`, unless this CPU would only emulate it, slowly."""
    if device.type != "cpu":
        return dtype
    native = dtype == torch.bfloat16 and _cpu_has_bfloat16()
    return dtype if native else torch.float32


def check_ops(device: str, dtype: torch.dtype) -> list[OpCheck]:
    """The start-up checks for a model of `dtype` on "cpu", "cuda" or "npu", all timed."""
    if device == "npu":
        importlib.import_module("torch_npu")  # teaches torch the device's name
    target = torch.device(device)
    return select_ops(target, compute_dtype(target, dtype), Workload(), time_all=True)[1]


@torch.inference_mode()
def select_ops(
    device: torch.device,
    dtype: torch.dtype,
    workload: Workload,
    *,
    backend: str | None = None,
    race: bool = True,
    time_all: bool = False,
) -> tuple[Ops, list[OpCheck]]:
    """The ops to run on `device`, and a check for each one that `workload` uses.

    Of several correct forms the fastest is kept; without `race` the first is, so that processes
    that must compute alike choose alike. `backend` overrides the device's own.
    """
    offered, unavailable = _load_forms(backend or _BACKENDS.get(device.type), device, dtype)
    samples = Samples(workload, device, dtype)
    chosen, checks = {}, []
    for op in (field.name for field in fields(Ops)):
        cases = list(getattr(samples, op)())
        if not cases:
            continue
        forms, plain = offered.get(op, {}), getattr(reference.OPS, op)
        timed = time_all or (race and len(forms) > 1)
        check = choose(op, plain, forms, cases, race=race, timed=timed)
        if unavailable:
            check = replace(check, fallback_reason=unavailable)
        if time_all:
            baseline = _milliseconds(plain, cases)
            check = replace(
                check, milliseconds=check.milliseconds or baseline, reference_milliseconds=baseline
            )
        if check.fallback_reason:
            logger.warning("%s falls back to %s: %s", op, check.backend, check.fallback_reason)
        chosen[op] = forms.get(check.backend, plain)
        checks.append(check)
    return replace(reference.OPS, **chosen), checks


def describe(error: Exception) -> str:
    """An exception as one short line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:_REASON_LENGTH]


def _load_forms(
    backend: str | None, device: torch.device, dtype: torch.dtype
) -> tuple[Forms, str | None]:
    if backend is None or not uses_fused_ops():
        return {}, None
    try:
        return importlib.import_module(f"ocrserve_vllm.ops.{backend}").forms(device, dtype), None
    except Exception as error:  # a vendor library can fail to load in any way
        return {}, f"the {backend} back end did not load ({describe(error)})"


def choose(
    op: str,
    plain: Callable[..., Any],
    forms: dict[str, Callable[..., Any]],
    cases: Cases,
    *,
    race: bool = False,
    timed: bool = False,
) -> OpCheck:
    """The first of the forms that agree with `plain`, or in a race the fastest."""
    passed, refusals = [], []
    expected: list[Tensor] = []
    for name, form in forms.items():
        try:
            expected = expected or [_in_float32(plain, case) for case in cases]
            error = _worst_error(form, cases, expected)
            if error > _TOLERANCES[cases[0][0].dtype]:
                refusals.append(f"{name} differs from the reference by {error:.1e}")
                continue
            passed.append(OpCheck(op, name, error, _milliseconds(form, cases) if timed else None))
        except Exception as failure:  # whatever a compiler or driver raises, the reference serves
            refusals.append(f"{name} failed ({describe(failure)})")
        if passed and not race:
            break
    best = min(passed, key=lambda check: check.milliseconds or 0, default=OpCheck(op, REFERENCE))
    return replace(best, fallback_reason="; ".join(refusals) or None)


def _in_float32(function: Callable[..., Any], case: tuple[Tensor, ...]) -> Tensor:
    return function(*(tensor.to(torch.float32, copy=True) for tensor in case))


def _worst_error(form: Callable[..., Any], cases: Cases, expected: list[Tensor]) -> float:
    errors = []
    for case, wanted in zip(cases, expected, strict=True):
        got = form(*(tensor.clone() for tensor in case))
        errors.append(((got.float() - wanted).norm() / wanted.norm()).item())
    return max(errors) if all(map(math.isfinite, errors)) else math.inf


def _milliseconds(function: Callable[..., Any], cases: Cases) -> float:
    """The time for all cases once, after a run that warms up whatever a device compiles."""
    device = cases[0][0].device
    synchronize = torch.get_device_module(device).synchronize
    cases = [tuple(tensor.clone() for tensor in case) for case in cases]
    elapsed = 0.0
    for runs in (1,) if device.type == "cpu" else (1, _TIMED_RUNS):
        synchronize(device)
        start = time.perf_counter()
        for case in cases * runs:
            function(*case)
        synchronize(device)
        elapsed = (time.perf_counter() - start) / runs
    return elapsed * 1000


def _cpu_has_bfloat16() -> bool:
    if torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        # On x86 oneDNN also claims bfloat16 for AVX-512 chips that emulate it.
        return torch.cpu._is_avx512_bf16_supported()
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
