"""The fused head: on a Hopper GPU, or else in Triton's interpreter."""

from contextlib import nullcontext
from types import SimpleNamespace as Space

import pytest
import torch

from ocrserve_vllm.decode import fused, head
from ocrserve_vllm.ops.cuda import mlp

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
DTYPE = torch.bfloat16 if DEVICE.type == "cuda" else torch.float16  # The interpreter needs this.
TOKENS, WIDTH = 3 * head.COLUMNS, 128

pytestmark = pytest.mark.skipif(
    DEVICE.type == "cuda" and not mlp.suits_fusing(DEVICE, DTYPE), reason="not Hopper"
)


def normal(*shape):
    return torch.randn(shape, device=DEVICE).to(DTYPE)


def logits_of(hidden, weight):
    return (hidden.float() @ weight.float().T).bfloat16()


@pytest.fixture
def weight():
    torch.manual_seed(0)
    return normal(TOKENS, WIDTH)


def test_the_choices_are_those_of_rounded_logits(weight):
    hidden = normal(head.ROWS + 3, WIDTH)
    assert torch.equal(head.top_tokens(hidden, weight), logits_of(hidden, weight).argmax(-1))


def test_of_tied_tokens_the_first_wins_within_a_tile_and_across_them(weight):
    first = head.COLUMNS + 5
    weight[[first, first + 9, 2 * head.COLUMNS + 1]] = hidden = normal(1, WIDTH)
    assert head.top_tokens(hidden, weight).tolist() == [first]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_negative_logits_have_a_top_and_a_broken_row_still_gets_a_token(weight):
    weight, hidden = weight.abs(), -normal(2, WIDTH).abs()
    weight[300] /= 2
    hidden[1] = torch.nan
    sound, broken = head.top_tokens(hidden, weight).tolist()
    assert sound == 300 and 0 <= broken < TOKENS


@pytest.fixture
def install(weight, monkeypatch):
    monkeypatch.setattr(head, "suits", lambda _: True)
    monkeypatch.setattr(fused, "set_forward_context", lambda *_: nullcontext())

    def install(compute_logits):
        decoder = Space(lm_head=Space(weight=weight), compute_logits=compute_logits)
        model = Space(language_model=decoder)
        return model, fused.install_head(model, config=None)

    return install


def test_only_a_large_round_takes_the_kernel(install, weight):
    sizes = []
    model, entry = install(lambda hidden: sizes.append(len(hidden)) or logits_of(hidden, weight))
    assert entry == {"op": "top_tokens", "backend": "cuda-triton", "fallback_reason": None}
    sizes.clear()
    for rows in (9, head.ROWS):
        hidden = normal(rows, WIDTH)
        assert torch.equal(model.top_tokens(hidden), logits_of(hidden, weight).argmax(-1))
    assert sizes == [9]


@pytest.mark.parametrize(
    ("published", "reason"),
    [(lambda x: -x, "differs"), (lambda x: x[:, :-1], "padded"), (lambda x: x[0], "IndexError")],
)
def test_a_head_that_fails_its_check_is_reported_and_left_to_vllm(
    install, weight, published, reason
):
    model, entry = install(lambda hidden: published(logits_of(hidden, weight)))
    assert reason in entry["fallback_reason"] and not hasattr(model, "top_tokens")
