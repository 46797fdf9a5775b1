# mypy: disable-error-code="no-untyped-def"
"""The decoder's pass over a large batch of drafts on Hopper, on vLLM's own DeepSeek modules."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.testing import get_dram_gbps

from ocrserve_vllm.decode import draft_attention, head
from ocrserve_vllm.decode.draft_attention import PAGE, Schedule
from ocrserve_vllm.decode.step import Paging
from ocrserve_vllm.ops.cuda import mlp

MIN_REQUESTS = 32
"""Fewer cannot be shared out evenly, so they go to FlashAttention, which splits a request."""
GIGABYTES_A_PROCESSOR = 55
"""Of the card's nominal bandwidth, what one processor of the attention kernel can use."""


@triton.jit
def _rotate_and_store(
    qkv, rotations, positions, slots, cache, page_stride, head_stride, slot_stride,
    HEADS: tl.constexpr, LANES: tl.constexpr, SIZE: tl.constexpr, PAGE: tl.constexpr,
):  # fmt: skip
    """Rotates a row's query in place. Its key and value go to the cache, but for slot -1."""
    HALF: tl.constexpr = SIZE // 2
    row, heads, dims = tl.program_id(0), tl.arange(0, LANES)[:, None], tl.arange(0, HALF)
    angles, slot = rotations + tl.load(positions + row) * SIZE + dims, tl.load(slots + row)
    cos, sin = tl.load(angles).to(tl.float32), tl.load(angles + HALF).to(tl.float32)
    cache += slot // PAGE * page_stride + slot % PAGE * slot_stride
    for part in tl.static_range(3):  # Query, key and value.
        source = qkv + ((3 * row + part) * HEADS + heads) * SIZE + dims
        target, wanted = source, heads < HEADS
        low, high = tl.load(source, wanted), tl.load(source + HALF, wanted)
        if part < 2:
            low, high = low * cos - high * sin, high * cos + low * sin
        if part > 0:
            target = cache + heads.to(tl.int64) * head_stride + (part - 1) * SIZE + dims
            wanted &= slot >= 0
        tl.store(target, low, wanted)
        tl.store(target + HALF, high, wanted)


def add_attention(
    layer: Any, stream: Tensor, positions: Tensor, paging: Paging, schedule: Schedule, out: Tensor
) -> None:
    """Add the layer's attention over the normed `stream` to `out`, and extend the cache."""
    attention, cache = layer.self_attn, paging.cache
    heads, size = attention.num_heads, attention.head_dim
    qkv, _ = attention.qkv_proj(layer.input_layernorm(stream))
    _rotate_and_store[(len(qkv),)](
        qkv, attention.rotary_emb.cos_sin_cache, positions, paging.slots, cache,
        *cache.stride()[:3], heads, triton.next_power_of_2(heads), size, PAGE,
    )  # fmt: skip
    query = qkv.view(len(qkv), -1, size)[:, :heads]
    mixed = draft_attention.attend(query, cache, schedule, attention.scaling)
    out.addmm_(mixed.flatten(1), attention.o_proj.weight.T)


def suits(language_model: Any, block_size: int) -> bool:
    weight = language_model.lm_head.weight
    is_hopper = mlp.suits_fusing(weight.device, weight.dtype)
    is_padded = len(weight) != language_model.config.vocab_size
    return is_hopper and block_size == PAGE and head.suits(weight) and not is_padded


class DraftStep:
    def __init__(self, language_model: Any) -> None:
        self._decoder, self._head = language_model.model, language_model.lm_head.weight
        device, heads = self._head.device, self._decoder.layers[0].self_attn.num_heads
        self._groups = max(mlp.processors(device) // heads, 1)
        enough = int(get_dram_gbps(device.index) / GIGABYTES_A_PROCESSOR / heads)
        self._groups_beside_encoder = min(max(enough, 1), self._groups)
        self._used_groups = torch.full((), self._groups, dtype=torch.int32, device=device)

    def leave_room(self, for_encoder: bool) -> None:
        """This also holds for graphs that were captured before."""
        self._used_groups.fill_(self._groups_beside_encoder if for_encoder else self._groups)

    def schedule(self, starts: Tensor, paging: Paging) -> Schedule:
        groups = self._groups, self._used_groups
        return draft_attention.schedule(starts, paging.lengths, paging.pages, *groups)

    def run(
        self, tokens: Tensor, positions: Tensor, starts: Tensor, pagings: list[Paging]
    ) -> Tensor:
        """The last hidden states. Each request's rows begin at its entry in `starts`."""
        stream, schedule = self._decoder.embed_input_ids(tokens), self.schedule(starts, pagings[0])
        for layer, paging in zip(self._decoder.layers, pagings, strict=True):
            add_attention(layer, stream, positions, paging, schedule, stream)
            stream += layer.mlp(layer.post_attention_layernorm(stream))
        return self._decoder.norm(stream)  # type: ignore[no-any-return]

    def choose(self, hidden: Tensor) -> Tensor:
        return head.greedy(hidden, self._head)
