"""Where drafts are on, and the check at start-up as the service shows it."""

import math
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from ocrserve.engine.base import Chunk
from ocrserve.engine.drafts import Drafter
from ocrserve.engine.preflight import EXTENDED, Plan
from ocrserve.pipeline.drafting import start_drafts
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.settings import Settings
from tests.support.fake_engine import FakeEngine

SURE, TIE = -0.01, math.log(0.5)
OCR2, OCR, GRANITE = EXTENDED


@pytest.fixture
def drafter(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def drafter(device, architecture, capability="9.0", extension=True, **settings):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {capability}, GPU-1\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        return Drafter(Settings(**settings), Plan(device, "model", architecture, extension))

    return drafter


def test_drafts_are_the_default_only_where_they_were_measured(drafter):
    assert drafter("cuda", OCR2).active and drafter("cuda", GRANITE).active
    assert drafter("cpu", GRANITE).active
    for off in (
        drafter("ascend", OCR2),
        drafter("cpu", OCR2),
        drafter("cuda", OCR),
        drafter("cuda", OCR2, capability="8.0"),
        drafter("cuda", OCR2, drafts=False),
        drafter("cuda", OCR2, extension=False),
        drafter("cuda", OCR2, tensor_parallel_size=2),
        drafter("cuda", OCR2, benchmark_tokens=1000),
        drafter("cuda", OCR2, engine_args={"speculative_config": {"method": "ngram"}}),
    ):
        assert (off.active, off.fallback_reason) == (False, None)


def test_drafts_that_are_asked_for_start_or_say_why_not(drafter):
    assert drafter("ascend", OCR2, drafts=True).active
    refused = drafter("cuda", OCR2, drafts=True, engine_args={"scheduler_cls": "their.Scheduler"})
    assert not refused.active and "--scheduler-cls" in refused.fallback_reason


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
