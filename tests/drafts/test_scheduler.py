"""How many rounds a step gets."""

from types import SimpleNamespace as Space

import pytest
from vllm import SamplingParams
from vllm.v1.request import Request

from ocrserve_vllm.drafts.pause import Pause
from ocrserve_vllm.drafts.scheduler import ROUNDS, ROUNDS_WHILE_FILLING, DraftScheduler
from ocrserve_vllm.drafts.script import DRAFT_KEY

PROMPT = 10


def page(name, computed):
    params = SamplingParams(temperature=0, extra_args={DRAFT_KEY: {"key": name, "script": b""}})
    request = Request(name, [1] * PROMPT, params, None)
    request.num_computed_tokens = computed
    return request


@pytest.mark.parametrize(
    ("computed", "scheduled", "rounds"),
    [(1, 0, ROUNDS_WHILE_FILLING), (1, PROMPT - 1, ROUNDS), (PROMPT + 5, 0, ROUNDS)],
    ids=["queues for the encoder", "reads its prompt now", "has written its last token"],
)
def test_a_step_has_few_rounds_while_another_page(computed, scheduled, rounds):
    scheduler = object.__new__(DraftScheduler)
    running = {"writing": page("writing", PROMPT), "other": page("other", computed)}
    vars(scheduler).update(
        requests=running,
        running=list(running.values()),
        waiting=[],
        max_model_len=1000,
        most_drafted_requests=2,
        _pause=Pause(),
    )
    tokens = {"writing": 1} | ({"other": scheduled} if scheduled else {})
    plan = Space(num_scheduled_tokens=tokens, scheduled_new_reqs=[])
    assert scheduler._rounds_for(plan) == rounds
