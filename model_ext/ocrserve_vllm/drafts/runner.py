"""Runs the rounds of `scheduler` on vLLM's newer model runner, without waiting for the device.

Each round keeps the model's own choices up to the first that differs from the draft.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.outputs import LogprobsTensors, ModelRunnerOutput
from vllm.v1.worker.gpu.async_utils import AsyncOutput
from vllm.v1.worker.gpu.model_runner import GPUModelRunner
from vllm.v1.worker.gpu.sample.logprob import compute_topk_scores
from vllm.v1.worker.gpu.sample.output import SamplerOutput
from vllm.v1.worker.gpu.sample.states import NO_LOGPROBS

from ocrserve_vllm.decode.burst_worker import BurstRunner
from ocrserve_vllm.drafts.rows import NO_SLOT
from ocrserve_vllm.drafts.scheduler import ROUNDS_FIELD, DraftScheduler, Rounds
from ocrserve_vllm.drafts.script import ROUND_TOKENS, Scripts, asked_for
from ocrserve_vllm.drafts.verifier import Verifier


def obstacle(runner: Any) -> str | None:
    """What in this engine's settings the rounds were not written for."""
    config, model = runner.vllm_config, runner.model_config
    backends = [group.backend.get_name() for groups in runner.attn_groups for group in groups]
    obstacles = {
        "several devices": config.parallel_config.world_size_across_dp > 1,
        "synchronous scheduling": not config.scheduler_config.async_scheduling,
        "this attention backend": backends != ["FLASH_ATTN"],
        "LoRA": config.lora_config is not None,
        "cache transfer": config.kv_transfer_config is not None,
        "returned routing or sampling masks": model.enable_return_routed_experts
        or model.return_sampling_mask,
        "watermarks": config.watermark_config is not None,
    }
    return next((name for name, applies in obstacles.items() if applies), None)


class _Columns(NamedTuple):
    """Of a step's outcome, with a row for each request."""

    tokens: torch.Tensor
    is_kept: torch.Tensor
    logprobs: torch.Tensor | None = None
    ranks: torch.Tensor | None = None

    @classmethod
    def of(cls, tokens: torch.Tensor, is_kept: torch.Tensor, scores: Any) -> "_Columns":
        found = () if scores is None else (scores.logprobs, scores.selected_token_ranks)
        return cls(tokens, is_kept, *(each.view_as(tokens) for each in found))


