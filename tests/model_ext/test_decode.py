"""The decode kernels against plain torch: on a GPU, or else in Triton's interpreter."""

from types import SimpleNamespace as Space

import pytest
import torch
from torch.nn import functional
from vllm.config import CompilationMode, CUDAGraphMode

from ocrserve_vllm.decode import attention, check, fused, grouped, matvec, rotation, step

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# No size is a power of two unless the real one is.
WIDTH, HEADS, SIZE, EXPERTS, TOP_K, ROUTED, SHARED = 48, 3, 16, 8, 3, 24, 40


@pytest.fixture(autouse=True)
def few_programs(monkeypatch):
    """The interpreter's time goes by the number of programs."""
    torch.manual_seed(0)
    monkeypatch.setattr(matvec, "TILES", dict.fromkeys(matvec.TILES, matvec.Tile(8, 32, 1)))
    monkeypatch.setattr(attention, "SPANS", 2)
    monkeypatch.setattr(check, "LENGTHS", (1, 65, 150))


def weights(*shape):
    return torch.randn(shape, device=DEVICE) / shape[-1] ** 0.5


class Linear:
    def __init__(self, outputs, inputs):
        self.weight = weights(outputs, inputs)

    def __call__(self, x):
        return x @ self.weight.T, None


class Norm:
    def __init__(self):
        self.weight, self.variance_epsilon = 1 + weights(WIDTH), 0.1

    def __call__(self, x):
        return functional.rms_norm(x, (WIDTH,), self.weight, self.variance_epsilon)


