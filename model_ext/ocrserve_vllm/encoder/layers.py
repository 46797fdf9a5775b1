"""What the two encoders share: parameter holders, and the layout of a batch of views."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Group(NamedTuple):
    """Views of one size. A batch is its groups' tokens as the rows of one matrix, in order."""

    views: int
    grid: int
    """Patches along each side of a view."""


class Weights(nn.Module):
    """A weight and perhaps a bias, left uninitialised, since a checkpoint always fills them."""

    def __init__(self, *shape: int, bias: bool = False) -> None:
        super().__init__()
        self.weight = parameter(*shape)
        self.bias = parameter(shape[0]) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        """Apply as a linear layer; a convolution whose stride is its size is one too."""
        return F.linear(x, self.weight.flatten(1), self.bias)

    def add_product(self, x: Tensor, onto: Tensor, scale: float = 1.0) -> Tensor:
        """The layer without its bias, summed onto a residual stream by the matrix product."""
        return onto.addmm_(x, self.weight.flatten(1).T, alpha=scale)


def parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape), requires_grad=False)


def run_side_by_side(calls: Sequence[Callable[[], object]], device: torch.device) -> None:
    """Run independent calls; in a CUDA graph, as parallel branches that fill each other's gaps."""
    if len(calls) == 1 or device.type != "cuda" or not torch.cuda.is_current_stream_capturing():
        for call in calls:
            call()
        return
    main, side = torch.cuda.current_stream(device), _side_stream(device)
    side.wait_stream(main)
    with torch.cuda.stream(side):
        calls[0]()
    for call in calls[1:]:
        call()
    main.wait_stream(side)


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
