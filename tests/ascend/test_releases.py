"""The real vllm-ascend, in each supported release, on a CPU. `.ci/ascend-releases` unpacks them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ocrserve.engine.child import ASCEND_LOG_BYTES, ASCEND_OLD_LOGS
from ocrserve.engine.releases import RELEASES
from ocrserve_vllm.releases import SUPPORTED
from ocrserve_vllm.standin import write_standin
from tests.ascend.probe import LOG_LINE, STUCK
from tests.conftest import CORPUS

pytestmark = pytest.mark.ascend

ROOT = Path(__file__).parents[2]
UNPACKED = Path(os.environ.get("OCRSERVE_TOOLS_DIR", ROOT / ".tools"), "ascend")
PUBLISHED = Path(os.environ.get("OCR_TEST_CORPUS", CORPUS), "ocr2-folder")
PUBLISHED_TENSORS = 2707
A4_TOKENS = 1121


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The published configuration and tensor names where the corpus has them, else our own.

    Its tokenizer adds no BOS.
    """
    from ocrserve_vllm.standin.weights import published_shapes

    folder = write_standin(tmp_path_factory.mktemp("model"))
    names = published_shapes("ocr2", json.loads((folder / "config.json").read_text()))
    if PUBLISHED.is_dir():
        for name in ("config.json", "processor_config.json", "tokenizer_config.json"):
            shutil.copyfile(PUBLISHED / name, folder / name)
        names = json.loads((PUBLISHED / "model.safetensors.index.json").read_text())["weight_map"]
    assert len(names) == PUBLISHED_TENSORS
    (folder / "names.json").write_text(json.dumps(list(names)))
    tokenizer = json.loads((folder / "tokenizer.json").read_text()) | {"post_processor": None}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


class Run:
    def __init__(self, release, model, home):
        self.release, folder, result = release, UNPACKED / release, home / "result.json"
        search_path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        environment = {k: v for k, v in os.environ.items() if not k.startswith("VLLM_")}
        environment |= {"PYTHONPATH": search_path, "HOME": str(home), "HF_HUB_OFFLINE": "1"}
        arguments = ["-m", "tests.ascend.probe", folder, model, model / "names.json", result]
        process = subprocess.run(
            [sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        self.lines = (process.stdout + process.stderr).splitlines()
        self._steps = json.loads(result.read_text())

    def __getitem__(self, step):
        if isinstance(self._steps[step], str):
            pytest.fail(self._steps[step], pytrace=False)
        return self._steps[step]


@pytest.fixture(scope="module", params=SUPPORTED)
def run(request, model, tmp_path_factory):
    if not (UNPACKED / request.param / "pins").is_file():
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("run .ci/ascend-releases")
    return Run(request.param, model, tmp_path_factory.mktemp("home"))


def test_the_service_and_the_plugin_support_the_same_releases():
    assert tuple(RELEASES) == SUPPORTED


def test_it_takes_our_engine_arguments_and_vllms_own_flags(run):
    assert run["configure"] == {
        "release": run.release,
        "device": "npu",
        "worker": "vllm_ascend.worker.worker.NPUWorker",
        "max_model_len": 8192,
        "weight_nz_mode": 0,
    }


def test_its_own_encoder_which_crashes_is_refused(run):
    assert "--no-fused-ops" in run["without_extension"]["refusal"]


def test_it_renders_a_pages_prompt_with_one_bos_and_its_spaces(run):
    words = "\n<|grounding|>Convert the document to markdown."
    assert run["render"]["text"] == "<｜begin▁of▁sentence｜>" + "<image>" * A4_TOKENS + words
    assert run["render"]["tiles"] == [6, 768, 768, 1]


def test_its_runner_can_load_the_ban_and_the_ban_fires(run):
    assert run["ban"] == [STUCK]


def test_our_model_builds_on_its_layers_and_loads_every_tensor(run):
    built = run["build"]
    assert (built["model"], built["unloaded"]) == ("ocrserve_vllm.model", [])
    assert {"AscendMoERunner", "AscendQKVParallelLinear", "AscendRMSNorm"} <= {*built["layers"]}


def test_its_own_model_state_is_not_displaced(run):
    assert not run["build"]["own_model_state"]


def test_its_log_lines_are_json_and_its_log_files_bounded(run):
    (line,) = (line for line in run.lines if LOG_LINE in line)
    assert json.loads(line)["message"] == LOG_LINE
    assert run["log"] == {"most_bytes": ASCEND_LOG_BYTES * (1 + ASCEND_OLD_LOGS)}
