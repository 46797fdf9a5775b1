"""Every word is there, but some stand in another cell or place than they are printed in."""

from dataclasses import replace

import pytest

from ocrserve.document import DoubtKind
from ocrserve.judge import judge
from ocrserve.table import cells_of, with_cells
from tests.judge.printed import (
    LAYER,
    READER,
    Ink,
    contents,
    doubts,
    findings,
    grid,
    line,
    paragraph,
    rows,
    table,
    text,
    witness,
)

COLUMNS = (0, 24, 36, 48)
PORTS = [
    ["Port", "Berths", "Debit", "Credit"],
    ["Aberdeen", "14", "120.00", ""],
    ["Bergen", "27", "", "845.50"],
    ["Calais", "33", "1,310.75", ""],
    ["Dover", "48", "", "62.10"],
    ["Esbjerg", "59", "7.95", ""],
]
pytestmark = pytest.mark.parametrize("source", [LAYER, READER])


def judged(written, source, printed=PORTS):
    lines = grid(printed, columns=COLUMNS, source=source)
    return judge([table(written, lines)], witness(lines), True)


def changed(texts):
    return [[texts.get((r, c), old) for c, old in enumerate(row)] for r, row in enumerate(PORTS)]


@pytest.mark.parametrize(
    "texts",
    [
        {(2, 0): "Bergen 27", (2, 1): ""},
        {(3, 1): "33 1,310.75", (3, 2): ""},
        {(2, 1): "27 33", (3, 1): ""},
    ],
    ids=["label and value", "values side by side", "value under a value"],
)
def test_two_cells_written_as_one_are_disputed_and_read_again(source, texts):
    verdict = judged(changed(texts), source)
    assert doubts(verdict) == [(DoubtKind.DISPUTED, max(texts.values()), "")]
    assert findings(verdict) == ["disputed"] and verdict.failed


def test_last_word_of_a_label_in_the_next_cell_is_disputed(source):
    printed = changed({(2, 0): "Bergen op Zoom harbour"})
    verdict = judged(changed({(2, 0): "Bergen op Zoom", (2, 1): "harbour 27"}), source, printed)
    assert doubts(verdict) == [(DoubtKind.DISPUTED, "harbour 27", "")]


def test_words_joined_to_the_cell_above_are_disputed(source):
    printed = [["Port", "Keeper"], ["Aberdeen", "Ross"], ["Bergen", "Lund"], ["Calais", "Morel"]]
    written = [printed[0], ["Aberdeen", "Ross Lund"], ["Bergen", ""], printed[3]]
    assert doubts(judged(written, source, printed)) == [(DoubtKind.DISPUTED, "Ross Lund", "")]


def test_heading_may_run_on_into_the_empty_cell_under_it(source):
    body = [["Aberdeen", "14", "120.00"], ["Bergen", "27", "845.50"]]
    printed = [["Port", "Length of", "Dues"], ["", "the quay", "in euros"], *body]
    written = [["Port", "Length of the quay", "Dues"], ["", "", "in euros"], *body]
    assert findings(judged(written, source, printed)) == []


def test_false_span_is_not_filled_with_the_cell_that_it_hides(source):
    printed = [["Port", "Keeper"], ["Aberdeen", "Ross"], ["Bergen", "Lund"], ["Calais", "Morel"]]
    lines = grid(printed, columns=COLUMNS, source=source)
    right = table(printed, lines)
    cells = [
        replace(cell, row_span=1 + (cell.text == "Ross"))
        for cell in cells_of(right)
        if cell.text != "Lund"
    ]
    assert findings(judge([with_cells(right, cells)], witness(lines), True)) == ["disputed"]


