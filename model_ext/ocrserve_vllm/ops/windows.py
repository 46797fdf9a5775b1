"""SAM attention's parts in plain torch: windows, and the relative-position bias."""

from collections.abc import Callable, Iterator
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from ocrserve_vllm.ops.base import HEAD_SIZE, SCALE, window_size

BiasedAttention = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]
"""(query, key, value, bias) to output, all with batch and heads as the first two axes."""


def partition(qkv: Tensor, padding: Tensor, window: int) -> tuple[Tensor, ...]:
    """Query, key and value, each (windows, heads, window², 64)."""
    views, grid, _, _, heads, _ = qkv.shape
    count = -(-grid // window)
    if count * window != grid:
        padded = qkv.new_empty(views, count * window, count * window, *padding.shape)
        padded[:, grid:] = padding
        padded[:, :grid, grid:] = padding
        padded[:, :grid, :grid] = qkv
        qkv = padded
    windows = qkv.view(views * count, window, count, window, -1).transpose(1, 2)
    by_token = windows.reshape(-1, window * window, 3, heads, HEAD_SIZE)
    return by_token.permute(2, 0, 3, 1, 4).contiguous().unbind()


def merge(attended: Tensor, window: int, out: Tensor) -> Tensor:
    """Undo `partition` into `out`, dropping the padding."""
    views, grid = out.shape[:2]
    count = -(-grid // window)
    windows = attended.transpose(1, 2).reshape(views * count, count, window, window, -1)
    padded = windows.transpose(1, 2).reshape(views, count * window, count * window, -1)
    return out.copy_(padded[:, :grid, :grid])


def bias_terms(query: Tensor, row_table: Tensor, column_table: Tensor) -> tuple[Tensor, Tensor]:
    """Each query's bias towards every key row and every key column: (..., window², window)."""
    window = window_size(row_table)
    offsets = _offsets(window, query.device)
    by_position = query.reshape(-1, window, window, HEAD_SIZE)
    rows = torch.einsum("byxc,ykc->byxk", by_position, row_table[offsets])
    columns = torch.einsum("byxc,xkc->byxk", by_position, column_table[offsets])
    shape = (*query.shape[:-1], window)
    return rows.reshape(shape), columns.reshape(shape)


def full_bias(rows: Tensor, columns: Tensor) -> Tensor:
    """The bias of every query towards every key."""
    return (rows.unsqueeze(-1) + columns.unsqueeze(-2)).flatten(-2)


def fold_bias(
    query: Tensor, key: Tensor, row_table: Tensor, column_table: Tensor, alignment: int
) -> tuple[Tensor, Tensor]:
    """A wider query and key, whose scaled product includes the bias.

    Each query carries its terms, and each key a code that picks two of them.
    """
    window = window_size(row_table)
    padding = (0, -2 * window % alignment)
    terms = torch.cat(bias_terms(query, row_table, column_table), dim=-1) / SCALE
    codes = F.pad(_position_codes(window, key.device, key.dtype), padding)
    return (
        torch.cat((query, F.pad(terms, padding)), dim=-1),
        torch.cat((key, codes.expand(*key.shape[:-2], -1, -1)), dim=-1),
    )


def chunks(heads: int, tokens: int, max_elements: int) -> Iterator[tuple[slice, list[slice]]]:
    """Runs of heads, each with runs of its queries, that have at most `max_elements` scores."""
    heads_at_once = max(1, max_elements // tokens**2)
    queries_at_once = min(tokens, max_elements // tokens)
    parts = [slice(first, first + queries_at_once) for first in range(0, tokens, queries_at_once)]
    return (
        (slice(first, first + heads_at_once), parts) for first in range(0, heads, heads_at_once)
    )


def attend_in_chunks(
    qkv: Tensor,
    padding: Tensor,
    row_table: Tensor,
    column_table: Tensor,
    out: Tensor,
    *,
    attend: BiasedAttention,
    max_bias_elements: int,
) -> Tensor:
    """SAM attention that never holds more than `max_bias_elements` of the bias."""
    window = window_size(row_table)
    tokens = window * window
    # Heads are independent, so they join the batch, where a chunk can cut between them.
    query, key, value = (
        part.view(-1, 1, tokens, HEAD_SIZE) for part in partition(qkv, padding, window)
    )
    attended = torch.empty_like(query)
    for heads, parts in chunks(len(query), tokens, max_bias_elements):
        rows, columns = bias_terms(query[heads], row_table, column_table)
        for part in parts:
            bias = full_bias(rows[:, :, part], columns[:, :, part])
            attended[heads, :, part] = attend(query[heads, :, part], key[heads], value[heads], bias)
    return merge(attended.view(-1, padding.shape[1], tokens, HEAD_SIZE), window, out)


@cache
def _position_codes(window: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Each key's row and column, one-hot."""
    keys = torch.arange(window * window, device="cpu")
    codes = torch.cat((F.one_hot(keys // window), F.one_hot(keys % window)), dim=-1)
    return codes.to(dtype).to(device)


@cache
def _offsets(window: int, device: torch.device) -> Tensor:
    """The table row for each (query position, key position)."""
    positions = torch.arange(window, device=device)
    return positions[:, None] - positions + (window - 1)
