from types import SimpleNamespace

import pytest
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, FinishReason
from vllm.v1.metrics.stats import PrefixCacheStats, SchedulerStats

from ocrserve_vllm.decode import gathering
from ocrserve_vllm.decode.gathering import QUIET_SECONDS, Gatherer


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(gathering, "time", clock)
    return clock


def released(gatherer, *outputs):
    return [(each.request_id, each.new_token_ids) for each in gatherer.release(list(outputs))]


def test_tokens_wait_until_there_are_enough_or_the_request_ends():
    gatherer = Gatherer(1)
    assert released(gatherer, EngineCoreOutput("a", [1, 2]), EngineCoreOutput("b", [7])) == []
    ended = EngineCoreOutput("b", [8], finish_reason=FinishReason.STOP)
    assert released(gatherer, EngineCoreOutput("a", [3, 4, 5]), ended) == [
        ("a", [1, 2, 3, 4, 5]),
        ("b", [7, 8]),
    ]


def test_a_slow_engine_is_heard_from_after_one_interval(clock):
    gatherer = Gatherer(2)
    assert released(gatherer, EngineCoreOutput("a", [1, 2])) == []
    clock.now += QUIET_SECONDS
    outputs = EngineCoreOutput("a", [3]), EngineCoreOutput("b", [7])
    assert released(gatherer, *outputs) == [("a", [1, 2, 3])]
    assert released(gatherer, EngineCoreOutput("a", [4, 5])) == []


def test_tokens_with_probabilities_never_wait():
    assert released(Gatherer(4), EngineCoreOutput("a", [1], new_logprobs=object())) == [("a", [1])]


def test_an_aborted_request_leaves_nothing_behind():
    gatherer = Gatherer(1)
    gatherer.release([EngineCoreOutput("a", [1])])
    gatherer.forget({"a"})
    assert released(gatherer, EngineCoreOutput("a", [2, 3, 4, 5])) == [("a", [2, 3, 4, 5])]


def step(outputs=(), running=1, **stats):
    stats = SchedulerStats(num_running_reqs=running, **stats)
    return EngineCoreOutputs(outputs=list(outputs), scheduler_stats=stats)


def test_a_step_that_only_fills_the_cache_is_not_sent():
    gatherer = Gatherer(4)
    assert gatherer.is_news(step(kv_cache_usage=0.1))
    assert not gatherer.is_news(step(kv_cache_usage=0.2))
    assert gatherer.is_news(step([EngineCoreOutput("a", [1])], kv_cache_usage=0.2))
    assert not gatherer.is_news(EngineCoreOutputs())
    assert gatherer.is_news(EngineCoreOutputs(finished_requests={"a"}))


def test_the_queues_gauges_every_count_and_an_idle_engines_cache_are_sent():
    gatherer, hits = Gatherer(4), PrefixCacheStats(requests=1, queries=9, hits=4)
    steps = [
        step(),
        step(num_waiting_reqs=1),
        step(),
        step(prefix_cache_stats=hits),
        step(prefix_cache_stats=hits),
        step(running=0, kv_cache_usage=0.1),
        step(running=0),
    ]
    assert all(gatherer.is_news(each) for each in steps)
