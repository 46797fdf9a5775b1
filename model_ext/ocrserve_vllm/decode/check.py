"""The start-up check of the decode kernels, on the actual device and the loaded weights."""

from collections.abc import Callable
from typing import Any

import torch

from ocrserve_vllm.decode import head, rotation, step
from ocrserve_vllm.decode.matvec import Experts

# One key, part of a page, a page and one more, and several spans.
LENGTHS = (1, 40, 65, 150)
PAGE = 64
# In rounding steps of the dtype, and never tighter than reordered fp32 sums allow.
TOLERANCE_STEPS = 4
LEAST_TOLERANCE = 1e-4
# Rounding may swap a token's last chosen expert for an equally likely one.
SWAPPED, SWAPPED_SHARE = 2, 0.05


class Mismatch(Exception):
    """A kernel's result is not the reference's."""


def random_paging(heads: int, size: int, like: torch.Tensor) -> step.Paging:
    """A cache laid out as vLLM's, with its pages shuffled among the requests."""
    generator = torch.Generator().manual_seed(0)
    each = -(-max(LENGTHS) // PAGE)
    cache = torch.randn(len(LENGTHS) * each, PAGE, heads, 2 * size, generator=generator)
    pages = torch.randperm(len(cache), generator=generator).view(len(LENGTHS), each)
    last = torch.tensor(LENGTHS) - 1
    slots = pages[range(len(LENGTHS)), last // PAGE] * PAGE + last % PAGE
    indices = (pages.int(), last.int() + 1, slots)
    return step.Paging(cache.to(like).transpose(1, 2), *(x.to(like.device) for x in indices))


def plain_attention(query: torch.Tensor, paging: step.Paging, scale: float) -> torch.Tensor:
    rows = []
    for q, pages, length in zip(query.float(), paging.pages, paging.lengths.tolist(), strict=True):
        own = paging.cache[pages.long()].transpose(0, 1).flatten(1, 2)[:, :length]
        keys, values = own.float().chunk(2, -1)
        weights = ((keys * q[:, None]).sum(-1) * scale).softmax(-1)
        rows.append((values * weights[..., None]).sum(1))
    return torch.stack(rows).to(query.dtype)


def _compare(name: str, got: torch.Tensor, wanted: torch.Tensor, spared: int = 0) -> None:
    """Raise unless every row but the `spared` worst is close to the reference's."""
    limits = torch.finfo(wanted.dtype)
    got, wanted = got.double().flatten(1), wanted.double().flatten(1)
    errors = (got - wanted).norm(dim=1) / wanted.norm(dim=1).clamp(min=limits.tiny)
    error = errors.sort().values[-1 - spared].item()
    if not error <= max(TOLERANCE_STEPS * limits.eps, LEAST_TOLERANCE):
        raise Mismatch(f"{name} differs from the reference by {error:.2g}")


def _random_rows(width: int, like: torch.Tensor, count: int) -> torch.Tensor:
    return torch.randn(count, width, generator=torch.Generator().manual_seed(1)).to(like)


def _random_step(layer: Any) -> tuple[torch.Tensor, torch.Tensor, step.Paging]:
    """Its rows, their positions, and their cache."""
    attention, like = layer.self_attn, layer.input_layernorm.weight
    paging = random_paging(attention.num_heads, attention.head_dim, like)
    return _random_rows(len(like), like, len(LENGTHS)), paging.lengths.long() - 1, paging


def _check_cache(
    attention: Any, x: torch.Tensor, positions: torch.Tensor, paging: step.Paging
) -> torch.Tensor:
    """That it has the keys and values of `x`. Gives the reference's queries, by head."""
    query, key, value = attention.qkv_proj(x)[0].chunk(3, -1)
    query, key, value = (
        each.unflatten(1, (attention.num_heads, -1))
        for each in (*attention.rotary_emb(positions, query, key), value)
    )
    entries = paging.cache[paging.slots // PAGE, :, paging.slots % PAGE]
    _compare("the cache entry", entries, torch.cat([key, value], -1))
    return query


def check_rotation(layer: Any) -> None:
    attention, (x, positions, paging) = layer.self_attn, _random_step(layer)
    qkv, rotations = attention.qkv_proj(x)[0], attention.rotary_emb.cos_sin_cache
    got = rotation.rotate_and_store(qkv, rotations, positions, paging.slots, paging.cache)
    _compare("the query", got, _check_cache(attention, x, positions, paging))


def check_layer(layer: Any) -> None:
    """Compare both halves of the fused layer with the layer's own modules."""
    attention, (stream, positions, paging) = layer.self_attn, _random_step(layer)

    got = torch.zeros_like(stream)
    step.add_attention(layer, stream, positions, paging, got)
    query = _check_cache(attention, layer.input_layernorm(stream), positions, paging)
    mixed = plain_attention(query, paging, attention.scaling)
    _compare("the attention block", got, attention.o_proj(mixed.flatten(1))[0])

    got = torch.zeros_like(stream)
    step.add_mlp(layer, stream, got)
    _compare("the MLP block", got, layer.mlp(layer.post_attention_layernorm(stream)), SWAPPED)


def check_experts(
    layer: Any, run: Callable[[torch.Tensor, Experts], torch.Tensor], count: int
) -> None:
    like = layer.input_layernorm.weight
    rows = _random_rows(len(like), like, count)
    got = run(rows, step.experts_of(layer.mlp))
    _compare("the experts' answer", got, layer.mlp(rows), SWAPPED + int(SWAPPED_SHARE * count))


def check_head(language_model: Any) -> None:
    """The model's own logits must put each of our choices within a rounding of the top."""
    weight = language_model.lm_head.weight
    rows = _random_rows(weight.shape[1], weight, head.ROWS)
    logits = language_model.compute_logits(rows).float()
    if logits.shape[1] != len(weight):
        raise Mismatch("the head's weight is padded")
    top, chosen = logits.amax(1), logits.gather(1, head.top_tokens(rows, weight)[:, None])[:, 0]
    if not (top - chosen <= top.abs() * torch.finfo(torch.bfloat16).eps).all():
        raise Mismatch("a top token differs from the reference's")
