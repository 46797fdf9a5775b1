"""Choosing ops: each back end against the reference, and what happens when one is wrong."""

import json
import logging
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from unittest import mock

import pytest
import torch

from benchmarks.encoder_parts import whole_bias_attention
from ocrserve_vllm.encoder import passes
from ocrserve_vllm.ops import Ops, check_ops, compute_dtype, cpu, reference, select_ops, selection
from ocrserve_vllm.ops.samples import Samples, Workload
from ocrserve_vllm.ops.windows import attend_in_chunks
from tests.model_ext.faults import with_outlier
from tests.model_ext.npu_double import CHIPS, TorchNpu
from tests.model_ext.subjects import needs_avx512_bf16

CPU = torch.device("cpu")
TINY = Workload(grids=(16,), sam_width=128, flow_width=256, flow_mlp_width=64)
ALL_OPS = [field.name for field in fields(Ops)]


def select(dtype=torch.float32, **options):
    ops, checks = select_ops(CPU, dtype, TINY, **options)
    return ops, {check.op: check for check in checks}


def offer(monkeypatch, **forms):
    monkeypatch.setattr(cpu, "forms", lambda *_: {"global_attention": forms})


def unbiased(qkv, padding, rows, columns, out):
    return reference.sam_attention(qkv, padding, rows * 0, columns * 0, out)


def unwritten(qkv, padding, rows, columns, out):
    return out


def crashing(*arguments):
    raise RuntimeError("no kernel\nimage")


def test_the_doctors_check_times_every_op():
    checks = check_ops("cpu", torch.float32)
    assert [check.op for check in checks] == ALL_OPS
    assert all(check.milliseconds > 0 and check.reference_milliseconds > 0 for check in checks)
    assert [check.fallback_reason for check in checks] == [None] * len(ALL_OPS)
    assert checks[1].backend.startswith("cpu-") and checks[1].error < 1e-5