class DraftRunner(BurstRunner):
    _plan: Any = None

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
        self._end_tokens: dict[int, int | None] = {}

    def add_requests(self, scheduler_output: Any) -> None:
        super().add_requests(scheduler_output)
        for new in scheduler_output.scheduled_new_reqs:
            slot = self.req_states.req_id_to_index[new.req_id]
            self._keys[slot], packed = asked_for(new.sampling_params) or ("", b"")
            params = new.sampling_params
            self._end_tokens[slot] = None if params.min_tokens else params.eos_token_id
            self._set_script(slot, packed)

    @torch.inference_mode()
    def revise(self, key: str, packed: bytes) -> None:
        self._scripts.revise(key, packed)
        for slot in np.flatnonzero(self._keys == key).tolist():
            self._set_script(slot, packed)

    def _set_script(self, slot: int, packed: bytes) -> None:
        key, prompt_length = self._keys[slot], int(self.req_states.prompt_len.np[slot])
        codes = self._scripts.latest(key, packed) if key else np.zeros(0, np.int32)
        self._verifier.set_script(slot, codes, prompt_length, self._end_tokens[slot])

    def execute_model(self, plan: Any, *others: Any, **options: Any) -> Any:
        """Before rounds, vLLM's own step reads only the prompts: a round gives more for the same
        reading of a request's cache."""
        rounds: Rounds | None = getattr(plan, ROUNDS_FIELD, None)
        self._plan = plan if rounds else None
        if rounds is None:
            return super().execute_model(plan, *others, **options)
        prompts = copy.copy(plan)
        prompts.num_scheduled_tokens = {
            name: tokens
            for name, tokens in plan.num_scheduled_tokens.items()
            if name in rounds.prompts
        }
        prompts.total_num_scheduled_tokens = sum(prompts.num_scheduled_tokens.values())
        super().execute_model(prompts, *others, **options)
        return None

    @torch.inference_mode()
    def sample_tokens(self, grammar_output: Any) -> Any:
        if self._plan is None:
            return super().sample_tokens(grammar_output)
        rounds: Rounds = getattr(self._plan, ROUNDS_FIELD)
        names = [name for name in self._plan.num_scheduled_tokens if name not in rounds.prompts]
        after_prompts = None
        if rounds.prompts:
            after_prompts = super().sample_tokens(grammar_output)
            names = after_prompts.model_runner_output.req_ids + names
        slots = np.array([self.req_states.req_id_to_index[name] for name in names])
        scored = self.sampler.sampling_states.max_num_logprobs(slots) != NO_LOGPROBS
        slots[[name in rounds.unfinished for name in names]] = NO_SLOT
        columns = self._run_rounds(rounds.number, slots, scored)
        if after_prompts:
            columns.insert(0, _first_column(after_prompts, like=columns[0]))
        sampled = _compacted(columns)
        output = ModelRunnerOutput(names, {name: row for row, name in enumerate(names)})
        streams = self.main_stream, self.output_copy_stream
        return AsyncOutput(output, sampled, sampled.num_sampled, *streams)

    def _run_rounds(self, number: int, slots_on_host: np.ndarray, scored: bool) -> list[_Columns]:
        verifier, count = self._verifier, len(slots_on_host)
        slots = async_tensor_h2d(slots_on_host, device=self.device)
        undrafted = np.flatnonzero((self._keys[slots_on_host] == "") & (slots_on_host != NO_SLOT))
        which = async_tensor_h2d(undrafted, device=self.device) if len(undrafted) else None
        starts = torch.arange(count + 1, dtype=torch.int32, device=self.device) * ROUND_TOKENS
        ahead = torch.arange(ROUND_TOKENS, device=self.device)
        verifier.set_batch(slots)
        columns = []
        for _ in range(number):
            verifier.run()
            chosen, counts = verifier.chosen[:count].clone(), verifier.counts[:count]
            if which is not None:
                sampled = self._sample_first(
                    verifier.starts[which], slots[which], slots_on_host[undrafted]
                )
                chosen[:, 0].index_copy_(0, which, sampled)
            rejected = ROUND_TOKENS - counts
            GPUModelRunner.postprocess_sampled(self, slots, chosen, counts, rejected, starts)
            scores = None
            if scored:
                rows = (verifier.starts[:count, None] + ahead).clamp(max=len(verifier.hidden) - 1)
                logits = self.model.compute_logits(verifier.hidden[rows.view(-1)])
                scores = compute_topk_scores(logits, 0, chosen.view(-1))
            columns.append(_Columns.of(chosen, ahead < counts[:, None], scores))
        return columns

    def _sample_first(
        self, rows: torch.Tensor, slots: torch.Tensor, slots_on_host: np.ndarray
    ) -> torch.Tensor:
        """One token for each request that is not drafted, through the engine's own sampler."""
        sampled, _ = self.sampler.sample(
            self.model.compute_logits(self._verifier.hidden[rows]),
            slots,
            slots,
            slots_on_host,
            self.req_states.num_computed_tokens.gpu[slots].long(),
            self.req_states.last_sampled_tokens[slots, 0].int(),
            torch.zeros_like(rows, dtype=torch.int32),
        )
        return sampled.long()  # type: ignore[no-any-return]


def _first_column(after_prompts: AsyncOutput, like: _Columns) -> _Columns:
    """The token that ends each prompt, in the first rows. The other requests have none."""
    output, is_kept = after_prompts.sampler_output, after_prompts.num_sampled_tokens[:, None] > 0
    own = _Columns.of(output.sampled_token_ids, is_kept, output.logprobs_tensors)
    whole = [None if each is None else torch.zeros_like(each[:, :1]) for each in like]
    for column, start in zip(whole, own, strict=True):
        if column is not None and start is not None:
            column[: len(start)] = start
    return _Columns(*whole)  # type: ignore[arg-type]


def _compacted(columns: list[_Columns]) -> SamplerOutput:
    """With each request's tokens at the front of its row."""
    tokens, is_kept, *scores = (
        torch.cat(parts, 1) for parts in zip(*columns, strict=True) if parts[0] is not None
    )
    order = is_kept.byte().argsort(dim=1, descending=True, stable=True)
    tokens, scored = tokens.gather(1, order), None
    if scores:
        logprobs, ranks = (each.gather(1, order).view(-1) for each in scores)
        starts = list(range(0, tokens.numel() + 1, tokens.shape[1]))
        scored = LogprobsTensors(tokens.view(-1, 1), logprobs[:, None], ranks, starts)
    return SamplerOutput(tokens, scored, None, is_kept.sum(1, dtype=torch.int32))
