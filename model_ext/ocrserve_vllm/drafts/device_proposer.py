"""`proposer` as a Triton kernel, over the tokens that vLLM's newer runner keeps on the device."""

import torch
import triton
import triton.language as tl

from ocrserve_vllm.drafts import proposer, script

# A kernel may read a global only if it is a constexpr.
PLACES, HISTORY = tl.constexpr(proposer.PLACES), tl.constexpr(proposer.HISTORY)
GAIN, NEAR = tl.constexpr(proposer.GAIN), tl.constexpr(proposer.NEAR)
FADE_SHIFT = tl.constexpr(proposer.FADE_SHIFT)
COLLAPSE_SHIFT = tl.constexpr(proposer.COLLAPSE_SHIFT)
WILDCARD_DISTANCE = tl.constexpr(proposer.NEAR - proposer.WILDCARD_LIKENESS)
TOKEN_BITS, TOKEN_MASK = tl.constexpr(script.TOKEN_BITS), tl.constexpr(script.TOKEN_MASK)
NUMBER = tl.constexpr(script.NUMBER)
OUTSIDE = tl.constexpr(-9)
"""Equal to no code."""

HEADER = 2
"""A request's row holds its script's length and its prompt's, then the script and the answer."""


@triton.jit
def _advance(scores, own, code):  # type: ignore[no-untyped-def]
    value, own_value = code >> TOKEN_BITS, own >> TOKEN_BITS
    distance = tl.where(own == code, 0, NEAR)
    between = tl.minimum(tl.abs(own_value - value), NEAR)
    distance = tl.where((value > 0) & (own_value > 0), between, distance)
    distance = tl.where((value > 0) & (own == NUMBER), WILDCARD_DISTANCE, distance)
    equal, different = scores - (scores >> FADE_SHIFT) + GAIN, scores >> COLLAPSE_SHIFT
    return (equal * NEAR + (different - equal) * distance) // NEAR


@triton.jit
def _propose(  # type: ignore[no-untyped-def]
    slots, rows, table, tokens, ends, drafts, row_stride, tokens_stride, drafts_stride,
    COUNT: tl.constexpr, HEADER: tl.constexpr,
):  # fmt: skip
    request = tl.program_id(0)
    slot = tl.load(slots + request)
    if slot < 0:
        return
    row, place = rows + slot * row_stride, tl.arange(0, PLACES)
    text, script_size, end = row + HEADER, tl.load(row), tl.load(ends + slot)
    size = tl.minimum(script_size + end - tl.load(row + 1), PLACES)
    in_answer = (place >= script_size) & (place < size)
    answer = tl.load(tokens + slot * tokens_stride + (end - size + place), mask=in_answer, other=0)
    tl.store(text + place, tl.load(table + answer), mask=in_answer)
    tl.debug_barrier()

    scores = tl.zeros([PLACES], tl.int32)
    for back in range(HISTORY, 0, -1):
        own = tl.load(text + (place - back), mask=(place >= back) & (place < size), other=OUTSIDE)
        code = tl.load(text + tl.maximum(size - back, 0))
        scores = _advance(scores, own, code)
    for ahead in range(COUNT):
        following = tl.load(text + place + ahead, mask=place + ahead < size, other=OUTSIDE)
        best = tl.max(tl.where(following >= 0, scores * PLACES + place, -1), 0)
        drafted = tl.where(best < 0, 0, tl.load(text + tl.maximum(best, 0) % PLACES + ahead))
        tl.store(drafts + request * drafts_stride + ahead, drafted & TOKEN_MASK)
        scores = _advance(scores, following, drafted)


def propose(
    slots: torch.Tensor,
    rows: torch.Tensor,
    table: torch.Tensor,
    tokens: torch.Tensor,
    ends: torch.Tensor,
    drafts: torch.Tensor,
) -> None:
    """Fill a row of `drafts` for each of `slots` that is not negative.

    By slot, `tokens` has the prompt and the answer, and `ends` their length together.
    """
    _propose[(len(slots),)](
        slots, rows, table, tokens, ends, drafts,
        rows.stride(0), tokens.stride(0), drafts.stride(0),
        COUNT=drafts.shape[1], HEADER=HEADER, num_warps=16,
    )  # fmt: skip
