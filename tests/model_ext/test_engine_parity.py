"""Through a real engine, from a checkpoint with the published names: extension on against off."""

import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ocrserve_vllm.encoder.shape import CONFIG_KEY
from ocrserve_vllm.standin import write_standin
from ocrserve_vllm.standin.weights import write_weights
from tests.model_ext.faults import FAULTS
from tests.model_ext.subjects import DEVICE, FULL_DEPTH, PAGES, SHAPE

pytestmark = pytest.mark.engine

TOLERANCE = 1e-3
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """The decoder is small at either depth."""
    folder = write_standin(tmp_path_factory.mktemp("standin"), small=True)
    config = json.loads((folder / "config.json").read_text())
    if FULL_DEPTH:
        del config["vision_config"][CONFIG_KEY]
        config["projector_config"]["input_dim"] = SHAPE.flow_width
        (folder / "config.json").write_text(json.dumps(config))
    write_weights(folder, "ocr2", config)
    return folder


def run_engine(checkpoint, extension, ranks=1):
    result = checkpoint.parent / f"{checkpoint.name}-{extension}-{ranks}.json"
    command = [sys.executable, "-m", "tests.model_ext.engine_run", checkpoint, result, str(ranks)]
    environment = os.environ | {"OCRSERVE_EXTENSION": extension, "HF_HUB_OFFLINE": "1"}
    environment |= {"VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1"}
    if ranks > 1:  # by default a CPU engine wants a NUMA node for each rank
        environment["VLLM_CPU_OMP_THREADS_BIND"] = "|".join(map(str, range(ranks)))
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    return json.loads(result.read_text())


@pytest.fixture(scope="module")
def runs(checkpoint):
    with ThreadPoolExecutor(1 if DEVICE == "cpu" else 2) as pool:
        on, off = pool.map(run_engine, [checkpoint] * 2, ["on", "off"])
    return on, off


def gap(ours, theirs):
    """The largest difference among the top five; infinite if they are other tokens."""
    assert len(theirs["top"]) == 5
    return max(abs(ours["top"].get(token, math.inf) - p) for token, p in theirs["top"].items())


def test_the_switch_chooses_the_model(runs):
    on, off = runs
    backends = {kernel["op"]: kernel["backend"] for kernel in on["kernels"]}
    assert backends["global_attention"].startswith(DEVICE)
    assert backends.get("encoder_graphs") == ("cuda-graphs" if DEVICE == "cuda" else None)
    assert [kernel for kernel in on["kernels"] if kernel["fallback_reason"]] == []
    assert off["kernels"] == []


@pytest.mark.parametrize("index", range(len(PAGES)), ids=[f"{n} tiles" for n in PAGES])
def test_first_token_and_text_agree(runs, index, record_property):
    on, off = (run["pages"][index] for run in runs)
    record_property("gap", gap(on, off))
    assert on["prompt"] == off["prompt"]
    assert gap(on, off) <= TOLERANCE
    assert on["text"] == off["text"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_would_fail_the_comparison(runs, fault, record_property):
    on, off = runs
    difference = gap(on[fault.__name__], off["pages"][list(PAGES).index(2)])
    record_property("gap", difference)
    assert difference > TOLERANCE


@pytest.mark.skipif(
    os.environ.get("OCR_TEST_TENSOR_PARALLEL") != "1", reason="set OCR_TEST_TENSOR_PARALLEL=1"
)
def test_two_ranks_give_the_same_text(runs, checkpoint, record_property):
    split, single = run_engine(checkpoint, "on", ranks=2)["pages"], runs[0]["pages"]
    record_property("gap", max(map(gap, split, single)))
    assert [page["text"] for page in split] == [page["text"] for page in single]
    assert max(map(gap, split, single)) <= TOLERANCE
