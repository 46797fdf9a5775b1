import subprocess
import sys

import pytest

from ocrserve.engine import releases, tuning
from ocrserve.engine.tuning import GIB, tune

OCR2, GRANITE = "DeepseekOCR2ForCausalLM", "Idefics3ForConditionalGeneration"


@pytest.fixture
def machine(monkeypatch):
    def describe(cpus=2, visible=None, memory=128, card=80, bf16=False):
        monkeypatch.setattr(tuning, "available_cpus", lambda: cpus)
        monkeypatch.setattr(tuning, "_visible_cpus", lambda: visible or cpus)
        monkeypatch.setattr(tuning, "host_memory", lambda: memory * GIB)
        monkeypatch.setattr(tuning, "card_memory", lambda: card * GIB)
        monkeypatch.setattr(tuning, "has_native_bf16", lambda: bf16)

    describe()
    return describe


@pytest.mark.parametrize("device", ["cpu", "cuda", "ascend"])
def test_caches_are_off_and_the_engine_takes_the_whole_window(machine, device):
    tuned = tune(device, OCR2, True)
    assert tuned.engine_args["enable_prefix_caching"] is False
    assert tuned.engine_args["mm_processor_cache_gb"] == 0
    assert tuned.engine_args["max_num_seqs"] == tuned.page_window
    assert tuned.can_ban


@pytest.mark.parametrize(
    ("cpus", "visible", "threads"), [(2, 2, "2"), (12, 96, "12"), (64, 64, None)]
)
def test_cpu_threads_follow_the_quota_and_a_large_host_keeps_vllms_binding(
    machine, cpus, visible, threads
):
    machine(cpus, visible)
    assert tune("cpu", GRANITE, False).environment.get("OMP_NUM_THREADS") == threads


@pytest.mark.parametrize(
    ("architecture", "bf16", "memory", "dtype"),
    [
        (GRANITE, False, 8, "float32"),
        (GRANITE, True, 8, None),
        (OCR2, False, 16, None),
        (OCR2, False, 64, "float32"),
    ],
)
def test_a_cpu_without_bf16_gets_fp32_where_it_fits(machine, architecture, bf16, memory, dtype):
    machine(memory=memory, bf16=bf16)
    assert tune("cpu", architecture, True).engine_args.get("dtype") == dtype


@pytest.mark.parametrize(
    ("card", "memory", "window"), [(80, 128, 512), (24, 128, 64), (80, 16, 192), (8, 128, 16)]
)
def test_the_cuda_window_fits_the_card_and_the_host(machine, card, memory, window):
    machine(card=card, memory=memory)
    tuned = tune("cuda", OCR2, True)
    sizes = tuned.engine_args["compilation_config"]["cudagraph_capture_sizes"]
    assert tuned.page_window == sizes[-1] == window
    assert sizes == sorted(set(sizes))


@pytest.mark.parametrize(("card", "share"), [(80, 0.92), (24, 0.88), (15, 0.92)])
def test_the_line_reader_gets_room_on_a_card_that_has_any(machine, card, share):
    machine(card=card)
    assert tune("cuda", OCR2, True).engine_args["gpu_memory_utilization"] == share


@pytest.mark.parametrize(("architecture", "extension"), [(OCR2, False), (GRANITE, True)])
def test_cuda_never_trades_the_newer_runner_for_the_ban(machine, architecture, extension):
    tuned = tune("cuda", architecture, extension)
    assert not tuned.can_ban
    assert not {"logits_processors", "compilation_config"} & tuned.engine_args.keys()


def test_ascend_gets_its_recommended_settings(machine):
    tuned = tune("ascend", OCR2, True)
    assert tuned.engine_args["additional_config"]["weight_nz_mode"] == 0
    assert tuned.engine_args["gpu_memory_utilization"] == 0.8
    assert tuned.engine_args["additional_config"]["multistream_overlap_shared_expert"]


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_host_memory_is_the_containers(tmp_path, name):
    unlimited = tuning.host_memory(tmp_path)
    (tmp_path / "memory").mkdir()
    (tmp_path / name).write_text("max\n")
    assert tuning.host_memory(tmp_path) == unlimited
    (tmp_path / name).write_text("1048576\n")
    assert tuning.host_memory(tmp_path) == 2**20


@pytest.mark.parametrize(("flags", "native"), [("avx2 f16c", False), ("avx512f amx_bf16", True)])
def test_bf16_is_read_from_the_cpus_flags(tmp_path, flags, native):
    (tmp_path / "cpuinfo").write_text(f"flags\t: {flags}\n")
    assert tuning.has_native_bf16(tmp_path / "cpuinfo") is native


def test_card_memory_is_the_smallest_cards_or_a_cautious_guess(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert tuning.card_memory() == tuning.SMALLEST_LIKELY_CARD_BYTES
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 81559\necho 40960\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert tuning.card_memory() == 40 * GIB


def test_tuning_imports_neither_torch_nor_vllm():
    code = "import sys, ocrserve.engine.tuning; sys.exit(len({'torch', 'vllm'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("visible", "gibibytes"), [("0", 80), ("1", 16), ("0, 2", 40), ("GPU-cc", 40), ("MIG-x", 24)]
)
def test_card_memory_is_that_of_the_visible_cards(tmp_path, monkeypatch, visible, gibibytes):
    cards = ("81920, GPU-aa11", "16384, GPU-bb22", "40960, GPU-cc33")
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo {c}\n" for c in cards))
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert tuning.card_memory() == gibibytes * GIB


def test_graphs_reach_the_users_own_batch_size(machine):
    for size in (8, 1000):
        graphs = tune("cuda", OCR2, True, size).engine_args["compilation_config"]
        assert graphs["cudagraph_capture_sizes"][-1] == size


@pytest.mark.parametrize("device", ["cpu", "cuda", "ascend"])
@pytest.mark.parametrize("release", ["0.23", "0.30", "0.35"])
def test_bursts_run_only_where_they_were_proved(machine, monkeypatch, release, device):
    monkeypatch.setattr(releases, "installed", lambda: release)
    tuned = tune(device, OCR2, True)
    bursts = (release, device) == ("0.30", "cuda")
    assert ("worker_cls" in tuned.engine_args) is bursts
    assert ("logits_processors" in tuned.engine_args) is not bursts
