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
UNKNOWN = tl.constexpr(proposer.UNKNOWN)
TOKEN_BITS, TOKEN_MASK = tl.constexpr(script.TOKEN_BITS), tl.constexpr(script.TOKEN_MASK)
NUMBER = tl.constexpr(script.NUMBER)
OUTSIDE = tl.constexpr(-9)
"""Equal to no code."""

SHORT = tl.constexpr(proposer.PLACES // 2)
"""Most pages fit so many places, which take half the time."""

HEADER = 3
"""A request's row holds its script's length, its prompt's and the token that ends it, then the
script and the answer. With a length of zero, it is not drafted."""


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
def _continue(  # type: ignore[no-untyped-def]
    text, size, drafts, odds, WIDTH: tl.constexpr, SEARCHED: tl.constexpr
):
    place = tl.arange(0, SEARCHED)
    scores = tl.zeros([SEARCHED], tl.int32)
    for back in range(HISTORY, 0, -1):
        own = tl.load(text + (place - back), mask=(place >= back) & (place < size), other=OUTSIDE)
        code = tl.load(text + tl.maximum(size - back, 0))
        scores = _advance(scores, own, code)
    so_far = tl.full([], 1.0, tl.float32)
    for ahead in range(WIDTH - 1):
        following = tl.load(text + place + ahead, mask=place + ahead < size, other=OUTSIDE)
        best = tl.max(tl.where(following >= 0, scores * PLACES + place, -1), 0)
        drafted = tl.where(best < 0, 0, tl.load(text + tl.maximum(best, 0) % PLACES + ahead))
        rival = tl.max(tl.where((following >= 0) & (following != drafted), scores, 0), 0)
        score = tl.maximum(best // PLACES, 1)
        so_far *= score / (score + rival + UNKNOWN)
        tl.store(drafts + 1 + ahead, drafted & TOKEN_MASK)
        tl.store(odds + 1 + ahead, so_far)
        scores = _advance(scores, following, drafted)


@triton.jit
def _propose(  # type: ignore[no-untyped-def]
    slots, rows, table, tokens, ends, drafts, odds, row_stride, tokens_stride,
    WIDTH: tl.constexpr, HEADER: tl.constexpr,
):  # fmt: skip
    request = tl.program_id(0)
    slot = tl.load(slots + request)
    if slot < 0:
        return
    row, place = rows + slot * row_stride, tl.arange(0, PLACES)
    text, script_size, end = row + HEADER, tl.load(row), tl.load(ends + slot)
    size = tl.minimum(script_size + end - tl.load(row + 1), PLACES)
    in_answer = (place >= script_size) & (place < size)
    tokens, drafts, odds = (
        tokens + slot * tokens_stride,
        drafts + request * WIDTH,
        odds + request * WIDTH,
    )
    answer = tl.load(tokens + (end - size + place), mask=in_answer, other=OUTSIDE)
    # The scheduler learns of an end a step or two later.
    if tl.max((answer == tl.load(row + 2)).to(tl.int32), 0) > 0:
        return
    tl.store(drafts, tl.load(tokens + end - 1))
    tl.store(odds, 1.0)
    if script_size == 0:
        return
    tl.store(text + place, tl.load(table + answer, mask=in_answer), mask=in_answer)
    tl.debug_barrier()

    if size <= SHORT:
        _continue(text, size, drafts, odds, WIDTH, SHORT)
    else:
        _continue(text, size, drafts, odds, WIDTH, PLACES)


def propose(
    slots: torch.Tensor,
    rows: torch.Tensor,
    table: torch.Tensor,
    tokens: torch.Tensor,
    ends: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each of `slots`: its last token and a draft, and the odds that it is right up to each.

    By slot, `tokens` has the prompt and the answer, and `ends` their length together. The odds
    are zero for a negative slot, for a request that has ended, and where nothing is drafted.
    """
    drafts = rows.new_zeros((len(slots), script.ROUND_TOKENS))
    odds = torch.zeros_like(drafts, dtype=torch.float32)
    _propose[(len(slots),)](
        slots, rows, table, tokens, ends, drafts, odds, rows.stride(0), tokens.stride(0),
        WIDTH=script.ROUND_TOKENS, HEADER=HEADER, num_warps=16,
    )  # fmt: skip
    return drafts, odds
