"""The n-gram ban means what DeepSeek's does, on the host and on the device."""

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from ocrserve_vllm.decode.device_ban import History, apply_ban
from ocrserve_vllm.repetition import TokenBan

VOCABULARY = 4
tokens = st.integers(0, VOCABULARY - 1)
bans = st.builds(TokenBan, st.integers(1, 6), st.integers(1, 16), st.frozensets(tokens, max_size=2))
looping = st.builds(
    lambda start, unit, length: start + (unit * length)[:length],
    st.lists(tokens, max_size=6),
    st.lists(tokens, min_size=1, max_size=8),
    st.integers(0, 24),
)
outputs = st.lists(tokens, max_size=30) | looping


def naively_banned(ban, output):
    """Try each token: would it end a run that the window already holds?"""
    if ban.size == 1:
        return set()
    window = output[-ban.window :]
    seen = [window[start : start + ban.size] for start in range(len(window))]
    seen = [run for run in seen if len(run) == ban.size]
    return {
        token
        for token in range(VOCABULARY)
        if token not in ban.exempt and [*output, token][-ban.size :] in seen
    }


@given(bans, outputs)
@example(TokenBan(3, 3), [1, 1, 1])
@example(TokenBan(3, 5), [0, 1, 2, 0, 1])
@example(TokenBan(3, 4), [0, 1, 2, 0, 1])
def test_the_host_ban_is_the_naive_one(ban, output):
    assert ban.banned(output) == naively_banned(ban, output)


@given(bans, st.lists(st.tuples(looping, outputs), min_size=1, max_size=3))
@example(TokenBan(2, 8), [([1, 2, 1, 2], [1])])  # Only the prompt holds the run.
def test_the_device_ban_is_the_naive_one_and_ignores_prompts(ban, requests):
    table = torch.ones(len(requests), 64, dtype=torch.int32)
    for row, (prompt, output) in zip(table, requests, strict=True):
        row[: len(prompt) + len(output)] = torch.tensor(prompt + output)
    starts = torch.tensor([len(prompt) for prompt, _ in requests], dtype=torch.int32)
    ends = starts + torch.tensor([len(output) for _, output in requests], dtype=torch.int32)
    # Rows run against slots, and row 0 has no ban.
    slots = torch.arange(len(requests))
    rows = len(requests) - slots
    logits = torch.randn(len(requests) + 1, VOCABULARY).bfloat16()
    expected = logits.clone()
    for row, (_, output) in zip(rows, requests, strict=True):
        expected[row, list(naively_banned(ban, output))] = -torch.inf

    apply_ban(ban, logits, rows, History(table, starts, ends), slots)

    assert torch.equal(logits, expected)


@given(bans, outputs)
def test_the_ban_is_that_of_vllms_deepseek_processor(ban, output):
    from vllm.model_executor.models.deepseek_ocr import NoRepeatNGramLogitsProcessor

    reference = NoRepeatNGramLogitsProcessor(ban.size, ban.window, set(ban.exempt))
    logits = reference(output, torch.zeros(VOCABULARY))
    assert ban.banned(output) == set(logits.isinf().nonzero().flatten().tolist())


@pytest.mark.parametrize(("period", "stopped"), [(31, True), (32, False)])
def test_it_stops_loops_up_to_a_period_of_window_minus_size_plus_one(period, stopped):
    output = list(range(period)) * 4
    assert TokenBan(20, 50).banned(output) == ({0} if stopped else set())


def test_a_request_asks_through_extra_args():
    asked = {"ocrserve_ban": {"size": 20, "window": 90, "exempt": [7, 8]}}
    assert TokenBan.from_extra_args(asked) == TokenBan(20, 90, frozenset({7, 8}))
    assert TokenBan.from_extra_args({"other": 1}) is None
    assert TokenBan.from_extra_args(None) is None


@pytest.mark.parametrize(
    "asked",
    [
        "yes",
        {"size": 20},
        {"size": 0, "window": 9},
        {"size": 2.5, "window": 9},
        {"size": 2, "window": 10**9},
        {"size": 2, "window": 9, "exempt": ["<td>"]},
        {"size": 2, "window": 9, "whitelist": [1]},
    ],
)
def test_a_malformed_ban_is_refused(asked):
    with pytest.raises(ValueError, match="ocrserve_ban"):
        TokenBan.from_extra_args({"ocrserve_ban": asked})
