"""The n-gram ban on tokens that live on the device, without waiting for the device."""

from typing import NamedTuple

import torch

from ocrserve_vllm.repetition import Ban


class History(NamedTuple):
    """By request slot: prompt and output tokens, where the output starts, and where it ends."""

    tokens: torch.Tensor
    starts: torch.Tensor
    ends: torch.Tensor


def apply_ban(
    ban: Ban, logits: torch.Tensor, rows: torch.Tensor, history: History, slots: torch.Tensor
) -> None:
    """In those `rows` of `logits`, whose requests are in `slots`, rule out what `ban` forbids."""
    if not ban.can_fire:
        return
    places = history.ends[slots, None] + torch.arange(-ban.window, 0, device=slots.device)
    recent = history.tokens[slots[:, None], places.clamp(min=0)]
    runs = recent.unfold(1, ban.size, 1)
    closers = runs[..., -1].long()
    hits = (runs[..., :-1] == recent[:, None, 1 - ban.size :]).all(-1)
    hits &= places[:, : runs.shape[1]] >= history.starts[slots, None]
    for token in ban.exempt:
        hits &= closers != token
    # Adding, as one token may close several runs and only some of them hit.
    penalties = torch.where(hits, -torch.inf, 0.0).to(logits.dtype)
    logits[rows] = logits[rows].scatter_add_(1, closers, penalties)
