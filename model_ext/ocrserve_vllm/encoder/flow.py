"""The causal-flow encoder: a Qwen2-shaped stack in which learned queries read the image tokens."""

from collections.abc import Sequence
from functools import cache, partial

import torch
from torch import Tensor, nn

from ocrserve_vllm.encoder.layers import Weights, parameter, run_side_by_side
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.ops import Ops
from ocrserve_vllm.ops.base import FLOW_KV_HEADS, HEAD_SIZE
from ocrserve_vllm.preprocess import GLOBAL_TOKENS, TILE_TOKENS

_ROPE_THETA = 1e6
_KV_WIDTH = FLOW_KV_HEADS * HEAD_SIZE

Sizes = Sequence[tuple[int, int]]
"""Each group's (views, tokens per view), queries included."""


class _Layer(nn.Module):
    def __init__(self, width: int, mlp_width: int) -> None:
        super().__init__()
        self.attention_norm = parameter(width)
        self.qkv = Weights(width + 2 * _KV_WIDTH, width, bias=True)
        self.output = Weights(width, width)
        self.mlp_norm = parameter(width)
        self.gate_up = parameter(2 * mlp_width, width)
        self.down = Weights(width, mlp_width)

    def published(self) -> dict[str, Tensor]:
        gate, up = self.gate_up.chunk(2)
        tensors = {
            "input_layernorm.weight": self.attention_norm,
            "self_attn.o_proj.weight": self.output.weight,
            "post_attention_layernorm.weight": self.mlp_norm,
            "mlp.gate_proj.weight": gate,
            "mlp.up_proj.weight": up,
            "mlp.down_proj.weight": self.down.weight,
        }
        widths = [len(self.attention_norm), _KV_WIDTH, _KV_WIDTH]
        for kind, merged in self.qkv.named_parameters():
            for name, part in zip("qkv", merged.split(widths), strict=True):
                tensors[f"self_attn.{name}_proj.{kind}"] = part
        return tensors

    def forward(self, x: Tensor, sizes: Sizes, ops: Ops, queries_only: bool) -> Tensor:
        """Overwrites `x`."""
        normed = ops.rms_norm(x, self.attention_norm)
        attended = torch.empty_like(x)
        calls = [
            partial(ops.flow_attention, qkv, *_rotation(qkv.shape[1], x.device), out)
            for qkv, out in zip(
                _by_head(self.qkv(normed), sizes), _by_head(attended, sizes), strict=True
            )
        ]
        run_side_by_side(calls, x.device)
        if queries_only:
            x, attended = _query_rows(x, sizes), _query_rows(attended, sizes)
        normed = ops.rms_norm(self.output.add_product(attended, onto=x), self.mlp_norm)
        return self.down.add_product(ops.linear_swiglu(normed, self.gate_up), onto=x)


class FlowEncoder(nn.Module):
    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            _Layer(shape.flow_width, shape.flow_mlp_width) for _ in range(shape.flow_depth)
        )
        self.norm = parameter(shape.flow_width)
        self.tile_queries = parameter(TILE_TOKENS, shape.flow_width)
        self.global_queries = parameter(GLOBAL_TOKENS, shape.flow_width)

    def published(self) -> dict[str, Tensor]:
        """Where each tensor of the checkpoint's `qwen2_model` goes; projections are merged."""
        tensors: dict[str, Tensor] = {
            "model.model.norm.weight": self.norm,
            "query_768.weight": self.tile_queries,
            "query_1024.weight": self.global_queries,
        }
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, _Layer)
            for name, tensor in layer.published().items():
                tensors[f"model.model.layers.{index}.{name}"] = tensor
        return tensors

    def prepare(self) -> None:
        """Put the rotary tables on the device now: copying them later would wait for it."""
        for queries in (self.tile_queries, self.global_queries):
            _rotation(2 * len(queries), queries.device)

    def forward(self, groups: Sequence[Tensor], ops: Ops) -> Tensor:
        """Groups of (views, side, side, width) to a row per query, group by group, view by view."""
        sequences = [self._with_queries(group.flatten(1, 2)) for group in groups]
        sizes = [(len(sequence), sequence.shape[1]) for sequence in sequences]
        x = torch.cat([sequence.flatten(0, 1) for sequence in sequences])
        for layer in self.layers:
            # Nothing reads what the last layer would make of the image tokens.
            x = layer(x, sizes, ops, queries_only=layer is self.layers[-1])
        return ops.rms_norm(x, self.norm)

    def _with_queries(self, tokens: Tensor) -> Tensor:
        queries = self.tile_queries if tokens.shape[1] == TILE_TOKENS else self.global_queries
        return torch.cat((tokens, queries.expand_as(tokens)), dim=1)


def _by_head(rows: Tensor, sizes: Sizes) -> list[Tensor]:
    """Each group's rows as (views, tokens, heads, 64), without copying."""
    parts = rows.split([views * tokens for views, tokens in sizes])
    return [part.view(*size, -1, HEAD_SIZE) for part, size in zip(parts, sizes, strict=True)]


def _query_rows(rows: Tensor, sizes: Sizes) -> Tensor:
    halves = (part.chunk(2, dim=1)[1] for part in _by_head(rows, sizes))
    return torch.cat([half.reshape(-1, rows.shape[1]) for half in halves])


@cache
def _rotation(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The cosine and sine of each position's angles."""
    pairs = torch.arange(0, HEAD_SIZE, 2, dtype=torch.float32, device="cpu")
    positions = torch.arange(length, dtype=torch.float32, device="cpu")
    angles = torch.outer(positions, 1 / _ROPE_THETA ** (pairs / HEAD_SIZE))
    return angles.cos().to(device), angles.sin().to(device)