def test_two_bookings_in_one_row_are_disputed_though_one_text_wraps(source):
    lines = grid([["Date", "Text", "Amount"], ["02.05.", "Rent", "640.00"]], source=source)
    lines += grid([["09.05.", "", "31.80"]], row=3.5, source=source)
    lines += paragraph(["Water and", "sewage"], 3, column=14, source=source)
    written = [
        ["Date", "Text", "Amount"],
        ["02.05. 09.05.", "Rent Water and sewage", "640.00 31.80"],
    ]
    assert findings(judge([table(written, lines)], witness(lines), True)) == ["disputed"]


@pytest.mark.parametrize("cut", [1, 2, 3])
@pytest.mark.parametrize("row", [2, 4])
def test_one_row_written_as_two_is_one_again(source, row, cut):
    halves = [PORTS[row][:cut] + [""] * (4 - cut), [""] * cut + PORTS[row][cut:]]
    verdict = judged([*PORTS[:row], *halves, *PORTS[row + 1 :]], source)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (PORTS, ["corrected"])


def test_headings_that_changed_places_go_back_over_their_columns(source):
    verdict = judged(changed({(0, 2): "Credit", (0, 3): "Debit"}), source)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (PORTS, ["corrected"])


def test_headings_that_open_alike_are_not_moved(source):
    printed = changed({(0, 2): "No.", (0, 3): "No. of"})
    written = changed({(0, 2): "No. of", (0, 3): "No."})
    verdict = judged(written, source, printed)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (written, ["disputed"])


def test_lost_headings_that_wrap_are_not_vouched_for_as_rows(source):
    body = [["Aberdeen", "14", "120.00"], ["Bergen", "27", "845.50"], ["Calais", "33", "62.10"]]
    printed = [["Port", "Number of", "Dues paid"], ["", "berths", "in the year"], *body]
    assert {"disputed", "recovered_text"} <= set(findings(judged(body, source, printed)))


@pytest.mark.parametrize(("debit", "credit"), [("Debit", "Credit"), ("Out", "In")])
def test_debits_and_credits_in_one_column_are_disputed(source, debit, credit):
    printed = changed({(0, 2): debit, (0, 3): credit})
    written = [[*row[:2], " ".join(row[2:]).strip()] for row in printed]
    verdict = judged(written, source, printed)
    assert doubts(verdict) == [(DoubtKind.DISPUTED, f"{debit} {credit}", "")]


@pytest.mark.parametrize(
    "headings",
    [["", "2023", "2024"], ["Port", "", "Dues"], ["Port", "Dues paid in the year", ""]],
    ids=["years", "one heading", "headings set close"],
)
def test_two_columns_of_values_written_as_one_are_disputed(source, headings):
    body = [
        ["Aberdeen", "120.00", "98.10"],
        ["Bergen", "845.50", "77.35"],
        ["Dover", "62.10", "4.20"],
    ]
    lines = grid([headings, *body], columns=(0, 24, 37), source=source)
    written = [[row[0], " ".join(row[1:]).strip()] for row in (headings, *body)]
    assert findings(judge([table(written, lines)], witness(lines), True)) == ["disputed"]


def test_value_with_its_error_under_one_heading_is_one_cell(source):
    means = [("Aberdeen", "14.2", "(0.3)"), ("Bergen", "27.9", "(1.1)"), ("Dover", "8.5", "(0.7)")]
    lines = grid([["Port", "Mean (error)"], *means], columns=(0, 24, 31), source=source)
    written = [
        ["Port", "Mean (error)"],
        *([port, f"{mean} {error}"] for port, mean, error in means),
    ]
    assert findings(judge([table(written, lines)], witness(lines), True)) == []


@pytest.mark.parametrize(
    "halves",
    [
        [("EUR", "120.00"), ("EUR", "845.50"), ("CHF", "62.10")],
        [("120.00", "CR"), ("845.50", "DR"), ("62.10", "CR")],
        [("1.", "Mooring"), ("2.", "Pilotage"), ("3.", "Storage")],
    ],
    ids=["currency", "credit", "numbered"],
)
def test_what_a_cell_sets_apart_from_its_value_is_no_column(source, halves):
    body = [[row[0], *pair] for row, pair in zip(PORTS[1:], halves, strict=False)]
    lines = grid([["Port", "Dues"], *body], columns=(0, 24, 34), source=source)
    written = [["Port", "Dues"], *([port, " ".join(pair)] for port, *pair in body)]
    assert findings(judge([table(written, lines)], witness(lines), True)) == []


