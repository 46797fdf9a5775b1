"""The NVIDIA path's scheduler, runner and Triton proposer, in vLLM's real engine on a CPU."""

import json
import subprocess
import sys
from itertools import pairwise

import pytest

pytestmark = pytest.mark.engine


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner")
    command = [sys.executable, "-m", "tests.drafts.interpret_runner", folder]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return json.loads((folder / "report.json").read_text())


def test_no_script_changes_a_token_or_its_probability(report):
    plain, drafted = report["plain"], report["drafted"]
    assert len(plain["right"]["logprobs"]) == len(plain["right"]["tokens"])
    for name, answer in plain.items():
        assert drafted[name]["tokens"] == answer["tokens"]
        assert drafted[name]["logprobs"] == pytest.approx(answer["logprobs"], abs=1e-3)


def test_rounds_ran_beside_an_unfinished_prompt_and_preemption(report):
    assert max(number for number, _ in report["rounds"]) == 6
    assert any(-1 in slots for _, slots in report["rounds"])
    assert report["preempted"]


def test_steps_without_news_do_not_reach_the_front_end(report):
    assert 0 < report["statistics"]["received"] < report["statistics"]["made"]


def test_a_better_script_has_more_of_its_drafts_accepted(report):
    accepted = {name: answer["accepted"] for name, answer in report["drafted"].items()}
    assert min(accepted["right"], accepted["late"]) > accepted["half"] > accepted["wrong"]
    assert accepted["penalised"] == accepted["banned"] == 0


def test_the_ban_fires_between_the_rounds(report):
    def repeats(name):
        tokens = report["drafted"][name]["tokens"]
        return len(tokens) - 1 - len(set(pairwise(tokens)))

    assert repeats("banned") == 0 < repeats("half") + repeats("wrong")


def test_the_device_proposes_what_the_host_does(report):
    proposed = report["proposers"]
    assert proposed["device"] == proposed["host"]
    assert proposed["likely_on_device"] == proposed["likely_on_host"]
    assert 0 < sum(proposed["likely_on_host"]) < sum(map(len, proposed["host"]))


def test_odds_fall_along_a_draft_and_are_zero_where_no_row_is_needed(report):
    proposed = report["proposers"]
    for odds in proposed["odds"]:
        assert odds[0] == 1
        assert all(earlier > later > 0 for earlier, later in pairwise(odds))
    assert proposed["undrafted"] == [1] + [0] * 8
    assert proposed["padding"] == proposed["ended"] == [0] * 9
