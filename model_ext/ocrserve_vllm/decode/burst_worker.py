"""Runs the bursts of `burst_scheduler` on vLLM's newer model runner.

Each further step goes through the runner's own kernels, graph and sampler, so a burst writes
the tokens that single steps would have.
"""

import dataclasses
from typing import Any

import torch
from vllm import envs
from vllm.config import CUDAGraphMode
from vllm.v1.worker.gpu.input_batch import InputBatch, prepare_pos_seq_lens
from vllm.v1.worker.gpu.model_runner import GPUModelRunner
from vllm.v1.worker.gpu_worker import Worker

from ocrserve_vllm.decode.burst_scheduler import STEPS_FIELD, BurstScheduler
from ocrserve_vllm.decode.sampler import OcrSampler


class BurstRunner(GPUModelRunner):
    _steps = 1
    _graph: Any = None
    # The last step of a burst: its tokens, and how many there are for each request.
    _unrecorded: tuple[torch.Tensor, torch.Tensor] | None = None

    def most_burst_requests(self) -> int:
        """The largest decode batch with a graph; 0 if something needs to see every step."""
        config, model = self.vllm_config, self.model_config
        if (
            not isinstance(self.sampler, OcrSampler)
            or config.parallel_config.world_size_across_dp > 1
            or config.lora_config
            or config.kv_transfer_config
            or not config.scheduler_config.async_scheduling
            or model.enable_return_routed_experts
            or model.enable_trace_replay
            or model.return_sampling_mask
            or envs.VLLM_COMPUTE_NANS_IN_LOGITS
        ):
            return 0
        graphs = self.cudagraph_manager.graphs
        return max((each.num_reqs for each in graphs if each.uniform_token_count == 1), default=0)

    def prepare_inputs(self, scheduler_output: Any, batch_state: Any, graph: Any) -> InputBatch:
        self._steps, self._graph = getattr(scheduler_output, STEPS_FIELD, 1), graph
        return super().prepare_inputs(scheduler_output, batch_state, graph)

    def sample(self, hidden_states: torch.Tensor, batch: InputBatch, grammar_output: Any) -> Any:
        output, ones, rejected = super().sample(hidden_states, batch, grammar_output)
        if self._steps == 1:
            return output, ones, rejected
        if self._graph.cg_mode != CUDAGraphMode.FULL:
            raise RuntimeError("A burst was scheduled for a batch that has no graph.")
        columns = [output.sampled_token_ids]
        for _ in range(self._steps - 1):
            super().postprocess_sampled(
                batch.idx_mapping, columns[-1], ones, rejected, batch.query_start_loc
            )
            columns.append(self._next_tokens(batch, columns[-1]))
        self._unrecorded = (columns[-1], ones)
        counts, tokens = ones * self._steps, torch.cat(columns, 1)
        output = dataclasses.replace(output, sampled_token_ids=tokens, num_sampled=counts)
        return output, counts, rejected

    def postprocess_sampled(
        self, slots: torch.Tensor, tokens: torch.Tensor, counts: torch.Tensor, *others: Any
    ) -> None:
        if self._unrecorded is not None:
            (tokens, counts), self._unrecorded = self._unrecorded, None
        super().postprocess_sampled(slots, tokens, counts, *others)

    def _next_tokens(self, batch: InputBatch, tokens: torch.Tensor) -> torch.Tensor:
        """One more step of the same requests, each of which is one row of the graph's buffers."""
        count, slots, buffers = batch.num_reqs, batch.idx_mapping, self.input_buffers
        input_ids = batch.input_ids[:count].copy_(tokens[:, 0])
        computed = self.req_states.num_computed_tokens.gpu
        prepare_pos_seq_lens(
            slots, batch.query_start_loc, computed, buffers.positions, buffers.seq_lens
        )
        batch.seq_lens_cpu_upper_bound.numpy()[:count] += 1
        paging = self.prepare_attn(batch)
        self.model_state.prepare_attn(
            batch, CUDAGraphMode.FULL, *paging, self.attn_groups, self.kv_cache_config
        )
        if self.uses_inputs_embeds:
            self.model_state.prepare_inputs_embeds({}, batch, self.req_states)
        hidden_states = self.cudagraph_manager.run_fullgraph(self._graph)
        sampled, _ = self.sampler.sample(
            self.model.compute_logits(hidden_states[:count]),
            batch.expanded_idx_mapping,
            slots,
            batch.idx_mapping_np,
            batch.positions[:count],
            input_ids,
            batch.expanded_local_pos,
        )
        return sampled.view(-1, 1)


class BurstWorker(Worker):
    def init_device(self) -> None:
        super().init_device()
        if type(self.model_runner) is GPUModelRunner:
            # vLLM has no setting for the runner's class.
            self.model_runner.__class__ = BurstRunner

    def compile_or_warm_up_model(self) -> Any:
        times = super().compile_or_warm_up_model()
        runner = self.model_runner
        if isinstance(runner, BurstRunner) and (most := runner.most_burst_requests()):
            BurstScheduler.most_requests = most
            entry = {"op": "decode_bursts", "backend": "cuda-graphs", "fallback_reason": None}
            runner.get_model().decode_kernels.append(entry)
        return times
