"""The n-gram ban on tokens that live on the device, without waiting for the device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from vllm.utils.torch_utils import async_tensor_h2d

from ocrserve_vllm.repetition import TokenBan


class History(NamedTuple):
    """By request slot: prompt and output tokens, where the output starts, and where it ends."""

    tokens: torch.Tensor
    starts: torch.Tensor
    ends: torch.Tensor


def apply_ban(
    ban: TokenBan, logits: torch.Tensor, rows: torch.Tensor, history: History, slots: torch.Tensor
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


class SlotBans:
    """Each request's ban, by its slot in vLLM's newer runner."""

    def __init__(self, req_states: Any, slots: int) -> None:
        self._states = req_states
        self._bans: dict[int, TokenBan] = {}
        self._has_ban = np.zeros(slots, dtype=bool)

    def assign(self, slot: int, ban: TokenBan | None) -> bool:
        """Whether the slot's new request has a ban that can fire."""
        self._has_ban[slot] = False
        if ban is not None and ban.can_fire:
            self._bans[slot], self._has_ban[slot] = ban, True
        return bool(self._has_ban[slot])

    def any_in(self, slots: np.ndarray) -> bool:
        return bool(self._has_ban[slots].any())

    def apply(self, logits: torch.Tensor, slots: np.ndarray) -> None:
        """`logits` has one row for each of `slots`."""
        groups: dict[TokenBan, list[tuple[int, int]]] = {}
        for row in np.flatnonzero(self._has_ban[slots]).tolist():
            slot = int(slots[row])
            groups.setdefault(self._bans[slot], []).append((row, slot))
        states = self._states
        history = History(states.all_token_ids.gpu, states.prompt_len.gpu, states.total_len.gpu)
        for ban, members in groups.items():
            pairs = async_tensor_h2d(members, device=logits.device, dtype=torch.int64)
            apply_ban(ban, logits, pairs[:, 0], history, pairs[:, 1])
