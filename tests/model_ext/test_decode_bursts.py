"""Bursts through vLLM's real scheduler, with a model that counts: token n follows token n - 1."""

import json
from collections import defaultdict, deque
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from vllm import SamplingParams
from vllm.config import CacheConfig, CUDAGraphMode, ModelConfig, SchedulerConfig, VllmConfig
from vllm.model_executor.models import registry
from vllm.multimodal import MULTIMODAL_REGISTRY
from vllm.multimodal.inputs import MultiModalFeatureSpec, PlaceholderRange
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.core.single_type_kv_cache_manager import register_all_kvcache_specs
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVCacheConfig, KVCacheGroupSpec
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.worker.gpu.model_runner import GPUModelRunner
from vllm.v1.worker.gpu.sample.output import SamplerOutput

from ocrserve_vllm.decode.burst_scheduler import BURST_STEPS, STEPS_FIELD, BurstScheduler
from ocrserve_vllm.decode.burst_worker import BurstRunner

PAGE, CONTEXT, STEP_TOKENS = 16, 96, 32


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    described = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}
    (folder / "config.json").write_text(json.dumps(described))
    # vLLM would start another Python to look at the model's class.
    with mock.patch.object(registry, "_run_in_subprocess", lambda inspect: inspect()):
        model = ModelConfig(str(folder), skip_tokenizer_init=True, max_model_len=CONTEXT)
    limits = {"max_num_seqs": 8, "max_num_batched_tokens": STEP_TOKENS, "max_model_len": CONTEXT}
    config = VllmConfig(
        model_config=model,
        cache_config=CacheConfig(block_size=PAGE, enable_prefix_caching=False),
        scheduler_config=SchedulerConfig(is_encoder_decoder=False, **limits),
    )
    register_all_kvcache_specs(config)
    return config


@pytest.fixture
def make_scheduler(config, monkeypatch):
    monkeypatch.setattr(VllmConfig, "use_v2_model_runner", True)

    def make(pages=64, most_requests=8, is_async=True):
        monkeypatch.setattr(BurstScheduler, "most_requests", most_requests)
        config.scheduler_config.async_scheduling = is_async
        config.cache_config.num_gpu_blocks = pages
        spec = FullAttentionSpec(block_size=PAGE, num_kv_heads=1, head_size=1, dtype=torch.float32)
        return BurstScheduler(
            vllm_config=config,
            kv_cache_config=KVCacheConfig(pages, [], [KVCacheGroupSpec(["layer"], spec)]),
            structured_output_manager=StructuredOutputManager(config),
            block_size=PAGE,
        )

    return make


class CountingRunner:
    """Keeps its own count of each request's tokens and pages, as the real runner does."""

    def __init__(self):
        self.computed, self.prefill, self.pages, self.steps = {}, {}, {}, []

    def run(self, plan):
        for new in plan.scheduled_new_reqs:
            self.computed[new.req_id] = new.num_computed_tokens
            self.prefill[new.req_id] = len(new.prefill_token_ids)
            self.pages[new.req_id] = len(new.block_ids[0])
        cached = plan.scheduled_cached_reqs
        for name, pages in zip(cached.req_ids, cached.new_block_ids, strict=True):
            self.pages[name] += len(pages[0]) if pages else 0
        assert cached.num_computed_tokens == [self.computed[name] for name in cached.req_ids]
        steps, sampled = getattr(plan, STEPS_FIELD, 1), []
        self.steps.append(steps)
        for name, tokens in plan.num_scheduled_tokens.items():
            assert steps == 1 or self.computed[name] >= self.prefill[name]
            end = self.computed[name] = self.computed[name] + tokens + steps - 1
            assert end <= self.pages[name] * PAGE and end < CONTEXT
            written = range(end - steps + 1, end + 1) if end >= self.prefill[name] else ()
            sampled.append(list(written))
        names = list(plan.num_scheduled_tokens)
        return ModelRunnerOutput(names, {name: i for i, name in enumerate(names)}, sampled)


def generate(scheduler, prompts, **sampling):
    """Each request's output, with two steps in flight as in the engine; and each step's length."""
    params = SamplingParams(**{"max_tokens": 40} | sampling)
    requests = [Request(str(n), list(range(n)), params, None) for n in prompts]
    for request in requests:
        scheduler.add_request(request)
    runner, in_flight, outputs = CountingRunner(), deque(), defaultdict(list)
    while scheduler.has_unfinished_requests():
        while len(in_flight) < 2:
            plan = scheduler.schedule()
            in_flight.append((plan, runner.run(plan)))
        for batch in scheduler.update_from_output(*in_flight.popleft()).values():
            for output in batch.outputs:
                outputs[int(output.request_id)] += output.new_token_ids
    return outputs, runner.steps, sum(request.num_preemptions for request in requests)


