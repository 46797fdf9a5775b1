"""Keeps a label with the value that is printed on its line, as in `Total  5,436.02`."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ocrserve.boxes import union
from ocrserve.document import Block, BlockType
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.passages import Passage
from ocrserve.judge.rows import lines_under, printed_rows
from ocrserve.judge.verdict import Finding, Verdict
from ocrserve.similarity import UNSPACED, is_value, letters
from ocrserve.witness import Line

LONGEST_LABEL = 40
"""In letters. A longer line is prose, and what is beside it is another column."""

_LABELLED = re.compile(r"\D[:：](?!//)")
_OPENS_WITH_A_WORD = re.compile(rf"(?![A-Z]{{3}} [\d,.' ]+$)[^\W\d]+\.? |[{UNSPACED}]{{2}}")
"""Which is its label, as in `Date 07.03.2026`. A currency's code is none."""


def join_labels(alignment: Alignment) -> list[Block]:
    """Models write a column of labels and then a column of values, in one block each or many."""
    blocks = alignment.blocks
    owner = {
        line: passage
        for passage, lines in alignment.lines.items()
        if passage.cell is None and blocks[passage.block].type is BlockType.TEXT
        for line in lines
    }
    values, texts = _joinable(owner, alignment)
    joined: list[Block | None] = list(blocks)
    for passage in dict.fromkeys(owner[label] for label in values):
        own = alignment.lines[passage]
        others = list(dict.fromkeys(owner[values[key]].block for key in own if key in values))
        rows = (f"{texts[k]} {texts[values[k]]}" if k in values else texts[k] for k in own)
        parts = [blocks[index] for index in (passage.block, *others) if joined[index]]
        lines = [*alignment.lines[passage], *(values[key] for key in own if key in values)]
        joined[passage.block] = replace(
            parts[0],
            content="\n".join(rows),
            boxes=(union(line.box for line in lines),) if parts[0].boxes else (),
            doubts=tuple(doubt for part in parts for doubt in part.doubts),
        )
        for index in others:
            joined[index] = None
    return list(filter(None, joined))


def report_parted_values(alignment: Alignment, verdict: Verdict) -> None:
    """Columns of values that could not be joined to their labels: a table, written as text."""
    owner = {
        line: passage
        for passage, lines in alignment.lines.items()
        if passage.cell is None and alignment.blocks[passage.block].type is not BlockType.FORMULA
        for line in lines
        if line.trusted and not line.maths
    }
    with_words = {passage for line, passage in owner.items() if not is_value(letters(line.text))}
    if with_words.issuperset(owner.values()):
        return
    parted = [
        union([label.box, value.box])
        for label, value in _neighbours(owner, alignment)
        if owner[value] not in with_words
        and len(alignment.lines[owner[value]]) > 1
        and not is_value(letters(label.text))
    ]
    if len(parted) > 1:
        verdict.findings.add(Finding.DISPUTED)
        verdict.failed += parted


def _joinable(
    owner: Mapping[Line, Passage], alignment: Alignment
) -> tuple[dict[Line, Line], dict[Line, str]]:
    """Each label's value, and the model's text on the lines of their blocks."""
    pairs = [(a, b) for a, b in _pairs(owner, alignment) if owner[a] is not owner[b]]
    parted = {owner[line] for pair in pairs for line in pair}
    texts = {line: text for each in parted for line, text in _by_line(each, alignment).items()}
    paired = {label: value for label, value in pairs if label in texts and value in texts}
    of_labels = {each for each in parted if _are_labels(alignment.lines[each], paired)}
    moving = {value for label, value in paired.items() if owner[label] in of_labels}
    # A block of values moves whole or not at all, and a value is never also a label.
    return {
        label: value
        for label, value in paired.items()
        if label not in moving and moving.issuperset(alignment.lines[owner[value]])
    }, texts


def _neighbours(lines: Iterable[Line], alignment: Alignment) -> Iterator[tuple[Line, Line]]:
    """Each line with the one that is read after it on its row."""
    for row in printed_rows(lines):
        yield from itertools.pairwise(row[::-1] if alignment.runs_leftwards else row)


def _pairs(owner: Mapping[Line, Passage], alignment: Alignment) -> Iterator[tuple[Line, Line]]:
    """Neighbours on a row. A form may set each label above its value, and those stay so."""
    trusted = [line for line in alignment.witness.lines if line.trusted]
    pairs = [
        (label, value)
        for label, value in _neighbours(trusted, alignment)
        if label in owner and value in owner and _is_pair(label, value)
    ]
    under = lines_under(trusted) if pairs else {}
    values, tops = {value for _, value in pairs}, under.keys() - under.values()
    headed = {
        under[o] for o in tops if o in owner and not (o in values or is_value(letters(o.text)))
    }
    for label, value in pairs:
        is_stacked = {label, value} <= headed and under.get(value) not in values
        if label.is_label or not is_stacked:
            yield label, value


def _is_pair(label: Line, value: Line) -> bool:
    """Neither is a label and a value already, and two labels are the heads of two columns."""
    one, other = letters(label.text), letters(value.text)
    if max(len(one), len(other)) > LONGEST_LABEL or is_value(one) or value.maths:
        return False
    if _LABELLED.search(value.text):
        return False
    is_bare = is_value(other) and not _OPENS_WITH_A_WORD.match(value.text)
    return label.is_label or (is_bare and not _LABELLED.search(label.text))


def _are_labels(block: Sequence[Line], values: Mapping[Line, Line]) -> bool:
    """An address or a paragraph is not, although a number may stand beside one of its lines."""
    return 2 * sum(line in values or line.is_label for line in block) > len(block)


def _by_line(passage: Passage, alignment: Alignment) -> dict[Line, str]:
    """The passage's text on each of its lines; nothing unless it parts cleanly between them."""
    lines: list[Line] = []
    starts = []
    for token in passage.tokens:
        match = alignment.matches.get(token)
        if match and not any(match.words[0].line is line for line in lines[-1:]):
            first = token.index
            signs = passage.pieces[max(first - match.words[0].index, 0) : first]
            lines.append(match.words[0].line)
            starts.append(signs[0].start if signs else token.start)
    own = alignment.lines[passage]
    if len(own) == 1:
        return {own[0]: passage.text}
    if list(lines) != list(own):
        return {}
    spans = zip([0, *starts[1:]], [*starts[1:], None], strict=True)
    return {line: passage.text[a:b].strip() for line, (a, b) in zip(lines, spans, strict=True)}
