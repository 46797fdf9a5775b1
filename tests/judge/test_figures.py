"""A figure's labels, and the text or table that a model called a picture."""

from dataclasses import replace

import pytest

from ocrserve.document import Block, BlockType
from ocrserve.judge import judge
from tests.judge.printed import (
    READER,
    Ink,
    contents,
    findings,
    grid,
    line,
    paragraph,
    rows,
    text,
    witness,
)
from tests.judge.test_structure import PORTS
from tests.judge.test_text import CLAUSE, TERM, WHOLE, either_witness


def test_labels_in_a_figure_are_no_omission_but_a_page_of_text_is():
    body, labels = paragraph(CLAUSE), [line("Volts", 8), line("Seconds", 20, 50)]
    figure = text("", labels, BlockType.FIGURE)
    assert findings(judge([text(WHOLE, body), figure], witness(body, labels), True)) == []
    verdict = judge([text("", body, BlockType.FIGURE)], witness(body), True)
    assert WHOLE in contents(verdict)


def test_paragraph_that_the_model_called_a_picture_comes_back():
    body, pictured = paragraph(CLAUSE), paragraph(TERM, 8)
    blocks = [text(WHOLE, body), text("", pictured, BlockType.FIGURE)]
    assert " ".join(TERM) in contents(judge(blocks, witness(body, pictured), True))


def test_a_lost_sentence_just_under_a_figure_is_not_one_of_its_labels():
    body, lost = paragraph(CLAUSE), [line(TERM[0], 20.1)]
    figure = text("", [line(TERM[0], 6), line(TERM[0], 19.3)], BlockType.FIGURE)
    assert TERM[0] in contents(judge([text(WHOLE, body), figure], witness(body, lost), True))


@either_witness
def test_typed_words_that_fill_a_picture_come_back_but_a_logos_lettering_does_not(source):
    body, head = paragraph(CLAUSE, 4), paragraph(["INVOICE", "No. 20417"], source=source)
    blocks = [text("", head, BlockType.FIGURE), text(WHOLE, body)]
    found = "No. 20417" in " ".join(contents(judge(blocks, witness(head, body), True)))
    assert found == (source is not READER)


@either_witness
@pytest.mark.parametrize(
    ("printed", "found"),
    [
        (PORTS, ["disputed", "recovered_text"]),
        ([row[:3] for row in PORTS[:2]] * 3, ["recovered_text"]),
    ],
    ids=["with empty cells", "full"],
)
def test_table_that_was_taken_for_a_picture_comes_back(source, printed, found):
    prose = paragraph(["The dues of each port are listed in the table below."] * 4, source=source)
    lines = grid(printed, row=6, columns=(0, 20, 32, 44), source=source)
    picture = Block(BlockType.FIGURE, "", text("", lines).boxes)
    blocks = [text(" ".join(own.text for own in prose), prose), picture]
    verdict = judge(blocks, witness(prose, lines), True)
    assert [rows(block) for block in verdict.blocks if block.type is BlockType.TABLE] == [printed]
    assert findings(verdict) == found


@either_witness
def test_ticks_of_a_chart_are_no_table(source):
    prose = paragraph(["The dues of each port are drawn in the chart below."], source=source)
    ticks = [line(f"{5 - n}0", 3 + 4 * n, at, source) for n in range(5) for at in (0, 30, 60)]
    blocks = [text(prose[0].text, prose), Block(BlockType.FIGURE, "", text("", ticks).boxes)]
    assert findings(judge(blocks, witness(prose, ticks), True)) == []


@either_witness
def test_two_axes_of_a_flat_chart_are_no_table(source):
    prose = paragraph(["The dues of each port are drawn in the chart below."] * 3, source=source)
    ticks = [[f"{54 - n},000", "", "", "", f"0.{50 - n}"] for n in range(6)]
    years = ["", *map(str, range(2001, 2004))]
    lines = grid([*ticks, years], row=5, columns=(0, 9, 17, 25, 33), source=source)
    blocks = [text(" ".join(own.text for own in prose), prose)]
    blocks += [Block(BlockType.FIGURE, "", text("", lines).boxes)]
    assert findings(judge(blocks, witness(prose, lines), True)) == []


def with_curves(seen, *rows):
    """Ink that is no print, across these rows."""
    curves = (line("~" * 24, row, 8) for row in rows)
    return replace(seen, ink=Ink((*seen.lines, *curves)))


@either_witness
def test_a_chart_that_has_the_page_to_itself_does_not_give_its_ticks_as_text(source):
    ticks = [line(f"{5 - n}.5", 3 + 4 * n, 0, source) for n in range(5)]
    ticks += [line("10", 22, 50, source)]
    verdict = judge([text("", ticks, BlockType.FIGURE)], with_curves(witness(ticks), 9, 13), True)
    assert (contents(verdict), findings(verdict)) == ([""], [])


@either_witness
def test_a_sparse_table_comes_back_if_little_else_is_drawn(source):
    body = paragraph(CLAUSE, source=source)
    printed = [[str(2001 + n), f"{5 - n}1", f"{7 + n}"] for n in range(5)]
    lines = grid(printed, row=6, columns=(0, 35, 70), source=source)
    blocks, seen = [text(WHOLE, body), text("", lines, BlockType.FIGURE)], witness(body, lines)
    assert [rows(b) for b in judge(blocks, seen, True).blocks if rows(b)] == [printed]
    assert findings(judge(blocks, with_curves(seen, 7, 10), True)) == []


def test_a_pictures_rows_that_come_back_as_mere_text_are_disputed():
    body = paragraph([*CLAUSE, *TERM])
    pairs = [["Port of loading:", "Aberdeen"], ["Port of call:", "Bergen"], ["Keeper:", "Ross"]]
    lines = grid(pairs, row=8, columns=(0, 20))
    blocks = [text(" ".join([*CLAUSE, *TERM]), body), text("", lines, BlockType.FIGURE)]
    verdict = judge(blocks, witness(body, lines), True)
    assert not any(map(rows, verdict.blocks)) and "Bergen" in " ".join(contents(verdict))
    assert findings(verdict) == ["disputed", "recovered_text"]