class Rotary:
    def __init__(self):
        angles = torch.arange(256.0, device=DEVICE)[:, None] * weights(SIZE // 2)
        self.turns = torch.polar(torch.ones_like(angles), angles)
        self.cos_sin_cache = torch.cat([angles.cos(), angles.sin()], -1)

    def __call__(self, positions, *tensors):
        pairs = [torch.complex(*x.unflatten(1, (HEADS, SIZE)).chunk(2, -1)) for x in tensors]
        turned = [pair * self.turns[positions, None] for pair in pairs]
        return [torch.cat([x.real, x.imag], -1).flatten(1) for x in turned]


def gated(x, inner, outer):
    gate, up = (x @ inner.T).chunk(2, -1)
    return functional.silu(gate) * up @ outer.T


class Dense:
    def __init__(self):
        self.gate_up_proj, self.down_proj = Linear(2 * SHARED, WIDTH), Linear(WIDTH, SHARED)

    def __call__(self, x):
        return gated(x, self.gate_up_proj.weight, self.down_proj.weight)


class Mixture:
    def __init__(self, renormalise=False):
        self.gate, self.shared_experts = Linear(EXPERTS, WIDTH), Dense()
        self.inner, self.outer = (
            weights(EXPERTS, 2 * ROUTED, WIDTH),
            weights(EXPERTS, WIDTH, ROUTED),
        )
        routed = Space(w13_weight=self.inner, w2_weight=self.outer)
        self.experts = Space(routed_experts=routed, moe_config=Space(experts_per_token=TOP_K))
        self.renormalise = renormalise

    def __call__(self, x):
        return self.forward(x)

    def forward(self, x):
        shares, chosen = self.gate(x)[0].softmax(-1).topk(TOP_K)
        shares = shares / shares.sum(-1, keepdim=True) if self.renormalise else shares
        every = torch.stack([gated(x, *pair) for pair in zip(self.inner, self.outer, strict=True)])
        picked = every[chosen, torch.arange(len(x))[:, None]]
        return self.shared_experts(x) + (picked * shares[..., None]).sum(1)


def layer_with(mlp):
    """A layer with the attribute names of vLLM's."""
    self_attn = Space(
        qkv_proj=Linear(3 * WIDTH, WIDTH), o_proj=Linear(WIDTH, WIDTH), rotary_emb=Rotary()
    )
    vars(self_attn).update(num_heads=HEADS, head_dim=SIZE, scaling=SIZE**-0.5)
    self_attn.attn = Space(layer_name="layer")
    norms = {"input_layernorm": Norm(), "post_attention_layernorm": Norm()}
    return Space(self_attn=self_attn, mlp=mlp, **norms)


def random_paging():
    return check.random_paging(HEADS, SIZE, weights(1))


def test_a_dense_layer_matches_plain_torch():
    layer, stream = layer_with(Dense()), weights(2, WIDTH)
    expected = stream + layer.mlp(layer.post_attention_layernorm(stream))
    step.add_mlp(layer, stream, stream)
    torch.testing.assert_close(stream, expected)


def test_experts_match_plain_torch():
    layer, stream = layer_with(Mixture()), weights(2, WIDTH)
    expected = stream + layer.mlp(layer.post_attention_layernorm(stream))
    step.add_mlp(layer, stream, stream)
    torch.testing.assert_close(stream, expected)


def test_tied_experts_are_each_chosen_once_from_the_first():
    layer, stream = layer_with(Mixture()), weights(1, WIDTH)
    mlp, x = layer.mlp, layer.post_attention_layernorm(stream)
    mlp.gate.weight.zero_()
    routed = sum(gated(x, mlp.inner[index], mlp.outer[index]) for index in range(TOP_K))
    expected = stream + mlp.shared_experts(x) + routed / EXPERTS
    step.add_mlp(layer, stream, stream)
    torch.testing.assert_close(stream, expected)


def test_a_padding_row_writes_no_cache_and_stays_finite():
    layer, stream, paging = layer_with(Dense()), weights(1, WIDTH), random_paging()
    paging.slots[0], paging.lengths[0] = -1, 0
    cache, before = paging.cache.clone(), stream.clone()
    step.add_attention(layer, stream, paging.lengths.long(), paging, stream)
    assert torch.equal(paging.cache, cache)
    assert torch.equal(stream, before)


@pytest.fixture
def install(monkeypatch):
    """Installs the kernels into one layer, whose stock calls are only noted."""
    monkeypatch.setattr(fused, "_unsuited", lambda *_: None)
    monkeypatch.setattr(fused, "set_forward_context", lambda *_, **__: torch.no_grad())
    context = Space(cudagraph_runtime_mode=CUDAGraphMode.NONE)
    monkeypatch.setattr(fused, "get_forward_context", lambda: context)

    def install(layer):
        calls, table = [], weights(9, WIDTH)
        decoder = Space(layers=[layer], norm=Norm(), embed_input_ids=lambda ids: table[ids])
        model = Space(model=decoder, forward=lambda *args: calls.append(args))
        return model, fused.install(model, None), calls

    return install


def test_a_lone_decode_takes_the_fused_step_and_a_prompt_does_not(install, monkeypatch):
    layer, paging = layer_with(Mixture()), random_paging()
    model, entry, stock_calls = install(layer)
    assert entry == {"op": "decode_step", "backend": "cuda-triton", "fallback_reason": None}
    metadata = Space(max_query_len=1, seq_lens=paging.lengths, block_table=paging.pages)
    found = (metadata, None, paging.cache, paging.slots)
    monkeypatch.setattr(fused, "get_attention_context", lambda _: found)

    ids, positions = torch.tensor([[4], [0]], device=DEVICE)
    stream = model.model.embed_input_ids(ids)
    # With one key, attention returns its value.
    value = layer.self_attn.qkv_proj(layer.input_layernorm(stream))[0][:, -WIDTH:]
    stream = stream + layer.self_attn.o_proj(value)[0]
    stream = stream + layer.mlp(layer.post_attention_layernorm(stream))
    torch.testing.assert_close(model.forward(ids, positions), model.model.norm(stream))
    assert not stock_calls

    metadata.max_query_len = 2
    model.forward(ids.repeat(2), positions.repeat(2))
    assert len(stock_calls) == 1


def test_a_model_that_routes_otherwise_keeps_vllms_step_and_says_so(install):
    model, entry, stock_calls = install(layer_with(Mixture(renormalise=True)))
    assert entry["backend"] == "vllm"
    assert "the MLP block differs" in entry["fallback_reason"]
    model.forward(None, torch.zeros(1))
    assert len(stock_calls) == 1


@pytest.mark.parametrize("wrong", [lambda *_: None, lambda *args: args[-1].fill_(torch.nan), None])
def test_a_broken_kernel_is_never_installed(install, monkeypatch, wrong):
    monkeypatch.setattr(step, "add_attention", wrong)
    _, entry, _ = install(layer_with(Dense()))
    assert entry["backend"] == "vllm"
    assert entry["fallback_reason"]


@pytest.fixture
def install_grouped(monkeypatch):
    monkeypatch.setattr(fused, "set_forward_context", lambda *_, **__: torch.no_grad())
    monkeypatch.setitem(globals(), "ROUTED", 32)
    monkeypatch.setitem(globals(), "SHARED", 64)
    config = Space(compilation_config=Space(mode=CompilationMode.NONE))
    return lambda layer: fused.install_grouped([layer_with(Dense()), layer], config)


def test_a_draft_takes_the_grouped_experts_and_a_larger_step_does_not(install_grouped, monkeypatch):
    layer, x = layer_with(Mixture()), torch.randn(grouped.MAX_TOKENS + 1, WIDTH, device=DEVICE)
    expected, run, sizes = layer.mlp(x), grouped.run_experts, []
    assert install_grouped(layer)["backend"] == "cuda-triton"
    monkeypatch.setattr(grouped, "run_experts", lambda x, e: sizes.append(len(x)) or run(x, e))
    for tokens in (1, 9, len(x)):
        torch.testing.assert_close(layer.mlp(x[:tokens]), expected[:tokens])
    assert sizes == [1, 9]


def test_experts_that_are_routed_otherwise_stay_with_vllm(install_grouped):
    layer = layer_with(Mixture(renormalise=True))
    assert "differs" in install_grouped(layer)["fallback_reason"]
    assert "forward" not in vars(layer.mlp)


@pytest.fixture
def install_rotation(monkeypatch):
    monkeypatch.setattr(fused, "set_forward_context", lambda *_, **__: torch.no_grad())
    layer = layer_with(Dense())
    layer.self_attn.forward = lambda *_: "stock"
    config = Space(compilation_config=Space(mode=CompilationMode.NONE))
    return lambda: (layer.self_attn, fused.install_rotation([layer], config))


def test_a_large_step_rotates_and_stores_in_one_kernel(install_rotation, monkeypatch):
    attention, entry = install_rotation()
    assert entry == {"op": "rotate_and_store", "backend": "cuda-triton", "fallback_reason": None}
    paging, x, given = random_paging(), weights(3, WIDTH), []
    positions, wanted = paging.lengths.long() - 1, paging.cache.clone()
    query, key, value = attention.qkv_proj(x)[0].chunk(3, -1)
    query, key = attention.rotary_emb(positions, query, key)
    paging.slots[1] = -1  # A padding row.
    for row in (0, 2):
        page, place = divmod(int(paging.slots[row]), check.PAGE)
        wanted[page, :, place] = torch.cat([y[row].view(HEADS, SIZE) for y in (key, value)], -1)

    def attn(*arguments):
        given.extend(arguments)
        return arguments[0]

    attention.attn, attn.layer_name, context = (
        attn,
        "layer",
        [None, None, paging.cache, paging.slots],
    )
    monkeypatch.setattr(fused, "get_attention_context", lambda _: context)
    torch.testing.assert_close(attention.forward(positions, x), attention.o_proj(query)[0])
    torch.testing.assert_close(paging.cache, wanted)
    assert given[1:] == [None, None]
    context[-1] = None
    assert attention.forward(positions, x) == "stock"


def test_a_rotation_that_stores_nothing_is_never_installed(install_rotation, monkeypatch):
    monkeypatch.setattr(rotation, "rotate_and_store", lambda qkv, *_: qkv.chunk(3, -1)[0])
    attention, entry = install_rotation()
    assert "the cache entry differs" in entry["fallback_reason"]
    assert attention.forward() == "stock"
