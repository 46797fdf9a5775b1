"""Mistakes that leave an encoder running and its output plausible. Parity tests must see them."""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import torch

from ocrserve_vllm.ops import reference


@contextmanager
def causal_mask(encoder):
    def causal(length, device):
        return torch.ones(length, length, dtype=torch.bool, device=device).tril()

    with (
        mock.patch.object(reference, "flow_mask", causal),
        _with_ops(encoder, flow_attention=reference.flow_attention),
    ):
        yield


def dropped_bias(encoder):
    """In the global blocks only, which is the harder to notice."""
    attend = encoder.ops.global_attention

    def unbiased(qkv, padding, rows, columns, out):
        return attend(qkv, padding, rows * 0, columns * 0, out)

    return _with_ops(encoder, global_attention=unbiased)


def swapped_tiles(encoder):
    forward = encoder.forward

    def swapped(global_views, tiles):
        return forward(global_views, [page.flip(0) for page in tiles])

    return mock.patch.object(encoder, "forward", swapped)


def with_outlier(case):
    """SAM attention's arguments with one key whose scores overflow any guess at the peak."""
    case[0][:, -1, -1, 1] *= 100
    return case


def _with_ops(encoder, **ops):
    # A captured graph would replay the sound ops.
    return mock.patch.multiple(encoder, ops=replace(encoder.ops, **ops), _graphs=None)


FAULTS = [causal_mask, dropped_bias, swapped_tiles]
