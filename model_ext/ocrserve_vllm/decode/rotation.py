# mypy: disable-error-code="no-untyped-def"
"""Rotates a step's queries and keys, and writes its keys and values to the cache, in one pass."""

import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _rotate_and_store(
    qkv, rotations, positions, slots, cache, page_stride, head_stride, slot_stride,
    HEADS: tl.constexpr, LANES: tl.constexpr, SIZE: tl.constexpr, PAGE: tl.constexpr,
):  # fmt: skip
    HALF: tl.constexpr = SIZE // 2
    token, heads = tl.program_id(0).to(tl.int64), tl.arange(0, LANES)[:, None]
    dims, inside = tl.arange(0, HALF)[None, :], heads < HEADS
    slot, angles = tl.load(slots + token), rotations + tl.load(positions + token) * SIZE + dims
    cos, sin = tl.load(angles).to(tl.float32), tl.load(angles + HALF).to(tl.float32)
    entry = cache + slot // PAGE * page_stride + slot % PAGE * slot_stride
    entry += heads.to(tl.int64) * head_stride + dims
    for part in tl.static_range(3):  # Query, key and value.
        own = qkv + ((3 * token + part) * HEADS + heads) * SIZE + dims
        low, high = tl.load(own, inside).to(tl.float32), tl.load(own + HALF, inside).to(tl.float32)
        if part < 2:
            low, high = low * cos - high * sin, high * cos + low * sin
        if part == 0:
            out, wanted = own, inside
        else:
            out, wanted = entry + (part - 1) * SIZE, inside & (slot >= 0)
        tl.store(out, low, wanted)
        tl.store(out + HALF, high, wanted)


def rotate_and_store(
    qkv: Tensor, rotations: Tensor, positions: Tensor, slots: Tensor, cache: Tensor
) -> Tensor:
    """Gives the queries, rotated where they lie. Rows past the end of `slots` are left alone."""
    _, heads, page, entry = cache.shape
    _rotate_and_store[(len(slots),)](
        qkv, rotations, positions, slots, cache, *cache.stride()[:3],
        heads, triton.next_power_of_2(heads), entry // 2, page, num_warps=4,
    )  # fmt: skip
    return qkv.chunk(3, -1)[0]