@pytest.mark.parametrize(("pages", "preempts"), [(64, False), (10, True)])
def test_bursts_write_every_token_once_up_to_the_limit_or_the_context(
    make_scheduler, pages, preempts
):
    # 33 leaves one prompt token for a second step, and 70 runs into the end of the context.
    prompts = (33, 5, 16, 70)
    outputs, steps, preemptions = generate(make_scheduler(pages), prompts)
    assert outputs == {n: list(range(n, min(n + 40, CONTEXT))) for n in prompts}
    assert BURST_STEPS in steps
    assert bool(preemptions) is preempts


def test_each_step_in_flight_encodes_as_many_images_as_its_budget_holds(
    make_scheduler, monkeypatch
):
    budget = SimpleNamespace(encoder_compute_budget=STEP_TOKENS, encoder_cache_size=STEP_TOKENS)
    monkeypatch.setattr(MULTIMODAL_REGISTRY, "supports_multimodal_inputs", lambda _: True)
    monkeypatch.setattr("vllm.v1.core.sched.scheduler.MultiModalBudget", lambda *_: budget)
    scheduler, place = make_scheduler(), PlaceholderRange(offset=1, length=STEP_TOKENS // 3)
    for name in "abcdefgh":
        image = MultiModalFeatureSpec(None, "image", name, place)
        prompt = [1] * (place.length + 1)
        scheduler.add_request(Request(name, prompt, SamplingParams(), None, mm_features=[image]))
    assert [len(scheduler.schedule().scheduled_encoder_inputs) for _ in range(2)] == [3, 3]


def test_the_last_token_of_a_prompt_is_not_a_burst(make_scheduler):
    _, steps, _ = generate(make_scheduler(), [STEP_TOKENS + 1])
    assert steps[:3] == [1, 1, BURST_STEPS]


def test_tokens_after_a_stop_inside_a_burst_are_dropped(make_scheduler):
    outputs, steps, _ = generate(make_scheduler(), (5, 9), stop_token_ids=[20])
    assert outputs == {5: list(range(5, 21)), 9: list(range(9, 21))}
    assert BURST_STEPS in steps


@pytest.mark.parametrize(("most_requests", "sampling"), [(0, {}), (1, {}), (8, {"logprobs": 0})])
def test_single_steps_without_a_graph_or_with_log_probabilities(
    make_scheduler, most_requests, sampling
):
    outputs, steps, _ = generate(make_scheduler(most_requests=most_requests), (5, 9), **sampling)
    assert outputs[5] == list(range(5, 45))
    assert set(steps) == {1}


def test_synchronous_scheduling_gets_vllms_own_scheduler(make_scheduler):
    assert type(make_scheduler(is_async=False)) is Scheduler


@pytest.mark.parametrize("steps", [1, 3])
def test_the_runner_returns_a_whole_burst_and_records_each_token_once(monkeypatch, steps):
    recorded, ones = [], torch.ones(2, dtype=torch.int32)
    first = SamplerOutput(torch.tensor([[10], [20]]), None, None, ones)

    def record(_runner, _slots, tokens, counts, *_):
        assert counts is ones
        recorded.append(tokens)

    monkeypatch.setattr(GPUModelRunner, "prepare_inputs", lambda *_: None)
    monkeypatch.setattr(GPUModelRunner, "sample", lambda *_: (first, ones, ones - 1))
    monkeypatch.setattr(GPUModelRunner, "postprocess_sampled", record)
    # The ban and the penalties need each token recorded before the next is chosen.
    monkeypatch.setattr(BurstRunner, "_next_tokens", lambda *_: recorded[-1] + 1)
    runner, batch = object.__new__(BurstRunner), mock.Mock()
    graph = SimpleNamespace(cg_mode=CUDAGraphMode.FULL)

    runner.prepare_inputs(SimpleNamespace(**{STEPS_FIELD: steps}), None, graph)
    output, counts, rejected = runner.sample(None, batch, None)
    runner.postprocess_sampled(None, output.sampled_token_ids, counts, rejected, None)

    expected = [list(range(start, start + steps)) for start in (10, 20)]
    assert output.sampled_token_ids.tolist() == torch.cat(recorded, 1).tolist() == expected
    assert counts.tolist() == [steps, steps]
