"""Drafts from the host, for vLLM's older model runner, which the CPU and Ascend builds use.

The engine is started with one of vLLM's own proposers, whose drafts are replaced by ours.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from vllm.v1.outputs import DraftTokenIds, SamplerOutput

from ocrserve_vllm.drafts.proposer import propose
from ocrserve_vllm.drafts.script import Scripts, asked_for

LEAST_ODDS = 0.25
"""Drafts may differ in length here, and each token costs time, so a long shot is left out."""
NO_TOKEN = -1


class HostDrafter:
    def __init__(self, runner: Any, scripts: Scripts) -> None:
        self._runner, self._scripts = runner, scripts
        self.revise = scripts.revise
        runner.take_draft_token_ids = self._drafts
        if runner.device.type == "cpu":
            runner.rejection_sampler = partial(verify, runner.sampler)
        propose(scripts.unpack(b""), scripts.table[:1], 1, LEAST_ODDS)  # Compiles it.

    def _drafts(self) -> DraftTokenIds:
        names = list(self._runner.input_batch.req_ids)
        return DraftTokenIds(names, [self._draft(self._runner.requests[name]) for name in names])

    def _draft(self, request: Any) -> list[int]:
        asked = asked_for(request.sampling_params)
        if not (asked and request.output_token_ids):
            return []
        answer = self._scripts.table[np.array(request.output_token_ids)]
        count = self._runner.num_spec_tokens
        return propose(self._scripts.latest(*asked), answer, count, LEAST_ODDS)


def verify(
    sampler: Any, drafts: Any, _probabilities: None, logits: torch.Tensor, sampling: Any
) -> SamplerOutput:
    """In place of vLLM's rejection sampler, which fails on a CPU without Triton.

    Drafted requests are greedy. Each of the others has one row, its last, which `sampler` takes.
    """
    last = drafts.bonus_logits_indices.long()
    chosen = logits.max(-1).indices  # As `argmax`, which takes six times as long on a CPU.
    sampled = sampler(logits[last], replace(sampling, max_num_logprobs=None)).sampled_token_ids
    chosen[last] = sampled.flatten().long()

    counts, ahead = (
        torch.tensor(drafts.num_draft_tokens)[:, None],
        torch.arange(drafts.max_spec_len + 1),
    )
    rows = last[:, None] - (counts - ahead).clamp(min=0)
    confirms = torch.zeros_like(chosen, dtype=torch.bool)
    targets = drafts.target_logits_indices.long()
    confirms[targets] = chosen[targets] == drafts.draft_token_ids
    is_kept = torch.ones_like(rows, dtype=torch.bool)
    is_kept[:, 1:] = confirms[rows[:, :-1]].cumprod(1)

    logprobs = None
    if sampling.max_num_logprobs is not None:
        scores = sampler.compute_logprobs(logits[rows.flatten()])
        logprobs = sampler.gather_logprobs(
            scores, sampling.max_num_logprobs, chosen[rows].flatten()
        )
    return SamplerOutput(chosen[rows].where(is_kept, NO_TOKEN).int(), logprobs)


def restore_ban(runner: Any) -> None:
    """vLLM refuses logits processors beside speculation, since they would not see the drafts.

    A request with the ban gets none, and its one token a step passes through the processors.
    """
    from ocrserve_vllm.decode.ban_processor import BanProcessor

    ban = BanProcessor(runner.vllm_config, runner.device, is_pin_memory=False)
    runner.input_batch.logitsprocs.non_argmax_invariant.append(ban)
