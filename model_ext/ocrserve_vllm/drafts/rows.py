# mypy: disable-error-code="no-untyped-def"
"""From drafts to the rows that the model is run on, and from its choices to the tokens to keep.

In torch this takes fifty launches, which a page that is alone would notice.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ocrserve_vllm.drafts.script import ROUND_TOKENS

NO_SLOT = -1
"""Marks a request that pads a batch to its graph's size; in the cache, a token that is not kept."""
_WIDTH, _LANES = tl.constexpr(ROUND_TOKENS), tl.constexpr(triton.next_power_of_2(ROUND_TOKENS))
_NO_SLOT = tl.constexpr(NO_SLOT)


class Rows(NamedTuple):
    """The first four are by row, and the others by request."""

    tokens: Tensor
    positions: Tensor
    stored_at: Tensor
    slots: Tensor
    lengths: Tensor
    blocks: Tensor


def share_out(odds: Tensor, count: int) -> Tensor:
    """Where each request starts among `count` rows, which go to the likeliest tokens.

    Odds fall along a draft, so a request's rows hold the start of its own.
    """
    edges = torch.arange(0, odds.numel() + 1, ROUND_TOKENS, dtype=torch.int32, device=odds.device)
    if count == odds.numel():
        return edges
    likeliest = odds.view(-1).argsort(descending=True, stable=True)[:count]
    return torch.searchsorted(likeliest.int().sort().values, edges, out_int32=True)


@triton.jit
def _lay_out(
    slots, starts, drafts, odds, computed, table,
    tokens, positions, stored_at, row_slots, lengths, blocks,
    BLOCK: tl.constexpr, BLOCKS: tl.constexpr, BLOCK_LANES: tl.constexpr,
):  # fmt: skip
    request, lane, index = tl.program_id(0), tl.arange(0, _LANES), tl.arange(0, BLOCK_LANES)
    slot, start = tl.load(slots + request), tl.load(starts + request)
    count = tl.load(starts + request + 1) - start
    # Spare rows of a request that has ended read block 0, which vLLM gives to no request.
    live = tl.load(odds + request * _WIDTH) > 0
    first = tl.load(computed + slot, mask=live, other=0)
    row, position, used = start + lane, first + lane, lane < count
    held = tl.where(live, BLOCKS, 0)
    block = tl.load(table + slot * BLOCKS + position // BLOCK, position // BLOCK < held, other=0)
    place = tl.where(live, block.to(tl.int64) * BLOCK + position % BLOCK, _NO_SLOT)
    tl.store(tokens + row, tl.load(drafts + request * _WIDTH + lane, mask=used), mask=used)
    tl.store(positions + row, position, mask=used)
    tl.store(stored_at + row, place, mask=used)
    tl.store(row_slots + row, slot, mask=used)
    tl.store(lengths + request, first + count)
    own = tl.load(table + slot * BLOCKS + index, mask=index < held, other=0)
    tl.store(blocks + request * BLOCKS + index, own, mask=index < BLOCKS)


def lay_out(
    slots: Tensor,
    starts: Tensor,
    drafts: Tensor,
    odds: Tensor,
    count: int,
    computed: Tensor,
    table: Tensor,
    block: int,
) -> Rows:
    """By slot, `computed` has the tokens in the cache, and `table` the blocks that hold them."""
    blocks = table.shape[1]
    by_row = (slots.new_empty(count) for _ in range(4))
    rows = Rows(*by_row, table.new_empty(len(slots)), table.new_empty((len(slots), blocks)))  # type: ignore[call-arg]
    _lay_out[(len(slots),)](
        slots, starts, drafts, odds, computed, table, *rows,
        block, blocks, triton.next_power_of_2(blocks), num_warps=1,
    )  # fmt: skip
    return rows


@triton.jit
def _accept(starts, drafts, odds, choices, chosen, counts):
    request, lane = tl.program_id(0), tl.arange(0, _LANES)
    start, own = tl.load(starts + request), request * _WIDTH + lane
    used = lane < tl.load(starts + request + 1) - start
    before = tl.load(choices + start + lane - 1, mask=used & (lane > 0), other=0)
    follows = (lane == 0) | (before == tl.load(drafts + own, mask=used, other=0))
    follows &= tl.load(odds + own, mask=used, other=0.0) > 0
    tl.store(chosen + own, tl.load(choices + start + lane, mask=used, other=0), mask=lane < _WIDTH)
    tl.store(counts + request, tl.min(tl.where(follows, _WIDTH, lane), 0))


def accept(
    starts: Tensor, drafts: Tensor, odds: Tensor, choices: Tensor, chosen: Tensor, counts: Tensor
) -> None:
    """Writes each request's choices, and how many of them follow from tokens that it chose."""
    _accept[(len(drafts),)](starts, drafts, odds, choices, chosen, counts, num_warps=1)
