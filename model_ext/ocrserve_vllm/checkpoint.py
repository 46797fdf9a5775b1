"""The published checkpoints' tensor names, and loading that accepts nothing less or more."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

NamedTensors = Iterable[tuple[str, Tensor]]
Shapes = dict[str, tuple[int, ...]]

_NAMES_SHOWN = 5
# Older training code saves these; they follow from the configuration.
_DERIVED = ".rotary_emb."
_REMEDY = "Download it again, and check that it is a checkpoint of this architecture."


def load_encoder(
    weights: NamedTensors, slots: Mapping[str, Tensor], also_required: Collection[str] = ()
) -> Iterator[tuple[str, Tensor]]:
    """Copy the encoder's tensors into `slots` and yield the rest of `weights`.

    Raises ValueError for an encoder tensor of unknown name or wrong shape and, at the end, if
    any of `slots` or `also_required` never came.
    """
    parts = {_part(name) for name in slots}
    missing = {*slots, *also_required}
    for name, tensor in weights:
        missing.discard(name)
        if _part(name) not in parts:
            yield name, tensor
        elif name in slots:
            _copy(name, tensor, slots[name])
        elif _DERIVED not in name:
            raise ValueError(f"The checkpoint has an unexpected weight, {name}. {_REMEDY}")
    if missing:
        shown = ", ".join(sorted(missing)[:_NAMES_SHOWN])
        raise ValueError(f"The checkpoint lacks {len(missing)} weights, such as {shown}. {_REMEDY}")


def decoder_shapes(config: Mapping[str, Any]) -> Shapes:
    """The decoder's tensors, from its `language_config`."""
    width, vocabulary = config["hidden_size"], config["vocab_size"]
    key_width = width // config["num_attention_heads"] * config["num_key_value_heads"]
    shapes: Shapes = {
        "model.embed_tokens": (vocabulary, width),
        "model.norm": (width,),
        "lm_head": (vocabulary, width),
    }
    for index in range(config["num_hidden_layers"]):
        layer: Shapes = {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (width, width),
            "self_attn.k_proj": (key_width, width),
            "self_attn.v_proj": (key_width, width),
            "self_attn.o_proj": (width, width),
        }
        if index < config["first_k_dense_replace"]:
            layer |= _mlp("mlp", width, config["intermediate_size"])
        else:
            experts, expert_width = config["n_routed_experts"], config["moe_intermediate_size"]
            layer["mlp.gate"] = (experts, width)
            layer |= _mlp("mlp.shared_experts", width, config["n_shared_experts"] * expert_width)
            for expert in range(experts):
                layer |= _mlp(f"mlp.experts.{expert}", width, expert_width)
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def _mlp(name: str, width: int, hidden: int) -> Shapes:
    return {
        f"{name}.gate_proj": (hidden, width),
        f"{name}.up_proj": (hidden, width),
        f"{name}.down_proj": (width, hidden),
    }


def _part(name: str) -> tuple[str, ...]:
    """("model", "sam_model"), ("model", "layers") and so on."""
    return tuple(name.split(".")[:2])


def _copy(name: str, tensor: Tensor, slot: Tensor) -> None:
    if tensor.shape != slot.shape:
        raise ValueError(
            f"The checkpoint's {name} has shape {tuple(tensor.shape)}, "
            f"not {tuple(slot.shape)}. {_REMEDY}"
        )
    with torch.no_grad():
        slot.copy_(tensor)
