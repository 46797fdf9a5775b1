"""Typed text that runs up or down a page whose other text is level."""

import pytest

from ocrserve.document import BlockType
from ocrserve.judge import judge, transcribe
from tests.ingest import sheets
from tests.ingest.helpers import LINE, add_scan, document, own, paragraph, text, texts, unread
from tests.judge.printed import findings, rows

NOTICE = "Downloaded from the archive"
UP, DOWN = b"0 1 -1 0 200 100 cm ", b"0 -1 1 0 300 450 cm "
TABLE = [
    ["Harbour", "Berths", "Tonnage"],
    ["Southport", "7", "12,400"],
    ["Northgate", "12", "8,150"],
    ["Eastquay", "3", "990"],
]
CELLS = b"".join(
    text(cell, (110 * column, -20 * row))
    for row, cells in enumerate(TABLE)
    for column, cell in enumerate(cells)
)


def witness_of(survey):
    return survey.witness(survey.lines)


@pytest.mark.parametrize("turn", [UP, DOWN], ids=["up", "down"])
def test_a_sideways_table_is_read_and_comes_back_if_the_model_skips_it(read, turn):
    survey = read(paragraph() + own(turn + CELLS))
    *prose, table = transcribe(witness_of(survey)).blocks
    assert (rows(table), unread(survey)) == (TABLE, None)
    verdict = judge(prose, witness_of(survey), True)
    assert (rows(verdict.blocks[-1]), findings(verdict)) == (TABLE, ["recovered_text"])


def test_a_notice_up_the_margin_is_a_footer(read):
    survey = read(paragraph() + own(b"0 1 -1 0 40 300 cm " + text(NOTICE, (0, 0))))
    last = transcribe(witness_of(survey)).blocks[-1]
    assert (last.type, last.content) == (BlockType.FOOTER, NOTICE)
    assert last.boxes[0][2] < 0.1


@pytest.mark.parametrize(
    "hidden",
    [
        text(NOTICE, (0, 0), before="1 g"),
        text(NOTICE, (0, 0), before="3 Tr"),
        text(NOTICE, (0, 0)) + b" -5 -5 200 20 re f",
    ],
    ids=["white", "unpainted", "redacted"],
)
def test_hidden_sideways_text_is_left_out(read, hidden):
    assert texts(read(paragraph() + own(UP + hidden))) == [LINE] * 8


def test_a_notice_up_the_side_of_a_scan_is_left_out(read):
    made = document(b"")
    add_scan(made, sheets.prose(lines=12))
    made.pages[0].contents_add(text("EXHIBIT", (400, 100)) + own(UP + text(NOTICE, (0, 170))))
    assert texts(read(made)) == ["EXHIBIT"]
