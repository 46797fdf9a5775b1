"""One round on the device, as one CUDA graph: draft, run the model over the drafts, and choose."""

from bisect import bisect_left
from typing import Any

import numpy as np
import torch
from vllm.config import CUDAGraphMode
from vllm.distributed.parallel_state import graph_capture
from vllm.forward_context import set_forward_context
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.worker.gpu.attn_utils import build_attn_metadata, build_slot_mappings_by_layer

from ocrserve_vllm.drafts import device_proposer
from ocrserve_vllm.drafts.proposer import PLACES
from ocrserve_vllm.drafts.scheduler import width_for
from ocrserve_vllm.drafts.script import Codes

NO_SLOT = -1
"""Marks a row that pads a batch to its graph's size; in the cache, a token that is not stored."""


def graph_sizes(most_requests: int, most_tokens: int) -> list[int]:
    """In requests. Padding costs as much arithmetic as a page, so the steps are small."""
    sizes = [1, 2, 4, 8, 16, 32, 48, *range(64, most_requests, 32)]
    sizes = [*(size for size in sizes if size < most_requests), most_requests]
    return [size for size in sizes if size * width_for(size) <= most_tokens]


class Verifier:
    """After `run`, the buffers have a row for each token, `width` of them for each request."""

    def __init__(self, runner: Any, code_table: Codes) -> None:
        self._runner, device, slots = runner, runner.device, runner.max_num_reqs
        self.sizes = graph_sizes(slots, runner.max_num_tokens)
        tokens = max(size * width_for(size) for size in self.sizes)
        self._table = torch.from_numpy(code_table).to(device)
        row = device_proposer.HEADER + PLACES
        self._rows = torch.zeros((slots, row), dtype=torch.int32, device=device)
        self._slots = torch.full((slots,), NO_SLOT, dtype=torch.int64, device=device)
        self.fed = torch.zeros(tokens, dtype=torch.int32, device=device)
        self.positions = torch.zeros(tokens, dtype=torch.int64, device=device)
        self.chosen = torch.zeros(tokens, dtype=torch.int64, device=device)
        """The model's greedy choice after each token that it was fed."""
        hidden_size = runner.model_config.get_hidden_size()
        self.hidden = torch.zeros((tokens, hidden_size), dtype=runner.dtype, device=device)
        self._graphs: dict[int, Any] = {}
        self._size = 0

    def set_script(self, slot: int, codes: Codes, prompt_length: int) -> None:
        row = np.concatenate(((len(codes), prompt_length), codes), dtype=np.int32)
        async_tensor_h2d(row, out=self._rows[slot, : len(row)])

    def capture(self) -> None:
        """Every row is padding here, so no request's state or cache is touched."""
        if self._runner.compilation_config.cudagraph_mode == CUDAGraphMode.NONE:
            self._round(1)
            return
        pool = torch.cuda.graph_pool_handle()
        with graph_capture(self._runner.device) as context:
            for size in reversed(self.sizes):  # The largest graph's memory serves the others.
                self._round(size)  # Kernels cannot be compiled during a capture.
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, pool, stream=context.stream):
                    self._round(size)
                self._graphs[size] = graph
        torch.cuda.synchronize()

    def set_batch(self, slots: torch.Tensor) -> None:
        self._size = self.sizes[bisect_left(self.sizes, len(slots))]
        self._slots.fill_(NO_SLOT)[: len(slots)] = slots

    def run(self) -> None:
        if self._graphs:
            self._graphs[self._size].replay()
        else:
            self._round(self._size)

    def _round(self, size: int) -> None:
        states, model, width = self._runner.req_states, self._runner.model, width_for(size)
        slots, count = self._slots[:size], size * width
        fed, positions = (each[:count].view(size, width) for each in (self.fed, self.positions))
        history = states.all_token_ids.gpu, states.total_len.gpu
        device_proposer.propose(slots, self._rows, self._table, *history, fed[:, 1:])
        fed[:, :1] = states.last_sampled_tokens[slots.clamp(min=0)]
        computed = states.num_computed_tokens.gpu[slots.clamp(min=0)] * (slots >= 0)
        positions[:] = computed[:, None] + torch.arange(width, device=slots.device)
        with self._attention(slots, positions):
            hidden = model(
                input_ids=None,
                positions=positions.view(-1),
                inputs_embeds=model.embed_input_ids(fed.view(-1)),
                intermediate_tensors=None,
            )
        self.hidden[:count] = hidden
        self.chosen[:count] = self.choose(model.compute_logits(hidden), slots, positions)

    def choose(
        self, logits: torch.Tensor, slots: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
        return logits.argmax(-1)

    def _attention(self, slots: torch.Tensor, positions: torch.Tensor) -> Any:
        """The forward context. Padding reads block 0, which vLLM gives to no request."""
        runner, (size, width), live = self._runner, positions.shape, slots[:, None] >= 0
        block = runner.block_tables.kernel_block_sizes[0]
        blocks = runner.block_tables.block_tables[0].gpu[slots.clamp(min=0)] * live
        stored_at = blocks.gather(1, positions // block).long() * block + positions % block
        stored_at = torch.where(live, stored_at, NO_SLOT).view(1, -1)
        starts = torch.arange(0, size * width + 1, width, dtype=torch.int32, device="cpu")
        metadata = build_attn_metadata(
            attn_groups=runner.attn_groups,
            num_reqs=size,
            num_tokens=size * width,
            query_start_loc_gpu=torch.arange(size + 1, dtype=torch.int32, device=slots.device)
            * width,
            query_start_loc_cpu=starts,
            max_query_len=width,
            seq_lens=positions[:, -1].int() + 1,
            max_seq_len=runner.max_model_len,
            block_tables=[blocks],
            slot_mappings=stored_at,
            kv_cache_config=runner.kv_cache_config,
        )
        return set_forward_context(
            metadata,
            runner.vllm_config,
            num_tokens=size * width,
            slot_mapping=build_slot_mappings_by_layer(stored_at, runner.kv_cache_config),
        )
