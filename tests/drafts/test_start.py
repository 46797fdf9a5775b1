"""Where drafts are on, and the check at start-up as the service shows it."""

import math
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from ocrserve.engine.base import Chunk
from ocrserve.pipeline.drafting import start_drafts
from ocrserve.pipeline.supervisor import Supervisor
from tests.support.fake_engine import FakeEngine

SURE, TIE = -0.01, math.log(0.5)


class TwoAnswers(FakeEngine):
    """Each answer is a list of its tokens, with their log-probabilities."""

    def __init__(self, plain, drafted):
        super().__init__()
        self.plain, self.drafted = plain, drafted

    async def generate(self, generation):
        for text, logprob in self.drafted if generation.draft else self.plain:
            yield Chunk(text, 1, 1, ((len(text), logprob),))


@pytest.mark.parametrize(
    ("plain", "drafted", "passes"),
    [
        ([("a", SURE), ("b", SURE)], [("a", SURE), ("b", SURE - 0.001)], True),
        ([("a", SURE), ("b", TIE), ("c", -3)], [("a", SURE), ("x", TIE), ("y", SURE)], True),
        ([("a", SURE), ("b", SURE)], [("a", SURE), ("b", -1)], False),
        ([("a", SURE), ("b", SURE)], [("a", SURE), ("x", SURE)], False),
        ([("a", SURE), ("b", 0.0)], [("a", SURE)], False),
        ([("a", SURE), ("b", SURE)], [("a", SURE), ("b", math.nan)], False),
    ],
    ids=["rounding", "a tie", "less sure", "sure of another", "cut short", "not a number"],
)
async def test_drafts_stay_on_only_if_they_differ_by_rounding(plain, drafted, passes, caplog):
    engine = TwoAnswers(plain, drafted)
    supervisor = Supervisor(engine)
    info = await start_drafts(supervisor, replace(await engine.start(), drafts=True))

    assert info.drafts == supervisor.drafting == passes
    assert (info.drafts_fallback_reason is None) == passes
    assert REGISTRY.get_sample_value("ocrserve_drafts_active") == passes
    assert REGISTRY.get_sample_value("ocrserve_drafts_fallback") == (not passes)
    assert ("Drafts are off" in caplog.text) == (not passes)