@pytest.mark.parametrize(
    ("form", "reason"),
    [(unbiased, "differs"), (unwritten, "differs"), (crashing, "RuntimeError: no kernel image")],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_bad_form_falls_back_and_says_so(monkeypatch, form, reason, dtype):
    offer(monkeypatch, fast=form)
    with mock.patch.object(logging.getLogger("vllm.ocrserve"), "warning") as warning:
        ops, checks = select(dtype)
    assert ops.global_attention is reference.sam_attention
    assert checks["global_attention"].backend == "reference"
    assert reason in checks["global_attention"].fallback_reason
    assert checks["global_attention"].fallback_reason in warning.call_args.args


def test_the_faster_of_two_correct_forms_is_kept(monkeypatch):
    slow, fast = (mock.Mock(side_effect=reference.sam_attention) for _ in range(2))
    offer(monkeypatch, slow=slow, wrong=unbiased, fast=fast)
    times = {slow: 3.0, fast: 2.0, unbiased: 1.0}
    monkeypatch.setattr(selection, "_milliseconds", lambda form, _: times[form])
    ops, checks = select()
    assert ops.global_attention is fast
    assert "wrong differs" in checks["global_attention"].fallback_reason
    assert select(race=False)[0].global_attention is slow


def test_a_back_end_that_does_not_load_leaves_the_reference(npu, monkeypatch):
    npu("A2")
    monkeypatch.setitem(sys.modules, "torch_npu", None)
    ops, checks = select(backend="ascend")
    assert ops == reference.OPS
    assert all("torch_npu" in check.fallback_reason for check in checks.values())


@pytest.mark.parametrize("limit", [3_000, 200_000])
def test_chunked_attention_keeps_to_its_bound(limit):
    (case,) = Samples(TINY, CPU, torch.float32).window_attention()
    attend = mock.Mock(side_effect=torch.nn.functional.scaled_dot_product_attention)
    got = attend_in_chunks(*case, attend=attend, max_bias_elements=limit).clone()
    assert max(call.args[3].numel() for call in attend.call_args_list) <= limit
    torch.testing.assert_close(got, whole_bias_attention(*case))


@needs_avx512_bf16
@pytest.mark.parametrize("op", ["window_attention", "global_attention"])
def test_the_cpus_flash_attention_is_more_exact_than_two_products(op):
    flash = cpu.forms(CPU, torch.bfloat16)[op]["cpu-flash"]
    folded = cpu.forms(CPU, torch.float32)[op]["cpu-folded"]
    (case,) = getattr(Samples(Workload((40,)), CPU, torch.bfloat16), op)()
    wanted = reference.sam_attention(*(tensor.float() for tensor in case))
    assert (flash(*case) - wanted).norm() < 0.6 * (folded(*case) - wanted).norm()


def test_plain_attention_never_holds_the_whole_bias_of_the_largest_pass():
    views = passes.passes_for(torch.device("cuda"))[0].tiles
    with torch.device("meta"):
        qkv, out = torch.empty(views, 48, 48, 3, 12, 64), torch.empty(views, 48, 48, 768)
        padding, table = torch.empty(3, 12, 64), torch.empty(95, 64)
    sizes = []
    with mock.patch.object(
        reference.F, "scaled_dot_product_attention", lambda q, k, v, b: sizes.append(b.numel()) or q
    ):
        reference.sam_attention(qkv, padding, table, table, out)
    assert sum(sizes) == views * 12 * 48**4
    assert max(sizes) * 4 <= 128 * 2**20


def test_fused_ops_can_be_switched_off_without_counting_as_a_fallback(npu, monkeypatch):
    double = npu("A2")
    monkeypatch.setenv("OCRSERVE_FUSED_OPS", "0")
    ops, checks = select(torch.bfloat16, backend="ascend")
    assert ops == reference.OPS and not double.calls
    assert {(c.backend, c.fallback_reason) for c in checks.values()} == {("reference", None)}


@pytest.mark.parametrize(
    ("capability", "triton"), [((7, 0), False), ((7, 5), False), ((8, 0), True)]
)
def test_cards_before_ampere_get_no_triton_attention(monkeypatch, capability, triton):
    from ocrserve_vllm.ops import cuda

    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    offered = cuda.forms(torch.device("cuda"), torch.float16)
    names = {name for op, forms in offered.items() if "attention" in op for name in forms}
    assert names == {"cuda-triton" if triton else "cuda-chunked-sdpa"}


@pytest.mark.parametrize("chip", CHIPS)
def test_each_ascend_chip_gets_an_operator_that_it_has(npu, chip):
    double = npu(chip)
    _, checks = select(torch.float16 if chip == "310P" else torch.bfloat16, backend="ascend")
    assert [check.fallback_reason for check in checks.values()] == [None] * len(ALL_OPS)
    assert all(checks[op].backend.startswith("ascend") for op in ALL_OPS if "attention" in op)
    assert set(double.calls) == {"infer" if chip == "950" else "prompt"}
    raced = checks["global_attention"].milliseconds is not None
    assert raced == (double.largest_bias > 0) == (chip != "310P")


def test_ascend_in_float32_falls_back(npu):
    npu("A2")
    check = select(backend="ascend")[1]["flow_attention"]
    assert check.backend == "reference" and "float32 is not supported" in check.fallback_reason


def test_the_double_has_the_documented_traps():
    """True hides a key, the scale is 1, and a mask alone makes the prompt operator causal."""
    q, k, v = torch.randn(3, 1, 1, 4, 16, generator=torch.Generator().manual_seed(0))
    double, options = TorchNpu("A2", allow_float32=True), {"input_layout": "BNSD"}
    plain = torch.nn.functional.scaled_dot_product_attention
    nothing_hidden = torch.zeros(4, 4, dtype=torch.bool)
    got = double.npu_prompt_flash_attention(q, k, v, atten_mask=nothing_hidden, **options)
    torch.testing.assert_close(got, plain(q, k, v, is_causal=True, scale=1))
    got, _ = double.npu_fused_infer_attention_score(q, k, v, atten_mask=nothing_hidden, **options)
    torch.testing.assert_close(got, plain(q, k, v, scale=1))
    with pytest.raises(TypeError):
        double.npu_prompt_flash_attention(q, k, v, scale=0.25, **options)


def test_the_cuda_kernels_match_under_tritons_interpreter():
    pytest.importorskip("triton")
    command = [sys.executable, "-m", "tests.model_ext.interpret_kernels"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    report = json.loads(printed.splitlines()[-1])
    for dtype, tolerance in (("float32", 1e-5), ("float16", 1e-3)):
        assert {name.split("/")[0] for name in report[dtype]} == set(ALL_OPS)
        assert {name: e for name, e in report[dtype].items() if not e < tolerance} == {}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_the_cuda_kernels_serve_every_grid(dtype):
    checks = check_ops("cuda", dtype)
    assert [(c.backend[:4], c.fallback_reason) for c in checks] == [("cuda", None)] * len(ALL_OPS)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_cuda_attention_survives_an_outlying_key():
    from ocrserve_vllm.ops.cuda.attention import sam_attention

    (case,) = Samples(Workload((48,)), torch.device("cuda"), torch.bfloat16).global_attention()
    wanted = reference.sam_attention(*(tensor.float() for tensor in with_outlier(case)))
    assert (sam_attention(*case) - wanted).norm() < 1e-2 * wanted.norm()


@pytest.mark.parametrize(("native", "wanted"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_cpu_computes_in_bfloat16_only_if_it_has_it(monkeypatch, native, wanted):
    monkeypatch.setattr(selection, "_cpu_has_bfloat16", lambda: native)
    assert compute_dtype(CPU, torch.bfloat16) == wanted
    assert compute_dtype(torch.device("cuda"), torch.bfloat16) == torch.bfloat16


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_fixed_passes_cover_every_batch(device):
    available = passes.passes_for(torch.device(device))
    assert available[0].patches == max(step.patches for step in available)
    for pages in range(1, 17):
        for tiles in range(6 * pages + 1):
            steps = list(passes.plan(pages, tiles, available))
            assert [sum(column) for column in zip(*steps, strict=True)] == [pages, tiles]
