"""Puts back the printed lines that lie outside all of the model's blocks."""

from collections.abc import Container, Iterable, Sequence
from itertools import groupby

from ocrserve.boxes import union
from ocrserve.document import Block, BlockType, Box, Origin
from ocrserve.judge import kinds
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.figures import outside_figures
from ocrserve.judge.justified import rejoined
from ocrserve.judge.layout import blocks_from, margins_of
from ocrserve.judge.ordering import Order
from ocrserve.judge.passages import SURE, Passage, Printed, is_sure, printed_words
from ocrserve.judge.placing import is_distinct, weight
from ocrserve.judge.rows import printed_rows
from ocrserve.judge.verdict import Finding, Verdict
from ocrserve.similarity import is_value, letters
from ocrserve.witness import Line, Witness, part_of

LONGEST_SCRAWL = 12
"""In line heights. Signatures, stamps and logos are shorter in all than this."""
MARGIN = 0.08
"""The share of the page's height, at its top and bottom, in which models skip running heads."""


def recover(mended: list[list[Block]], alignment: Alignment, verdict: Verdict) -> list[Block]:
    """`mended` has what stands for each of the model's blocks."""
    witness = alignment.witness
    report_unread(_skipped(alignment), witness, verdict)
    lost = outside_figures(alignment)
    if not lost:
        return [block for blocks in mended for block in blocks]
    order = Order(alignment)
    readable = _readable(lost, alignment, order, verdict)
    body = (line for line in readable if line.scores and not _in_margin(line.box))
    report_unsure((word for line in body for word in printed_words(line)), verdict)
    verdict.lost = [line.box for line in lost]
    margins = _margins(readable, witness)
    added = blocks_from(rejoined(readable), witness.aspect, margins, witness.rules)
    verdict.errors += sum(len(letters(line.text)) for line in readable)
    if any(
        not letters(block.content).isdigit() or not _in_margin(union(block.boxes))
        for block in added
    ):
        verdict.findings.add(Finding.RECOVERED)
    return order.merged(mended, added)


def _readable(lost: list[Line], alignment: Alignment, order: Order, verdict: Verdict) -> list[Line]:
    """The lines that can be put back. Those of the others that matter are reported."""
    witness, passages, leftovers = alignment.witness, alignment.passages, alignment.leftovers
    foreign = kinds.is_foreign(" ".join(passage.text for passage in passages))
    maths = any(passage.has_formula for passage in passages)
    readable = [o for o in lost if _is_readable(o, foreign, maths and not leftovers.lack(o))]
    # In a script that it lacks, the line reader's words are only look-alikes.
    real = {line for line in lost if not foreign or line.source is Origin.TEXT_LAYER}
    readable += _rest_of_their_rows(readable, real, witness, verdict)
    taken = set(readable)
    unread = [line for line in lost if line not in taken and not _in_margin(line.box)]
    if worded := [line.box for line in unread if line in real and leftovers.lack_a_word_of(line)]:
        verdict.findings.add(Finding.UNREAD)
        verdict.failed += worded
    # A formula's box often misses, and its letters are no guide to where it lies.
    unread = [line for line in unread if not order.may_be_a_formula(line)]
    if not any(p.tokens and not p.boxes and not _is_found(p, alignment) for p in passages):
        report_unread(unread, witness, verdict)
        if not (maths or foreign) and any(map(_is_no_scrawl, unread)):
            verdict.findings.add(Finding.UNREAD)
    return readable