def test_numbers_grouped_by_spaces_need_no_heading(source):
    printed = [["Aberdeen", "629 241"], ["Bergen", "712 004"], ["Calais", "853 916"]]
    assert findings(judged(printed, source, printed)) == []


def test_labels_that_changed_rows_go_back(source):
    verdict = judged(changed({(2, 0): "Dover", (4, 0): "Bergen"}), source)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (PORTS, ["corrected"])


@pytest.mark.parametrize("skipped", [1, 3, 4])
def test_labels_that_slipped_up_a_row_are_never_ok_so(source, skipped):
    labels = [row[0] for row in PORTS if row is not PORTS[skipped]] + [""]
    verdict = judged(changed({(row, 0): label for row, label in enumerate(labels)}), source)
    assert verdict.flagged or rows(verdict.blocks[0]) == PORTS


def test_rows_in_another_order_are_disputed(source):
    assert findings(judged([PORTS[at] for at in (0, 4, 2, 3, 1, 5)], source)) == ["disputed"]


def test_lost_rows_in_a_row_come_back_apart(source):
    names = [["Port", "Keeper"], ["Aberdeen", "Ross"], ["Bergen", "Lund"], ["Calais", "Morel"]]
    printed = [*names, ["Dover", "Hale"]]
    verdict = judged([printed[0], printed[-1]], source, printed)
    assert (rows(verdict.blocks[0]), findings(verdict)) == (printed, ["recovered_text"])


def test_numbers_that_changed_places_at_the_ends_of_lines(source):
    printed = [
        "A value of the statistic that is close to 0",
        "is bad, as is one that is close to 4",
    ]
    lines = paragraph([*printed, "in a long series."], source=source)
    right = " ".join(own.text for own in lines)
    verdict = judge([text(right.translate(str.maketrans("04", "40")), lines)], witness(lines), True)
    if source is LAYER:
        assert (contents(verdict), findings(verdict)) == ([right], ["corrected"])
    else:
        assert findings(verdict) == ["disputed"]


@pytest.mark.parametrize("words", ["and closes at dusk on", "is shut on Sundays and holidays."])
def test_words_written_into_another_paragraph_go_back(source, words):
    hours = ["The harbour opens at seven in summer,", "and closes at dusk on every weekday, but"]
    hours += ["is shut on Sundays and holidays."]
    boats = [
        "Boats leave from the north pier when",
        "the weather allows, and take about",
        "an hour.",
    ]
    first, second = paragraph(hours, source=source), paragraph(boats, 8, source=source)
    right = [" ".join(hours), " ".join(boats)]
    written = [" ".join(right[0].replace(words, "").split()), f"{right[1]} {words}"]
    verdict = judge(list(map(text, written, (first, second))), witness(first, second), True)
    assert (contents(verdict), findings(verdict)) == (right, ["corrected", "recovered_text"])


def test_lines_that_their_box_misses_stay_though_another_box_holds_them(source):
    hours = paragraph(["The harbour opens at seven", "and closes at dusk."], source=source)
    boats = [
        "Boats leave the north pier",
        "whenever the weather allows,",
        "and take about an hour.",
    ]
    lines = paragraph(boats, 2.5, source=source)
    written = [" ".join(own.text for own in hours), " ".join(boats)]
    blocks = [text(written[0], hours + lines[:2]), text(written[1], lines[2:])]
    verdict = judge(blocks, witness(hours, lines), True)
    assert (contents(verdict), findings(verdict)) == (written, [])


