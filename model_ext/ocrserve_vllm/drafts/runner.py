"""Runs the rounds of `scheduler` on vLLM's newer model runner, without waiting for the device.

Each round keeps the model's own choices up to the first that differs from the draft.
"""

import dataclasses
from typing import Any

import numpy as np
import torch
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.outputs import LogprobsTensors
from vllm.v1.worker.gpu.input_batch import InputBatch
from vllm.v1.worker.gpu.model_runner import GPUModelRunner
from vllm.v1.worker.gpu.sample.logprob import compute_topk_scores

from ocrserve_vllm.decode.burst_worker import BurstRunner
from ocrserve_vllm.drafts.scheduler import ROUNDS_FIELD, DraftScheduler, Rounds
from ocrserve_vllm.drafts.script import Scripts, asked_for
from ocrserve_vllm.drafts.verifier import Verifier


def obstacle(runner: Any) -> str | None:
    """What in this engine's settings the rounds were not written for."""
    config = runner.vllm_config
    backends = [group.backend.get_name() for groups in runner.attn_groups for group in groups]
    obstacles = {
        "several devices": config.parallel_config.world_size_across_dp > 1,
        "synchronous scheduling": not config.scheduler_config.async_scheduling,
        "this attention backend": backends != ["FLASH_ATTN"],
        "LoRA": config.lora_config is not None,
        "cache transfer": config.kv_transfer_config is not None,
        "watermarks": config.watermark_config is not None,
    }
    return next((name for name, applies in obstacles.items() if applies), None)


class DraftRunner(BurstRunner):
    _rounds: Rounds | None = None

    @classmethod
    @torch.inference_mode()
    def adopt(cls, runner: Any, scripts: Scripts) -> "DraftRunner":
        """Turn the runner of a started, idle engine into this class."""
        verifier = Verifier(runner, scripts.table)
        verifier.capture()
        runner.__class__ = cls
        runner.begin_drafting(verifier, scripts)
        DraftScheduler.most_drafted_requests = verifier.sizes[-1]
        return runner  # type: ignore[no-any-return]

    def begin_drafting(self, verifier: Verifier, scripts: Scripts) -> None:
        self._verifier, self._scripts = verifier, scripts
        self._keys = np.full(self.max_num_reqs, "", dtype=object)
        """By slot, the key of its latest request's script; empty if that is not drafted."""

    def add_requests(self, scheduler_output: Any) -> None:
        super().add_requests(scheduler_output)
        for new in scheduler_output.scheduled_new_reqs:
            slot = self.req_states.req_id_to_index[new.req_id]
            self._keys[slot], packed = asked_for(new.sampling_params) or ("", b"")
            self._set_script(slot, packed)

    @torch.inference_mode()
    def revise(self, key: str, packed: bytes) -> None:
        self._scripts.revise(key, packed)
        for slot in np.flatnonzero(self._keys == key).tolist():
            self._set_script(slot, packed)

    def _set_script(self, slot: int, packed: bytes) -> None:
        codes = self._scripts.latest(self._keys[slot], packed)
        self._verifier.set_script(slot, codes, int(self.req_states.prompt_len.np[slot]))

    def prepare_inputs(self, scheduler_output: Any, *others: Any) -> InputBatch:
        self._rounds = getattr(scheduler_output, ROUNDS_FIELD, None)
        return super().prepare_inputs(scheduler_output, *others)

    def postprocess_sampled(self, *step: Any) -> None:
        if self._rounds is None:  # Or each token is already recorded.
            super().postprocess_sampled(*step)

    def sample(self, hidden_states: torch.Tensor, batch: InputBatch, grammar_output: Any) -> Any:
        output, ones, rejected = super().sample(hidden_states, batch, grammar_output)
        if self._rounds is None:
            return output, ones, rejected
        slots, first = batch.idx_mapping, output.sampled_token_ids
        GPUModelRunner.postprocess_sampled(
            self, slots, first, ones, rejected, batch.query_start_loc
        )
        tokens, kept, scores = self._run_rounds(batch, output.logprobs_tensors is not None)

        # Move each request's tokens to the front of its row.
        is_kept = torch.cat([torch.ones_like(first, dtype=torch.bool), *kept], 1)
        order = is_kept.byte().argsort(dim=1, descending=True, stable=True)

        def compact(parts: list[torch.Tensor]) -> torch.Tensor:
            return torch.cat([part.view(len(order), -1) for part in parts], 1).gather(1, order)

        sampled, counts = compact([first, *tokens]), is_kept.sum(1, dtype=torch.int32)
        output = dataclasses.replace(output, sampled_token_ids=sampled, num_sampled=counts)
        if scores:
            scores.insert(0, output.logprobs_tensors)
            output.logprobs_tensors = LogprobsTensors(
                sampled.view(-1, 1),
                compact([each.logprobs for each in scores]).view(-1, 1),
                compact([each.selected_token_ranks for each in scores]).view(-1),
                list(range(0, sampled.numel() + 1, sampled.shape[1])),
            )
        return output, counts, rejected

    def _run_rounds(
        self, batch: InputBatch, scored: bool
    ) -> tuple[list[torch.Tensor], list[torch.Tensor], list[LogprobsTensors]]:
        """For each round: the model's choices, which of them count, and their probabilities."""
        assert self._rounds is not None
        verifier, slots, width = self._verifier, batch.idx_mapping, self._rounds.width
        count = batch.num_reqs * width
        fed = verifier.fed[:count].view(-1, width)
        starts = torch.arange(0, count + 1, width, dtype=torch.int32, device=self.device)
        undrafted = np.flatnonzero(self._keys[batch.idx_mapping_np] == "")
        rows = async_tensor_h2d(undrafted, device=self.device) if len(undrafted) else None
        verifier.set_batch(slots)
        tokens, kept, scores = [], [], []
        for _ in range(self._rounds.number):
            verifier.run()
            chosen = verifier.chosen[:count].view(-1, width).clone()
            follows = torch.ones_like(chosen)
            follows[:, 1:] = chosen[:, :-1] == fed[:, 1:]
            if rows is not None:
                follows[:, 1:].index_fill_(0, rows, 0)
                sampled = self._sample_first(
                    rows * width, slots[rows], batch.idx_mapping_np[undrafted]
                )
                chosen[:, 0].index_copy_(0, rows, sampled)
            is_kept = follows.cumprod(1).bool()
            counts = is_kept.sum(1, dtype=torch.int32)
            GPUModelRunner.postprocess_sampled(self, slots, chosen, counts, width - counts, starts)
            tokens.append(chosen)
            kept.append(is_kept)
            if scored:
                logits = self.model.compute_logits(verifier.hidden[:count])
                scores.append(compute_topk_scores(logits, 0, chosen.view(-1)))
        return tokens, kept, scores

    def _sample_first(
        self, rows: torch.Tensor, slots: torch.Tensor, slots_on_host: np.ndarray
    ) -> torch.Tensor:
        """One token for each request that is not drafted, through the engine's own sampler."""
        verifier = self._verifier
        sampled, _ = self.sampler.sample(
            self.model.compute_logits(verifier.hidden[rows]),
            slots,
            slots,
            slots_on_host,
            verifier.positions[rows],
            verifier.fed[rows],
            torch.zeros_like(rows, dtype=torch.int32),
        )
        return sampled.long()  # type: ignore[no-any-return]