def _rest_of_their_rows(
    readable: Sequence[Line], lost: Iterable[Line], witness: Witness, verdict: Verdict
) -> list[Line]:
    """A sign or a short word could be a speck by itself, but among lost cells it is one more."""
    if not readable:
        return []
    rest, known = [], set(readable)
    free = {*lost, *(line for line in witness.lines if not letters(line.text))}
    for row in printed_rows(witness.lines):
        for run in (list(lines) for is_free, lines in groupby(row, free.__contains__) if is_free):
            # What comes before the model's own text may be its bullet.
            while run and run[-1] is not row[-1] and not letters(run[-1].text):
                run.pop()
            count = sum(line in known for line in run)
            for line in (line for line in run if line not in known and not line.maths):
                # Beside only one line, a few letters may be a bullet or a logo.
                is_a_cell = count > 1 or (count == 1 and _is_word_or_number(line))
                if not letters(line.text):
                    is_legible = line.trusted and min(line.scores, default=1) >= SURE
                    rest += [line] if count and is_legible else []
                elif is_a_cell and line.trusted:
                    rest.append(line)
                elif is_a_cell:
                    verdict.findings.add(Finding.UNREAD)
    return rest


def _is_word_or_number(line: Line) -> bool:
    return weight(letters(line.text)) >= kinds.SHORTEST_WORD or kinds.is_code(line.text)


def report_unread(lines: Sequence[Line], witness: Witness, verdict: Verdict) -> None:
    length = sum(line.length(witness.aspect) for line in lines)
    if length > LONGEST_SCRAWL:
        verdict.findings.add(Finding.UNREAD)
        verdict.failed += [line.box for line in lines]
        verdict.errors += round(2 * length)  # A letter is about half as wide as its line is high.


def report_unsure(added: Iterable[Printed], verdict: Verdict) -> None:
    """No second reader vouches for text that was added, so the first must be sure of it."""
    if not all(map(is_sure, added)):
        verdict.findings.add(Finding.UNREAD)


def _skipped(alignment: Alignment) -> list[Line]:
    """Illegible print in a text or a cell whose every word is printed elsewhere.

    Dot leaders and symbols are illegible too, so in a cell or part of a line only prose counts.
    """
    found = {(w.line, w.index) for match in alignment.matches.values() for w in match.words}
    return [
        part
        for passage, lines in alignment.lines.items()
        if (unread := [line for line in lines if not (line.trusted or line.maths)])
        and all(token in alignment.matches and not token.is_formula for token in passage.tokens)
        for line in unread
        for part in _unfound_parts(line, found)
        if kinds.is_prose(part) or (passage.cell is None and part.text == line.text)
    ]


def _unfound_parts(line: Line, found: Container[tuple[Line, int]]) -> list[Line]:
    runs = groupby(range(len(line.words)), key=lambda index: (line, index) in found)
    spans = [list(run) for is_found, run in runs if not is_found]
    return [part_of(line, range(s[0], s[-1] + 1)) for s in spans] if line.words else [line]


def _is_no_scrawl(line: Line) -> bool:
    """An amount or a legible word: too unsure to add, and too important to pass over."""
    key = letters(line.text)
    return (is_value(key) or line.trusted) and len(key) >= kinds.SHORTEST_WORD


def _is_found(passage: Passage, alignment: Alignment) -> bool:
    return all(token in alignment.matches for token in passage.tokens)


def _margins(lost: Sequence[Line], witness: Witness) -> dict[Line, BlockType]:
    """A page's number is in the margin however close the body comes."""
    numbers = [
        row[0] for row in printed_rows(lost) if len(row) == 1 and letters(row[0].text).isdigit()
    ]
    page = witness.lines if len(numbers) < len(lost) else ()
    return margins_of(page, witness.aspect) | margins_of(numbers, witness.aspect)


def _in_margin(box: Box) -> bool:
    return box[3] < MARGIN or box[1] > 1 - MARGIN


def _is_readable(line: Line, foreign_page: bool, maths_page: bool) -> bool:
    scrap = maths_page and ("=" in line.text or not kinds.has_plain_word(line))
    if not line.trusted or ((line.maths or scrap) and not kinds.is_prose(line)):
        return False
    if line.source is Origin.TEXT_LAYER:
        return True
    key = letters(line.text)
    if foreign_page and not key.isdigit():
        return False
    # Specks and bullets read as short words, and most of all as single letters.
    return is_distinct(key) or (
        all(map(is_sure, printed_words(line))) and not kinds.is_one_letter(key)
    )
