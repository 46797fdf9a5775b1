"""The ban runs inside the samplers of both of vLLM's model runners."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from vllm import SamplingParams
from vllm.v1.sample.logits_processor import BatchUpdate, MoveDirectionality, build_logitsprocs
from vllm.v1.worker.gpu import buffer_utils
from vllm.v1.worker.gpu.sample.sampler import Sampler
from vllm.v1.worker.gpu.states import RequestState

from ocrserve.engine.tuning import tune
from ocrserve_vllm.decode import device_ban
from ocrserve_vllm.decode import sampler as our_sampler
from ocrserve_vllm.repetition import TokenBan

CPU = torch.device("cpu")
VOCABULARY = 8
LOOP = [1, 2, 3, 1, 2]
STUCK, SECOND_BEST = 3, 5
BANNED = SamplingParams(temperature=0, extra_args={"ocrserve_ban": {"size": 3, "window": 10}})
PLAIN = SamplingParams(temperature=0)


def logits_of_a_loop(rows):
    logits = torch.zeros(rows, VOCABULARY)
    logits[:, STUCK], logits[:, SECOND_BEST] = 2, 1
    return logits


@pytest.fixture(params=["cpu", "ascend"])
def processor(request):
    """Loaded as the older runner loads it, by the name in the device's defaults."""
    names = tune(request.param, "DeepseekOCR2ForCausalLM", True).engine_args["logits_processors"]
    config = SimpleNamespace(
        speculative_config=None, scheduler_config=SimpleNamespace(max_num_seqs=4)
    )
    return build_logitsprocs(config, CPU, False, False, names).non_argmax_invariant[-1]


def test_the_older_runner_bans_the_request_that_asked_wherever_it_moves(processor):
    output = LOOP[:-1]
    processor.update_state(BatchUpdate(2, [], [(0, PLAIN, [], LOOP), (1, BANNED, [], output)], []))

    def chosen():
        return processor.apply(logits_of_a_loop(2)).argmax(-1).tolist()

    assert chosen() == [STUCK, STUCK]
    output.append(LOOP[-1])
    assert chosen() == [STUCK, SECOND_BEST]
    processor.update_state(BatchUpdate(2, [], [], [(0, 1, MoveDirectionality.SWAP)]))
    assert chosen() == [SECOND_BEST, STUCK]
    processor.update_state(BatchUpdate(2, [], [(0, PLAIN, [], LOOP)], []))
    assert chosen() == [STUCK, STUCK]


def test_the_older_runner_never_looks_at_pages_without_the_ban(processor, monkeypatch):
    monkeypatch.setattr(TokenBan, "banned", lambda *_: pytest.fail("the ban was evaluated"))
    processor.update_state(BatchUpdate(1, [], [(0, PLAIN, [], LOOP)], []))
    assert torch.equal(processor.apply(logits_of_a_loop(1)), logits_of_a_loop(1))


@pytest.fixture
def sampler(monkeypatch):
    monkeypatch.setattr(buffer_utils, "is_uva_available", lambda: False)
    states = RequestState(4, 32, 32, 0, VOCABULARY, CPU)
    states.all_token_ids.gpu[:, : len(LOOP)] = torch.tensor(LOOP)
    states.total_len.gpu[:] = len(LOOP)
    return our_sampler.OcrSampler(Sampler(4, VOCABULARY, CPU, states))


def sample(sampler, logits, slots, **options):
    mapping = torch.tensor(slots)
    sampled, _ = sampler.sample(logits, mapping, mapping, np.array(slots), *[None] * 3, **options)
    return sampled.tolist()


def test_the_newer_runner_bans_the_slot_that_asked_until_it_is_reused(sampler):
    sampler.add_request(2, 0, BANNED)
    sampler.add_request(0, 0, PLAIN)
    assert sample(sampler, logits_of_a_loop(2), [2, 0]) == [SECOND_BEST, STUCK]
    sampler.add_request(2, 0, PLAIN)
    assert sample(sampler, logits_of_a_loop(2), [2, 0]) == [STUCK, STUCK]


def test_the_newer_runner_never_looks_at_pages_without_the_ban(sampler, monkeypatch):
    monkeypatch.setattr(device_ban, "apply_ban", lambda *_: pytest.fail("the ban was evaluated"))
    sampler.add_request(1, 0, BANNED)  # Finished, or not in this step.
    sampler.add_request(0, 0, PLAIN)
    assert sample(sampler, logits_of_a_loop(1), [0]) == [STUCK]


def test_log_probabilities_come_from_before_the_ban(sampler):
    sampler.add_request(0, 0, BANNED)
    logits = logits_of_a_loop(1)
    assert sample(sampler, logits, [0], return_logprobs=True) == [SECOND_BEST]
    assert torch.equal(logits, logits_of_a_loop(1))


@pytest.mark.parametrize("options", [{"temperature": 1.0}, {"repetition_penalty": 1.1}])
def test_anything_but_greedy_goes_to_vllms_sampler_with_the_ban(sampler, monkeypatch, options):
    seen = []
    monkeypatch.setattr(Sampler, "sample", lambda _, x, *rest: (seen.append(x) or x[:, 0], x))
    params = SamplingParams(**{"temperature": 0} | options, extra_args=BANNED.extra_args)
    sampler.add_request(0, 0, params)
    sample(sampler, logits_of_a_loop(1), [0])
    assert seen[0][0, STUCK] == -torch.inf


def test_a_malformed_ban_does_not_end_the_engine(sampler, processor):
    params = SamplingParams(temperature=0, extra_args={"ocrserve_ban": {"size": "3"}})
    with pytest.raises(ValueError, match="ocrserve_ban"):
        processor.validate_params(params)
    sampler.add_request(0, 0, params)
    assert sample(sampler, logits_of_a_loop(1), [0]) == [STUCK]
