"""A small decoder in plain torch, with the attribute names of vLLM's."""

from types import SimpleNamespace as Space

import torch
from torch.nn import functional

from ocrserve_vllm.decode import check

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# No size is a power of two unless the real one is.
WIDTH, HEADS, SIZE, EXPERTS, TOP_K, ROUTED, SHARED = 48, 3, 16, 8, 3, 24, 40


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
    self_attn = Space(
        qkv_proj=Linear(3 * WIDTH, WIDTH), o_proj=Linear(WIDTH, WIDTH), rotary_emb=Rotary()
    )
    vars(self_attn).update(num_heads=HEADS, head_dim=SIZE, scaling=SIZE**-0.5)
    self_attn.attn = Space(layer_name="layer")
    norms = {"input_layernorm": Norm(), "post_attention_layernorm": Norm()}
    return Space(self_attn=self_attn, mlp=mlp, **norms)


def random_paging():
    return check.random_paging(HEADS, SIZE, weights(1))
