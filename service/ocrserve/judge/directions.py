"""On a page with right-to-left text, the model says in which order a mixed line is read.

A PDF has only the printed order: `2012 – 2010` may be read from either end, as may a number beside
a Latin word.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bidi import get_display

from ocrserve.document import Block, Origin
from ocrserve.judge.kinds import runs_leftwards
from ocrserve.judge.passages import Printed, Token, passages_of, printed_words
from ocrserve.judge.placing import MOST_PLACES
from ocrserve.witness import Line


def as_read(lines: Sequence[Line], blocks: Sequence[Block]) -> Sequence[Line]:
    """A line takes the order in which the reading has all of its words side by side."""
    if not any(runs_leftwards(line.text) for line in lines if not line.text.isascii()):
        return lines
    tokens = [token for passage in passages_of(blocks) for token in passage.tokens]
    places = defaultdict(list)
    for at, token in enumerate(tokens):
        places[token.key].append(at)

    def ordered(line: Line) -> Line:
        if line.source is not Origin.TEXT_LAYER or not _is_mixed(line):
            return line
        words = printed_words(line)
        keys = [word.key for word in words]
        found = min((places[key] for key in keys), key=len)[:MOST_PLACES]
        starts = (at - before for at in found for before in range(min(len(keys), at + 1)))
        spans = (tokens[start : start + len(keys)] for start in starts)
        same = [span for span in spans if sorted(token.key for token in span) == sorted(keys)]
        best = min(same, key=lambda span: [token.key for token in span] != keys, default=None)
        return _in_order_of(best, words) if best else line

    return list(map(ordered, lines))


def _is_mixed(line: Line) -> bool:
    """There is no doubt about one that runs mostly leftwards, or that has only Latin words."""
    others = (runs_leftwards(word.text) or word.key.isdigit() for word in printed_words(line))
    return not runs_leftwards(line.text) and any(others)


def _in_order_of(tokens: Sequence[Token], words: Sequence[Printed]) -> Line:
    """A number's full stop is printed at its left, where it looks like a decimal point."""
    line, unused = words[0].line, list(words)
    new = list(line.words)
    for token, place in zip(tokens, words, strict=True):
        unused.remove(word := next(word for word in unused if word.key == token.key))
        is_turned = word.key.isdigit() and get_display(word.text, base_dir="R") == token.text
        new[place.index] = replace(
            line.words[word.index], text=token.text if is_turned else word.text
        )
    if tuple(new) == line.words:
        return line
    return replace(line, text=" ".join(word.text for word in new), words=tuple(new))
