"""The kernels for a large batch of drafts, against plain torch, in Triton's interpreter.

On a GPU, test_decode_engine runs them at their real sizes.
"""

from itertools import pairwise
from types import SimpleNamespace as Space

import pytest
import torch
from torch.nn import functional

from ocrserve_vllm.decode import draft_attention, draft_step, fused, head
from ocrserve_vllm.decode.draft_attention import PAGE
from ocrserve_vllm.decode.step import Paging
from ocrserve_vllm.ops.cuda import mlp
from tests.model_ext.plain_decoder import (
    DEVICE,
    HEADS,
    SIZE,
    WIDTH,
    Dense,
    Mixture,
    Norm,
    layer_with,
    weights,
)

pytestmark = pytest.mark.skipif(DEVICE != "cpu", reason="in float32 the tiles fit no GPU")

GROUPS, GROUPS_BESIDE_ENCODER, VOCABULARY = 4, 2, 2 * head.COLUMNS
# No row, rows across a page's edge and across a visit's, and lengths that fill whole visits.
COUNTS, LENGTHS = (3, 0, 9, 9, 1, 16), (3, 70, 68, 130, 128, 256)


@pytest.fixture(autouse=True)
def small_card(monkeypatch):
    torch.manual_seed(0)
    bandwidth = GROUPS_BESIDE_ENCODER * HEADS * draft_step.GIGABYTES_A_PROCESSOR
    monkeypatch.setattr(draft_step, "get_dram_gbps", lambda _: bandwidth)
    monkeypatch.setattr(mlp, "processors", lambda _: GROUPS * HEADS)
    monkeypatch.setattr(mlp, "suits_fusing", lambda *_: True)
    monkeypatch.setattr(head, "DEPTH", 16)
    monkeypatch.setattr(fused, "set_forward_context", lambda *_, **__: torch.no_grad())


@pytest.fixture
def model():
    table, weight = torch.randn(VOCABULARY, WIDTH), weights(VOCABULARY, WIDTH)
    layers = [layer_with(Dense()), layer_with(Mixture())]
    return Space(
        model=Space(layers=layers, norm=Norm(), embed_input_ids=lambda ids: table[ids]),
        lm_head=Space(weight=weight),
        config=Space(vocab_size=VOCABULARY),
        compute_logits=lambda x: x @ weight.T,
    )


def empty_paging(counts, lengths):
    """What no request has written is NaN. Also gives each row's position, and the starts."""
    each = max(lengths) // PAGE
    cache = torch.full((len(lengths) * each, PAGE, HEADS, 2 * SIZE), torch.nan).transpose(1, 2)
    pages = torch.randperm(len(cache)).view(len(lengths), each)
    own = [torch.arange(n - count, n) for count, n in zip(counts, lengths, strict=True)]
    slots = [row[at // PAGE] * PAGE + at % PAGE for row, at in zip(pages, own, strict=True)]
    paging = Paging(cache, pages.int(), torch.tensor(lengths).int(), torch.cat(slots))
    return paging, torch.cat(own), torch.tensor([0, *counts]).cumsum(0).int()


def plain_pass(decoder, tokens):
    """One request's last hidden states, and each layer's cache entries."""
    stream, entries = decoder.embed_input_ids(tokens), []
    for layer in decoder.layers:
        attention = layer.self_attn
        query, key, value = attention.qkv_proj(layer.input_layernorm(stream))[0].chunk(3, -1)
        parts = *attention.rotary_emb(torch.arange(len(tokens)), query, key), value
        query, key, value = (x.unflatten(1, (HEADS, SIZE)).transpose(0, 1) for x in parts)
        entries.append(torch.cat([key, value], -1).transpose(0, 1))
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        stream = stream + attention.o_proj(mixed.transpose(0, 1).flatten(1))[0]
        stream = stream + layer.mlp(layer.post_attention_layernorm(stream))
    return decoder.norm(stream), entries


@pytest.mark.parametrize(("beside", "groups"), [(False, GROUPS), (True, GROUPS_BESIDE_ENCODER)])
def test_the_drafts_get_the_states_of_a_plain_pass_over_each_whole_text(model, beside, groups):
    paging, positions, starts = empty_paging(COUNTS, LENGTHS)
    pagings = [paging._replace(cache=paging.cache.clone()) for _ in model.model.layers]
    fed, wanted = [], []
    for pages, count, length in zip(paging.pages, COUNTS, LENGTHS, strict=True):
        tokens, before = torch.randint(VOCABULARY, (length,)), torch.arange(length - count)
        hidden, entries = plain_pass(model.model, tokens)
        for each, own in zip(pagings, entries, strict=True):
            each.cache[pages[before // PAGE], :, before % PAGE] = own[before]
        fed.append(tokens[length - count :])
        wanted.append(hidden[length - count :])
    kernels = draft_step.DraftStep(model)
    kernels.leave_room(beside)
    got = kernels.run(torch.cat(fed), positions, starts, pagings)
    torch.testing.assert_close(got, torch.cat(wanted), atol=1e-4, rtol=1e-4)
    bounds = kernels.schedule(starts, paging).bounds.tolist()
    assert sum(start < end for start, end in pairwise(bounds)) == groups


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_request_whose_states_are_nan_harms_no_other():
    paging, _, starts = empty_paging((1, 1), (PAGE, PAGE))
    paging.cache[paging.pages[1, 0]] = 3
    schedule = draft_attention.schedule(starts, paging.lengths, paging.pages, 1, torch.tensor(1))
    got = draft_attention.attend(torch.randn(2, HEADS, SIZE), paging.cache, schedule, 1.0)
    assert got[0].isnan().all()
    torch.testing.assert_close(got[1], torch.full((HEADS, SIZE), 3.0))


def test_a_spare_row_writes_no_cache(model):
    paging, positions, starts = empty_paging((2,), (PAGE,))
    paging.cache.zero_()
    paging.slots.fill_(-1)
    draft_step.DraftStep(model).run(torch.tensor([1, 2]), positions, starts, [paging, paging])
    assert not paging.cache.any()


def test_the_head_takes_the_first_of_the_tokens_that_tie_when_rounded():
    x, weight = torch.randn(head.ROWS + 2, WIDTH).half(), weights(VOCABULARY, WIDTH).half()
    x[0], x[0, :2] = 0, 1
    weight[[7, 9, 300], :2] = torch.tensor([[8, 0], [8, 0.001], [8, 0.002]]).half()
    wanted = (x.float() @ weight.float().T).half().argmax(1)
    assert wanted[0] == 7 and wanted.max() > head.COLUMNS
    assert torch.equal(head.greedy(x, weight), wanted)


def install(model, block_size=PAGE):
    return fused.install_draft_step(model, Space(cache_config=Space(block_size=block_size)))


def test_kernels_that_match_the_model_are_offered_to_the_verifier(model):
    assert install(model) == {"op": "draft_step", "backend": "cuda-triton", "fallback_reason": None}
    assert isinstance(model.draft_step, draft_step.DraftStep)


def test_another_block_size_stays_with_vllm(model):
    assert install(model, 16) == {"op": "draft_step", "backend": "vllm", "fallback_reason": None}
    assert not hasattr(model, "draft_step")


@pytest.mark.parametrize("part", ["cache entry", "chosen token"])
def test_a_model_that_computes_otherwise_stays_with_vllm_and_says_why(model, part):
    if part == "cache entry":
        model.model.layers[0].self_attn.rotary_emb.cos_sin_cache.neg_()
    else:
        model.compute_logits = lambda x: -x @ model.lm_head.weight.T
    assert part in install(model)["fallback_reason"]
    assert not hasattr(model, "draft_step")
