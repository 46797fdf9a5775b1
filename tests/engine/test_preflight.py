"""Mistakes that must be told in one sentence, before the long start."""

import json

import pytest

from ocrserve.cli import main
from ocrserve.cli.flags import vllm_arguments
from ocrserve.dialects import DIALECTS
from ocrserve.engine import preflight, releases
from ocrserve.errors import StartupError
from ocrserve.host import available_cpus
from ocrserve.settings import Settings
from tests.support.servers import PATIENCE, REAL_COMMAND, ServerProcess

OCR2 = {"architectures": [preflight.OCR2], "language_config": {"num_attention_heads": 10}}


def plan(folder, config, **settings):
    (folder / "config.json").write_text(json.dumps(config))
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).write_text("{}")
    settings = Settings(model=str(folder), engine_args={"load_format": "dummy"}, **settings)
    return preflight.plan(settings, tuple(DIALECTS))


def test_architecture_comes_from_the_config_not_the_name(tmp_path):
    assert plan(tmp_path, OCR2).extension
    assert not plan(tmp_path, OCR2, extension=False).extension
    vl2 = plan(tmp_path, {"model_type": "deepseek_vl_v2"})
    assert (vl2.architecture, vl2.extension) == ("DeepseekVLV2ForCausalLM", False)


def test_unknown_architecture(tmp_path):
    with pytest.raises(StartupError, match=f"LlamaForCausalLM.*choose.*{preflight.OCR2}"):
        plan(tmp_path, {"architectures": ["LlamaForCausalLM"]})


def test_tensor_parallel_size_must_divide_the_heads(tmp_path):
    with pytest.raises(StartupError, match="use one of 1, 2, 5, 10"):
        plan(tmp_path, OCR2, tensor_parallel_size=4)


def test_card_without_bf16():
    assert preflight.choose_dtype("auto", ["bfloat16", "float16"]) == "auto"
    assert preflight.choose_dtype("auto", ["float16", "float32"]) == "float16"
    with pytest.raises(StartupError, match="--dtype float16"):
        preflight.choose_dtype("bfloat16", ["float16", "float32"])


def test_missing_folder_ends_the_process_with_one_sentence(tmp_path):
    with ServerProcess(tmp_path, REAL_COMMAND, model=tmp_path / "absent") as server:
        assert server.process.wait(PATIENCE) == 1
    assert str(tmp_path / "absent") in server.log.splitlines()[-1]
    assert "Traceback" not in server.log


def test_bad_setting_is_named_without_its_value(capsys, monkeypatch):
    monkeypatch.setenv("OCRSERVE_MAX_PAGES", "hunter2")
    assert main(["serve"]) == 1
    message = capsys.readouterr().err
    assert "OCRSERVE_MAX_PAGES" in message and "hunter2" not in message


def test_other_flags_become_engine_arguments():
    words = [
        "--max-num-seqs",
        "8",
        "--enforce-eager",
        "--no-async-scheduling",
        "--dtype=half",
        "--a.b",
        "[1]",
    ]
    assert vllm_arguments(words) == {
        "max_num_seqs": 8,
        "enforce_eager": True,
        "async_scheduling": False,
        "dtype": "half",
        "a": {"b": [1]},
    }


@pytest.mark.parametrize(("limit", "limited"), [("100000 100000", True), ("max 100000", False)])
def test_cpus_respect_the_cgroup(tmp_path, limit, limited):
    unlimited = available_cpus(tmp_path)
    (tmp_path / "cpu.max").write_text(limit)
    assert available_cpus(tmp_path) == (1 if limited else unlimited)


@pytest.fixture
def ascend(monkeypatch, tmp_path):
    """A host with vllm-ascend, whose `npu-smi` shows this chip."""

    def install(chip="910B3"):
        monkeypatch.setattr(preflight, "detect_device", lambda: "ascend")
        (tmp_path / "npu-smi").write_text(f"#!/bin/sh\necho '| 0     {chip}    | OK    | 93.6 |'\n")
        (tmp_path / "npu-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


@pytest.mark.parametrize("release", ["0.22", "0.31", "1.0"])
def test_another_vllm_is_told_an_image_that_works(tmp_path, ascend, monkeypatch, release):
    ascend()
    monkeypatch.setattr(releases, "installed", lambda: release)
    with pytest.raises(StartupError, match=rf"0.35, not {release}: .*/vllm-ascend:v0\.30\."):
        plan(tmp_path, OCR2)


def test_the_extension_cannot_be_turned_off_on_ascend(tmp_path, ascend):
    ascend()
    assert plan(tmp_path, OCR2, fused_ops=False).extension
    with pytest.raises(StartupError, match="--no-fused-ops"):
        plan(tmp_path, OCR2, extension=False)


def test_a_310p_is_refused_by_its_chip_or_by_the_build(tmp_path, ascend, monkeypatch):
    ascend("310P3")
    with pytest.raises(StartupError, match="310P"):
        plan(tmp_path, OCR2)
    ascend()
    (tmp_path / "vllm_ascend").mkdir()
    (tmp_path / "vllm_ascend/__init__.py").write_text("raise ImportError")
    (tmp_path / "vllm_ascend/_build_info.py").write_text("__device_type__ = '_310P'")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(StartupError, match="310P"):
        plan(tmp_path, OCR2)
