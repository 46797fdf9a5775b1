"""The experts of large steps: on a Hopper GPU, or else in Triton's interpreter."""

from types import SimpleNamespace as Space

import pytest
import torch
from torch.nn import functional
from vllm.config import CompilationMode

from ocrserve_vllm.decode import fused, sorted_experts, step
from ocrserve_vllm.decode.matvec import Experts
from ocrserve_vllm.ops.cuda import mlp

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WIDTH, INNER, EXPERTS, TOP_K = 256, 128, 8, 3
TOLERANCE = {"atol": 5e-3, "rtol": 5e-3}

pytestmark = [
    pytest.mark.skipif(
        DEVICE.type == "cuda" and not mlp.suits_fusing(DEVICE, torch.float16), reason="not Hopper"
    ),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),  # Of the rows that only fill a tile.
]


def rows(count):
    return torch.randn(count, WIDTH, device=DEVICE).half()


@pytest.fixture
def experts():
    torch.manual_seed(0)
    shapes = [(2 * INNER, WIDTH), (WIDTH, INNER)]
    shapes += [(EXPERTS, WIDTH), *((EXPERTS, *shape) for shape in shapes)]
    weights = (torch.randn(shape, device=DEVICE) / shape[-1] ** 0.5 for shape in shapes)
    return Experts(*(each.half() for each in weights), TOP_K)


def plain(x, experts):
    def gated(inner, outer):
        gate, up = (x.float() @ inner.float().T).chunk(2, -1)
        return functional.silu(gate) * up @ outer.float().T

    logits = functional.linear(x, experts.router).float()
    chosen = logits.argsort(dim=1, descending=True, stable=True)[:, :TOP_K]
    shares = torch.zeros_like(logits).scatter(1, chosen, logits.softmax(-1).gather(1, chosen))
    every = torch.stack(list(map(gated, experts.routed_in, experts.routed_out)), 1)
    return (
        gated(experts.shared_in, experts.shared_out) + (every * shares[..., None]).sum(1)
    ).half()


def test_experts_with_no_token_or_several_tiles_match_plain_torch(experts):
    x = rows(sorted_experts.ROWS + 3)
    x[:, 0], experts.router[2, 0], experts.router[5, 0] = 1, -9, 3
    experts.router[5, 1:] = 0
    chosen = functional.linear(x, experts.router).topk(TOP_K).indices
    assert (chosen == 2).sum() == 0 and (chosen == 5).sum() > sorted_experts.ROWS
    got = sorted_experts.run_experts(x, experts)
    torch.testing.assert_close(got, plain(x, experts), **TOLERANCE)


def test_ties_go_to_the_first_experts_and_a_broken_row_harms_no_other(experts):
    x = rows(5)
    experts.router.zero_()
    x[3] = torch.nan
    got, sound = sorted_experts.run_experts(x, experts), [0, 1, 2, 4]
    torch.testing.assert_close(got[sound], plain(x[sound], experts), **TOLERANCE)


@pytest.fixture
def install(experts, monkeypatch):
    monkeypatch.setattr(fused, "set_forward_context", lambda *_, **__: torch.no_grad())
    monkeypatch.setattr(step, "experts_of", lambda _: experts)
    monkeypatch.setattr(mlp, "suits_fusing", lambda *_: True)
    monkeypatch.setattr(sorted_experts, "MIN_TOKENS", 6)
    monkeypatch.setattr(sorted_experts, "CHECKED_TOKENS", 7)

    def install(stock):
        module = torch.nn.Module()
        module.forward = stock
        layer = Space(mlp=module, input_layernorm=Space(weight=rows(1)[0]))
        config = Space(compilation_config=Space(mode=CompilationMode.NONE))
        return module, fused.install_sorted([layer], config)

    return install


def test_only_a_large_step_takes_the_sorted_experts(install, experts):
    sizes, x = [], rows(6)
    module, entry = install(lambda x: sizes.append(len(x)) or plain(x, experts))
    assert entry == {"op": "many_experts", "backend": "cuda-triton", "fallback_reason": None}
    sizes.clear()
    for tokens in (5, 6):
        torch.testing.assert_close(module(x[:tokens]), plain(x[:tokens], experts), **TOLERANCE)
    assert sizes == [5]


def test_experts_that_answer_otherwise_stay_with_vllm(install, experts):
    module, entry = install(lambda x: 1.1 * plain(x, experts))
    assert "differs" in entry["fallback_reason"]
    assert torch.equal(module(x := rows(6)), 1.1 * plain(x, experts))
