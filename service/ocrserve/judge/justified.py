"""Joins the lines of justified text whose spaces are so wide that they came in pieces."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from ocrserve.boxes import height, overlap_across, overlap_down, union
from ocrserve.judge.kinds import runs_leftwards
from ocrserve.judge.rows import printed_rows
from ocrserve.similarity import is_value, letters
from ocrserve.witness import Line


def rejoined(lines: Sequence[Line]) -> list[Line]:
    """Else the pieces would pass for columns or cells."""
    rows = printed_rows(lines)
    for order in (range(len(rows)), range(len(rows))[::-1]):
        for whole, broken in pairwise(order):
            for line in rows[whole]:
                pieces = [o for o in rows[broken] if overlap_across(o.box, line.box) > 0]
                if len(pieces) > 1 and _is_next_line(pieces, line):
                    rows[broken] = [*(o for o in rows[broken] if o not in pieces), _joined(pieces)]
    return [line for row in rows for line in row]


def _is_next_line(pieces: list[Line], line: Line) -> bool:
    """Close to it and flush with both of its ends, and not a row of figures."""
    box, slack = union(piece.box for piece in pieces), height(line.box) / 2
    strays = (box[0] - line.box[0], box[2] - line.box[2], overlap_down(box, line.box))
    figures = sum(is_value(letters(piece.text)) for piece in pieces)
    return all(abs(stray) < slack for stray in strays) and 2 * figures < len(pieces)


def _joined(pieces: list[Line]) -> Line:
    leftwards = runs_leftwards("".join(piece.text for piece in pieces))
    pieces = sorted(pieces, key=lambda piece: piece.box[0], reverse=leftwards)
    return replace(
        pieces[0],
        text=" ".join(piece.text for piece in pieces),
        words=tuple(word for piece in pieces for word in piece.words),
        box=union(piece.box for piece in pieces),
        scores=tuple(s for piece in pieces for s in piece.scores or (1.0,) * len(piece.words)),
    )