def test_a_paragraph_may_go_on_in_the_next_column(source):
    left = paragraph(["The harbour opens at seven", "in the morning and closes"], 8, source=source)
    right = paragraph(["at dusk on every weekday."], column=40, source=source)
    other = paragraph(["Boats leave the north pier."], 3, column=40, source=source)
    written = [" ".join(own.text for own in lines) for lines in (left + right, other)]
    verdict = judge(list(map(text, written, (left, other))), witness(left, right, other), True)
    assert (contents(verdict), findings(verdict)) == (written, [])


def test_columns_that_one_line_joins_keep_the_models_order(source):
    left = ["The harbour opens at seven", "in the morning and closes", "at dusk on every weekday,"]
    right = [
        "and boats leave the north",
        "pier whenever the weather",
        "allows them to do so safely.",
    ]
    lines = [line(f"{left[0]}   {right[0]}", 0, source=source)]
    lines += paragraph(left[1:], 1, source=source) + paragraph(
        right[1:], 1, column=29, source=source
    )
    written = " ".join([*left, *right])
    verdict = judge([text(written, lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict)) == ([written], [])


def test_added_word_that_stray_ink_could_hold(source):
    lines = paragraph(["The tenant may sublet the flat,", "keep animals and smoke."], source=source)
    ruled = replace(witness(lines), ink=Ink((*lines, line("____", 1, 27))))
    written = "The tenant may sublet the flat, not keep animals and smoke."
    verdict = judge([text(written, lines)], ruled, True)
    kind = DoubtKind.DISPUTED if source is LAYER else DoubtKind.UNCERTAIN
    assert doubts(verdict) == [(kind, "not", "")]


CREW = [
    ["Post", "Duty"],
    ["Pilot", "Brings the ship into port"],
    ["Cook", "Meals"],
    ["Mate", "Cargo"],
    ["Purser", "Wages"],
]


def test_rows_of_words_that_were_run_together_are_disputed(source):
    written = [*CREW[:2], ["Cook Mate", "Meals Cargo"], CREW[4]]
    assert findings(judged(CREW, source, CREW)) == []
    assert findings(judged(written, source, CREW)) == ["disputed"]


def test_two_lines_that_lie_closer_than_the_rows_may_be_one_row(source):
    lines = grid(CREW[:3], columns=COLUMNS, source=source)
    lines += grid(CREW[3:], 4, COLUMNS, source=source)
    written = [*CREW[:2], ["Cook Mate", "Meals Cargo"], CREW[4]]
    assert findings(judge([table(written, lines)], witness(lines), True)) == []


def test_a_lost_last_row_that_returns_as_several_texts_is_disputed(source):
    lines = grid(PORTS, columns=COLUMNS, source=source)
    label = paragraph(["Fleet", "Harbour", "Office"], 8.7, source=source)
    lines += [*label, line("63", 10.7, 24, source), line("14.20", 10.7, 36, source)]
    verdict = judge([table(PORTS, lines[:-5])], witness(lines), True)
    assert len(verdict.blocks) > 2
    assert findings(verdict) == ["disputed", "recovered_text"]


def test_equal_tables_without_boxes_each_find_their_own_print(source):
    rows = [["dest", "a pointer to the destination"], ["a", "the left operand"]]
    lines = [*grid(rows, source=source), line("Multiplication", 6, source=source)]
    lines += grid(rows, 10, source=source)
    blocks = [table(rows, ()), text("Multiplication", ()), table(rows, ())]
    verdict = judge(blocks, witness(lines), True)
    assert (contents(verdict), findings(verdict)) == ([block.content for block in blocks], [])


def test_a_label_does_not_run_on_into_a_row_that_is_set_well_apart(source):
    printed = [["Post", "Duty"], ["pilot", "steers the ship"], ["purser", "keeps the books"]]
    written = [printed[0], ["pilot purser", printed[1][1]], ["", printed[2][1]]]
    assert findings(judged(written, source, printed)) == ["disputed"]
