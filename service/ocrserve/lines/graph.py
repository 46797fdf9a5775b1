"""Runs the line reader's two ONNX graphs with plain torch operators, on any of torch's devices.

It knows only the operators that these graphs use. The exporter spelled out biases, GELU and layer
norm as arithmetic; they are put back together, which halves the memory traffic and keeps the
squares in a norm from overflowing fp16.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

GELU = ("Div", "Erf", "Add", "Mul", "Mul")
LAYER_NORM = ("ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add")
ALIGNMENT = 16
"""Matrix units are several times slower on a width that is no multiple of this."""
NEVER = -1e4


@dataclass
class _Node:
    kind: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any] = field(default_factory=dict)


class Network:
    def __init__(self, path: Path, device: torch.device, dtype: torch.dtype) -> None:
        graph = onnx.load(path).graph
        values = {
            each.name: torch.from_numpy(onnx.numpy_helper.to_array(each).copy())
            for each in graph.initializer
        }
        self._input = graph.input[0].name
        self._nodes = list(_fused(_without_identities(graph), values))
        _align_classes(self._nodes, values)
        used = {name for node in self._nodes for name in node.inputs}
        self._weights = {name: _placed(values[name], device, dtype) for name in used & set(values)}
        self._last_use = {name: node for node in self._nodes for name in node.inputs}

    def __call__(self, batch: Tensor) -> Tensor:
        values = self._weights | {self._input: batch}
        for node in self._nodes:
            inputs = (values[name] for name in node.inputs)
            values[node.output] = _OPERATORS[node.kind](*inputs, **node.attributes)
            for name in node.inputs:
                if self._last_use[name] is node:
                    values.pop(name, None)
        return values[self._nodes[-1].output]


def _placed(value: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    if not value.is_floating_point():
        return value  # Shapes stay on the host, so that reading them never waits for the device.
    return in_best_layout(value.to(device, dtype))


def in_best_layout(value: Tensor) -> Tensor:
    """torch-npu has no channels-last layout; it chooses a layout of its own."""
    if value.ndim != 4 or value.device.type == "npu":
        return value.contiguous()
    return value.contiguous(memory_format=torch.channels_last)


def _without_identities(graph: Any) -> list[_Node]:
    aliases: dict[str, str] = {}
    nodes = []
    for node in graph.node:
        inputs = [aliases.get(name, name) for name in node.input]
        if node.op_type == "Identity":
            aliases[node.output[0]] = inputs[0]
        else:
            attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
            nodes.append(_Node(node.op_type, inputs, node.output[0], attributes))
    return nodes


def _fused(nodes: list[_Node], values: dict[str, Tensor]) -> Iterator[_Node]:
    while nodes:
        node = nodes[0]
        kinds = tuple(each.kind for each in nodes[: len(LAYER_NORM)])
        taken = 1
        if kinds[: len(GELU)] == GELU:
            taken, node = len(GELU), _Node("Gelu", node.inputs[:1], "")
        elif kinds == LAYER_NORM:
            epsilon, weight, bias = (nodes[index].inputs[1] for index in (4, 7, 8))
            inputs = [node.inputs[0], weight, bias]
            taken, node = (
                len(kinds),
                _Node("LayerNorm", inputs, "", {"eps": values[epsilon].item()}),
            )
        elif kinds[:2] in (("Conv", "Add"), ("ConvTranspose", "Add"), ("MatMul", "Add")):
            if (bias := nodes[1].inputs[1]) in values:
                values[bias] = values[bias].flatten()
                taken, node.inputs = 2, [*node.inputs, bias]
        elif node.kind == "Resize":
            node = _Node("Resize", node.inputs[:1], "", {"by": values[node.inputs[2]][2:].tolist()})
        node.output = nodes[taken - 1].output
        yield node
        nodes = nodes[taken:]


def _align_classes(nodes: list[_Node], values: dict[str, Tensor]) -> None:
    """Adds classes that never win to a final softmax."""
    if (nodes[-2].kind, nodes[-1].kind) == ("MatMul", "Softmax"):
        _, weight, bias = nodes[-2].inputs
        extra = 0, -len(values[bias]) % ALIGNMENT
        values[weight] = functional.pad(values[weight], extra)
        values[bias] = functional.pad(values[bias], extra, value=NEVER)


def _same_size(x: Tensor, kernel_shape: list[int], auto_pad: bytes | None) -> Tensor:
    """For the stride of 1 and the even kernels with which these graphs use `SAME_UPPER`."""
    if auto_pad != b"SAME_UPPER":
        return x
    return functional.pad(x, (0, kernel_shape[1] - 1, 0, kernel_shape[0] - 1))


def _conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    kernel, strides, groups = given["kernel_shape"], given["strides"], given["group"]
    if kernel == strides == [1, 1] and groups == 1 and x.stride(1) == 1:
        # As a matrix product it adds its bias in the same kernel.
        return functional.linear(x.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
    x = _same_size(x, kernel, given.get("auto_pad"))
    return functional.conv2d(x, weight, bias, strides, given.get("pads", [0, 0])[:2], 1, groups)


def _max_pool(x: Tensor, kernel_shape: list[int], strides: list[int], **given: Any) -> Tensor:
    # It follows a ReLU, so padding with zeros changes no maximum.
    x = _same_size(x, kernel_shape, given.get("auto_pad"))
    return functional.max_pool2d(x, kernel_shape, strides)


def _matmul(x: Tensor, other: Tensor, bias: Tensor | None = None) -> Tensor:
    return x @ other if bias is None else functional.linear(x, other.T, bias)


def _batch_norm(x: Tensor, *weights: Tensor, epsilon: float, **_: Any) -> Tensor:
    scale, bias, mean, variance = weights
    return functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


def _slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, *_: Tensor) -> Tensor:
    return x.narrow(int(axes), int(starts), int(ends) - int(starts))


def _reshape(x: Tensor, shape: Tensor) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape.tolist())])


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": operator.add,
    "AveragePool": lambda x, kernel_shape, strides, **_: functional.avg_pool2d(
        x, kernel_shape, strides
    ),
    "BatchNormalization": _batch_norm,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "ConvTranspose": lambda x, weight, bias, strides, **_: functional.conv_transpose2d(
        x, weight, bias, strides
    ),
    "Gelu": functional.gelu,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha, beta: (x * alpha + beta).clamp(0, 1),
    "LayerNorm": lambda x, weight, bias, eps: functional.layer_norm(
        x, weight.shape, weight, bias, eps
    ),
    "MatMul": _matmul,
    "MaxPool": _max_pool,
    "Mul": operator.mul,
    "ReduceMean": lambda x, axes, keepdims: x.mean(axes, keepdim=bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Resize": lambda x, by: functional.interpolate(x, scale_factor=by),
    "Shape": lambda x: torch.tensor(x.shape),
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis: x.softmax(axis),
    "Squeeze": lambda x, axes: x.squeeze(axes),
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(*axes),
}
