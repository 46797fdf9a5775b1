"""On a GPU, with decoder graphs on: the fast paths write the tokens of single steps."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from ocrserve_vllm.standin import write_standin
from tests.model_ext.decode_run import BATCHES, NEW_TOKENS

pytestmark = [
    pytest.mark.engine,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]

# Seeded attention is so even that a wrong position would hardly change a token.
QUERY_GAIN = 4
# Two sets of kernels round differently, which can swap two tokens, or two experts, that tie.
TIE = 0.25
MOST_TIES = NEW_TOKENS // 10


def run_engine(module, tmp_path_factory):
    folder = write_standin(tmp_path_factory.mktemp("standin"), small=True, weights=True)
    weights = {name: w.clone() for name, w in load_file(folder / "model.safetensors").items()}
    for name, weight in weights.items():
        if name.startswith("model.layers.") and "q_proj" in name:
            weight *= QUERY_GAIN
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    result = folder.parent / "decoded.json"
    environment = {"HF_HUB_OFFLINE": "1", "VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1"}
    command = [sys.executable, "-m", module, folder, result]
    subprocess.run(command, cwd=Path(__file__).parents[2], env=os.environ | environment, check=True)
    return json.loads(result.read_text())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return run_engine("tests.model_ext.decode_run", tmp_path_factory)


@pytest.fixture(scope="module")
def drafted(tmp_path_factory):
    return run_engine("tests.model_ext.draft_run", tmp_path_factory)


def test_the_engine_runs_both(report):
    backends = {kernel["op"]: kernel["backend"] for kernel in report["kernels"]}
    assert (backends["decode_step"], backends["decode_bursts"]) == ("cuda-triton", "cuda-graphs")


@pytest.mark.parametrize("case", [*map(str, BATCHES), "banned"])
def test_bursts_write_exactly_the_tokens_of_single_steps(report, case):
    bursts, single = report[case]["bursts"], report[case]["single"]
    print(case, "burst steps:", bursts["burst_steps"])
    assert bursts["burst_steps"]["vllm" if case == "6" else "fused"] > NEW_TOKENS * 3 // 4
    assert single["burst_steps"] == {}
    assert all(len(tokens) == NEW_TOKENS and len(set(tokens)) > 8 for tokens in single["tokens"])
    assert bursts["tokens"] == single["tokens"]


def test_fused_bursts_leave_vllms_own_single_steps_only_at_ties(report):
    print("departures:", report["departures"])
    assert report["reference_burst_steps"] == {}
    assert set(report["departures_burst_steps"]) == {"fused"}
    for losses in report["departures"]:
        assert len(losses) <= MOST_TIES and max(losses, default=0) <= TIE


def test_a_burst_that_does_not_advance_would_fail_both_comparisons(report):
    broken = report["stuck_positions"]
    print("departures of a broken burst:", broken["departures"])
    assert broken["tokens"] != report["1"]["single"]["tokens"]
    assert len(broken["departures"]) > MOST_TIES and max(broken["departures"]) > TIE


def test_a_large_batch_of_drafts_leaves_single_steps_only_at_ties(drafted):
    print(drafted)
    assert drafted["largest_batch"] > drafted["pages"] // 2 and drafted["accepted"] > 0
    # A swapped expert moves a token by more than a tie, and so many tokens have a few.
    assert sum(loss > TIE for loss in drafted["first_departures"]) <= drafted["pages"] // 20
