"""A round's rows: on a GPU, or else in Triton's interpreter."""

import pytest
import torch

from ocrserve_vllm.drafts import rows
from ocrserve_vllm.drafts.script import ROUND_TOKENS

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BLOCK = 4


def tensor(values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


@pytest.fixture
def odds():
    """A sure draft, a guess, a request that is not drafted, and one that has ended."""
    falling = [[rate**ahead for ahead in range(ROUND_TOKENS)] for rate in (0.9, 0.5, 0)]
    return tensor([*falling, [0] * ROUND_TOKENS], torch.float32)


@pytest.fixture
def drafts():
    return tensor([[10 * request + n for n in range(ROUND_TOKENS)] for request in range(4)])


@pytest.mark.parametrize(
    ("count", "shares"), [(3, [1, 1, 1, 0]), (13, [9, 3, 1, 0]), (28, [9, 9, 9, 1]), (36, [9] * 4)]
)
def test_rows_go_to_the_likeliest_tokens(odds, count, shares):
    assert rows.share_out(odds, count).diff().tolist() == shares


def test_rows_continue_their_requests_cache_and_spare_ones_touch_none(odds, drafts):
    table = tensor([[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12]])
    slots, starts = tensor([2, 0, 3, 1], torch.int64), tensor([0, 3, 4, 5, 7])
    fed = rows.lay_out(slots, starts, drafts, odds, 7, tensor([5, 6, 3, 0]), table, BLOCK)
    assert fed.tokens.tolist() == [0, 1, 2, 10, 20, 30, 31]
    assert fed.positions.tolist() == [3, 4, 5, 5, 0, 0, 1]
    assert fed.stored_at.tolist() == [31, 32, 33, 9, 40, rows.NO_SLOT, rows.NO_SLOT]
    assert fed.lengths.tolist() == [6, 6, 1, 2]
    assert fed.blocks.tolist() == [[7, 8, 9], [1, 2, 3], [10, 11, 12], [0, 0, 0]]


def test_choices_are_kept_up_to_the_first_that_the_draft_missed(odds, drafts):
    starts = tensor([0, 5, 7, 9, 11])
    choices = tensor([1, 2, 77, 4, 5, 11, 12, 21, 22, 31, 32], torch.int64)
    chosen, counts = torch.zeros_like(drafts, dtype=torch.int64), tensor([0] * 4)
    rows.accept(starts, drafts, odds, choices, chosen, counts)
    kept = [row[:count] for row, count in zip(chosen.tolist(), counts.tolist(), strict=True)]
    assert kept == [[1, 2, 77], [11, 12], [21], []]
