"""Proposes what follows the place, in the script or the answer, that is most like the answer's end.

Every place has a score, which rises with each token that it has in common with the answer's end
and collapses with each that differs. Near numbers count as partly equal, so a box that the model
has just written leads to the script's words for that spot. `device_proposer` is the same in Triton.
"""

import numba
import numpy as np

from ocrserve_vllm.drafts.script import NUMBER, TOKEN_BITS, TOKEN_MASK, Codes

PLACES = 8192
"""The script and the latest part of the answer that are searched."""
HISTORY = 24
"""Tokens of the answer's end that are compared: a box with its tags fits."""
GAIN = 64
FADE_SHIFT = 3
"""An equal token adds GAIN, and takes an eighth off the score so far."""
COLLAPSE_SHIFT = 3
NEAR = 16
"""Numbers this far apart, about a line of text on the model's grid, have nothing in common."""
WILDCARD_LIKENESS = 11
"""Out of NEAR: how well NUMBER matches a number."""
UNKNOWN = 24
"""A token's odds are its score, over that score, its best rival's, and this for all the others."""


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _advance(scores: Codes, codes: Codes, code: int) -> None:
    value = code >> TOKEN_BITS
    for place in range(len(codes)):
        own, score = codes[place], scores[place]
        likeness = NEAR if own == code else 0
        if value > 0 and own >> TOKEN_BITS > 0:
            likeness = max(NEAR - abs((own >> TOKEN_BITS) - value), 0)
        if value > 0 and own == NUMBER:
            likeness = WILDCARD_LIKENESS
        equal, different = score - (score >> FADE_SHIFT) + GAIN, score >> COLLAPSE_SHIFT
        scores[place] = (equal * likeness + different * (NEAR - likeness)) // NEAR


@numba.njit(nogil=True)  # type: ignore[untyped-decorator]
def _continue(text: Codes, count: int, least_odds: float) -> Codes:
    size = len(text)
    scores, draft = np.zeros(size, np.int32), np.zeros(count, np.int32)
    for back in range(min(HISTORY, size), 0, -1):
        _advance(scores[back:], text[: size - back], text[size - back])
    odds = 1.0
    for ahead in range(count):
        following, best = text[ahead:], -1
        for place in range(len(following)):
            # Of equal scores the latest wins: the model's own habits come after the script.
            best = max(best, scores[place] * PLACES + place if following[place] >= 0 else -1)
        if best < 0:
            return draft[:ahead]
        code, score, rival = following[best % PLACES], max(best // PLACES, 1), 0
        for place in range(len(following)):
            rival = max(rival, scores[place] if 0 <= following[place] != code else 0)
        odds *= score / (score + rival + UNKNOWN)
        if odds < least_odds:
            return draft[:ahead]
        draft[ahead] = code & TOKEN_MASK
        _advance(scores, following, code)
    return draft


def propose(script: Codes, answer: Codes, count: int, least_odds: float = 0.0) -> list[int]:
    """At most `count` tokens; all of them are right with at least `least_odds`."""
    text = np.concatenate((script, answer[len(script) - PLACES :]))
    return _continue(text, count, least_odds).tolist()  # type: ignore[no-any-return]
