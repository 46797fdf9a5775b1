"""The real vllm-ascend takes the settings for drafts. No NPU runs them here."""

import json
import os
import subprocess
import sys

import pytest

from ocrserve_vllm.drafts.script import MOST_DRAFTED
from ocrserve_vllm.releases import FUSED_DECODE
from ocrserve_vllm.standin import write_standin
from tests.ascend.probe import STUCK
from tests.ascend.test_releases import ROOT, UNPACKED

pytestmark = pytest.mark.ascend


def test_it_speculates_on_the_older_runner_and_keeps_the_ban(tmp_path):
    release, result = UNPACKED / FUSED_DECODE, tmp_path / "result.json"
    if not (release / "pins").is_file():
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("run .ci/ascend-releases")
    search_path = os.pathsep.join(filter(None, [str(release), os.environ.get("PYTHONPATH")]))
    environment = {k: v for k, v in os.environ.items() if not k.startswith("VLLM_")}
    environment |= {"PYTHONPATH": search_path, "HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    model = write_standin(tmp_path / "model")
    command = [sys.executable, "-m", "tests.drafts.ascend_probe", release, model, result]
    subprocess.run(command, cwd=ROOT, env=environment, check=True)

    assert json.loads(result.read_text()) == {
        "worker": "vllm_ascend.worker.worker.NPUWorker",
        "method": "ngram",
        "drafted": MOST_DRAFTED,
        "newer_runner": False,
        "asynchronous": False,
        "banned": [STUCK],
    }
