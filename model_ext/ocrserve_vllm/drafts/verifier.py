"""One round on the device, as one CUDA graph: draft, run the model over the drafts, and choose.

A round has a fixed number of rows, which go to the tokens that are likeliest to be right.
"""

from bisect import bisect_left
from typing import Any

import numpy as np
import torch
from vllm.config import CUDAGraphMode
from vllm.distributed.parallel_state import graph_capture
from vllm.forward_context import set_forward_context
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.worker.gpu.attn_utils import build_attn_metadata, build_slot_mappings_by_layer

from ocrserve_vllm.drafts import device_proposer, rows
from ocrserve_vllm.drafts.proposer import PLACES
from ocrserve_vllm.drafts.rows import NO_SLOT
from ocrserve_vllm.drafts.script import ROUND_TOKENS, Codes

NO_TOKEN = -1
FREE_ROWS, ROWS_A_REQUEST = 288, 6
"""Up to so many rows the weights set a round's time. Past them an unlikely token does not pay."""


def rows_for(requests: int) -> int:
    return max(min(requests * ROUND_TOKENS, FREE_ROWS), requests * ROWS_A_REQUEST)


def graph_sizes(most_requests: int, most_tokens: int) -> list[int]:
    """In requests. Padding costs as much arithmetic as a page, so the steps are small."""
    sizes = [1, 2, 4, 8, 16, 32, 48, *range(64, most_requests, 32)]
    sizes = [*(size for size in sizes if size < most_requests), most_requests]
    return [size for size in sizes if rows_for(size) <= most_tokens]


class Verifier:
    """After `run`, the buffers have the round's outcome for each request, from its first token."""

    def __init__(self, runner: Any, code_table: Codes) -> None:
        self._runner, device, slots = runner, runner.device, runner.max_num_reqs
        self.sizes = graph_sizes(slots, runner.max_num_tokens)
        self._table = torch.from_numpy(code_table).to(device)
        row = device_proposer.HEADER + PLACES
        self._scripts = torch.zeros((slots, row), dtype=torch.int32, device=device)
        self._slots = torch.full((slots,), NO_SLOT, dtype=torch.int64, device=device)
        self.chosen = torch.zeros((slots, ROUND_TOKENS), dtype=torch.int64, device=device)
        """The model's greedy choice after each token that it was fed."""
        self.counts = torch.zeros(slots, dtype=torch.int32, device=device)
        """How many of them to keep."""
        self.starts = torch.zeros(slots + 1, dtype=torch.int32, device=device)
        """Where their states begin in `hidden`."""
        shape = rows_for(self.sizes[-1]), runner.model_config.get_hidden_size()
        self.hidden = torch.zeros(shape, dtype=runner.dtype, device=device)
        self._graphs: dict[int, Any] = {}
        self._size = 0

    def set_script(self, slot: int, codes: Codes, prompt_length: int, end: int | None) -> None:
        """`end` is the token that ends the request. Without `codes`, it is not drafted."""
        header = len(codes), prompt_length, NO_TOKEN if end is None else end
        row = np.concatenate((header, codes), dtype=np.int32)
        async_tensor_h2d(row, out=self._scripts[slot, : len(row)])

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
        runner, model, slots = self._runner, self._runner.model, self._slots[:size]
        drafts, odds = self.propose(slots)
        count, tables = rows_for(size), runner.block_tables
        self.starts[: size + 1] = starts = rows.share_out(odds, count)
        cache = tables.block_tables[0].gpu, tables.kernel_block_sizes[0]
        computed = runner.req_states.num_computed_tokens.gpu
        fed = rows.lay_out(slots, starts, drafts, odds, count, computed, *cache)
        with self._attention(fed, starts):
            self.hidden[:count] = hidden = model(
                input_ids=None,
                positions=fed.positions,
                inputs_embeds=model.embed_input_ids(fed.tokens),
                intermediate_tensors=None,
            )
        choices = self.choose(hidden, fed.slots, fed.positions)
        rows.accept(starts, drafts, odds, choices, self.chosen, self.counts)

    def propose(self, slots: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        states = self._runner.req_states
        history = states.all_token_ids.gpu, states.total_len.gpu
        return device_proposer.propose(slots, self._scripts, self._table, *history)

    def choose(
        self, hidden: torch.Tensor, slots: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
        model = self._runner.model
        if top_tokens := getattr(model, "top_tokens", None):
            return top_tokens(hidden)
        return model.compute_logits(hidden).argmax(-1)

    def _attention(self, fed: rows.Rows, starts: torch.Tensor) -> Any:
        """The forward context."""
        runner, count, stored_at = self._runner, len(fed.tokens), fed.stored_at[None]
        metadata = build_attn_metadata(
            attn_groups=runner.attn_groups,
            num_reqs=len(fed.blocks),
            num_tokens=count,
            query_start_loc_gpu=starts,
            # Only the device knows the true ones, and FlashAttention reads no others.
            query_start_loc_cpu=torch.linspace(0, count, len(starts), device="cpu").int(),
            max_query_len=ROUND_TOKENS,
            seq_lens=fed.lengths,
            max_seq_len=runner.max_model_len,
            block_tables=[fed.blocks],
            slot_mappings=stored_at,
            kv_cache_config=runner.kv_cache_config,
        )
        return set_forward_context(
            metadata,
            runner.vllm_config,
            num_tokens=count,
            slot_mapping=build_slot_mappings_by_layer(stored_at, runner.kv_cache_config),
        )
