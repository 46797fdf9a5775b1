"""Tables whose rules say where their cells end, from the PDF's drawing to the verdict."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from ocrserve.document import Block, BlockType, Origin
from ocrserve.ingest.ink import Ink
from ocrserve.ingest.rules import MOST_RULES, find_rules
from ocrserve.judge import judge, transcribe
from ocrserve.table import cells_of
from tests.ingest.helpers import own, paragraph, text
from tests.judge.printed import findings, rows, table

COLUMNS = (70, 190, 400, 500)
LEADING, PADDING = 13, 3
DUTIES = [
    ["Role", "Duties", "Shift"],
    ["Harbour\nMaster", "Grants berths\nOrders pilots\nKeeps the log", "Day"],
    ["Pilot", "Boards ships\nAdvises masters", "Night\nWeekend"],
    ["Clerk", "Collects dues", "Day"],
    ["Warden", "Patrols quays", "Night"],
]


def rule(start, end):
    return b"%g %g m %g %g l S " % (*start, *end)


def drawn(texts, top=500, level=None, upright=range(4), uprights_end=None, columns=COLUMNS):
    """Each cell is centred in its row. `level` and `upright` number the rules that are drawn."""
    content, edges = b"", [top]
    for row in texts:
        tallest = max(cell.count("\n") + 1 for cell in row)
        for left, cell in zip(columns, row, strict=False):
            lines = cell.split("\n")
            first = edges[-1] - LEADING * (1 + (tallest - len(lines)) / 2)
            for at, words in enumerate(lines):
                content += text(words, (left + PADDING, first - LEADING * at), size=11)
        edges.append(edges[-1] - LEADING * tallest - 2 * PADDING)
    for at in range(len(edges)) if level is None else level:
        content += rule((columns[0], edges[at]), (columns[-1], edges[at]))
    for at in upright:
        content += rule((columns[at], top), (columns[at], edges[uprights_end or -1]))
    return content


def unwrapped(texts):
    return [[cell.replace("\n", " ") for cell in row] for row in texts]


@pytest.fixture
def witness_of(read):
    def witness(content):
        survey = read(paragraph() + content)
        return survey.witness(survey.lines)

    return witness


def tables(blocks):
    return [rows(block) for block in blocks if block.type is BlockType.TABLE]


def judged(witness, texts):
    prose = transcribe(witness).blocks[0]
    return judge([prose, table(texts, ())], witness, True)


@pytest.mark.parametrize("upright", [range(4), (1, 2)], ids=["framed", "open at the sides"])
def test_a_cell_has_all_the_lines_that_its_rules_enclose(witness_of, upright):
    page = drawn(DUTIES, upright=upright) + text("Signed for the port", (72, 200))
    blocks = transcribe(witness_of(page)).blocks
    assert [block.type.value for block in blocks] == ["text", "table", "text"]
    assert tables(blocks) == [unwrapped(DUTIES)]


def test_headings_in_a_frame_of_their_own_belong_to_the_table(witness_of):
    page = drawn(LEDGER[:1], top=527) + drawn(LEDGER[1:])
    assert tables(transcribe(witness_of(page)).blocks) == [LEDGER]


def test_a_boxed_word_stays_in_its_cell(witness_of):
    page = drawn(DUTIES) + text("Urgent", (315, 455), size=11) + b"308 450 60 18 re S "
    [[_, first, *_]] = tables(transcribe(witness_of(page)).blocks)
    assert first[1] == "Grants berths Orders pilots Urgent Keeps the log"


def test_a_sideways_table_is_read_by_its_rules(witness_of):
    turned = own(b"0 1 -1 0 700 0 cm " + drawn(DUTIES))
    assert tables(transcribe(witness_of(turned)).blocks) == [unwrapped(DUTIES)]


def test_a_table_that_the_model_skipped_returns_with_its_cells(witness_of):
    witness = witness_of(drawn(DUTIES))
    verdict = judge(transcribe(witness).blocks[:1], witness, True)
    assert (tables(verdict.blocks), findings(verdict)) == ([unwrapped(DUTIES)], ["recovered_text"])


def spanning(label, counts):
    """The label is centred beside the first three rows under the headings."""
    texts = [["Berth", "Ship", "Calls"], *(["", *row] for row in counts)]
    page = drawn(texts, level=(0, 1, 4, 5)) + text(label, (73, 449), size=11)
    return page + b"".join(rule((190, y), (500, y)) for y in (462, 443))


def test_a_cell_spans_the_rows_whose_rules_stop_at_it(witness_of):
    ships = [["Aurora", "4"], ["Borealis", "7"], ["Castor", "2"], ["Dione", "9"]]
    label, *_ = (
        c for c in cells_of(transcribe(witness_of(spanning("North", ships))).blocks[1])[3:]
    )
    assert (label.text, label.row, label.row_span) == ("North", 1, 3)


def test_a_tall_cell_is_not_taken_for_an_equal_one_beside_it(witness_of):
    ships = [["Aurora", "4"], ["Borealis", "7"], ["Castor", "2"], ["Dione", "9"]]
    witness = witness_of(spanning("7", ships))
    written = [replace(block, source=Origin.MODEL) for block in transcribe(witness).blocks]
    assert findings(judge(written, witness, True)) == []


def test_a_caption_in_the_frame_is_no_row(witness_of):
    frame = [(70, 500), (70, 520), (500, 520), (500, 500)]
    caption = text("Staff of the port", (73, 506), size=11)
    page = drawn(DUTIES) + caption + b"".join(rule(*ends) for ends in pairwise(frame))
    blocks = transcribe(witness_of(page)).blocks
    assert (blocks[1].content, tables(blocks)) == ("Staff of the port", [unwrapped(DUTIES)])


LEDGER = [
    ["Date", "Item", "Amount"],
    ["02.03.", "Rope", "12.50"],
    ["05.03.", "Paint", "86.90"],
    ["09.03.", "Nails", "4.20"],
    ["", "Total", "103.60"],
]
NAMES = [row[:1] + row[2:] + row[:1] for row in DUTIES[:1] + DUTIES[3:] * 2]


@pytest.mark.parametrize(
    "texts, rules",
    [
        pytest.param(LEDGER, {"level": (0, 1, 4, 5)}, id="no rules between the entries"),
        pytest.param(NAMES, {"level": (0, 1, 5)}, id="a rule under the headings alone"),
        pytest.param(LEDGER, {"upright": (0, 2, 3)}, id="no rule between two columns"),
        pytest.param(LEDGER, {"level": range(4), "uprights_end": 3}, id="rules that end early"),
        pytest.param(LEDGER, {"uprights_end": 1, "upright": range(4)}, id="ruled headings"),
    ],
)
def test_a_partly_ruled_table_keeps_its_rows_and_columns(witness_of, texts, rules):
    assert tables(transcribe(witness_of(drawn(texts, **rules))).blocks) == [texts]


def test_labels_outside_the_rules_stay_in_their_rows(witness_of):
    values = [["Spring", "Autumn"], ["12", "14"], ["7", "9"], ["31", "28"]]
    labels = ["Port", "North", "South", "East"]
    page = drawn(values, columns=COLUMNS[1:], upright=range(3))
    page += b"".join(text(label, (73, 487 - 19 * at), size=11) for at, label in enumerate(labels))
    expected = [[label, *row] for label, row in zip(labels, values, strict=True)]
    assert tables(transcribe(witness_of(page)).blocks) == [expected]


def test_headings_above_the_rules_stay_in_the_table(witness_of):
    years = [["Port", *["In", "Out"] * 3], *([name, *"123456"] for name in ("North", "South"))]
    page = drawn(years, columns=range(70, 500, 60), upright=range(8))
    page += b"".join(text(f"202{at}", (133 + 120 * at, 505), size=11) for at in range(3))
    [[first, *rest]] = tables(transcribe(witness_of(page)).blocks)
    assert (list(filter(None, first)), rest) == (["2020", "2021", "2022"], years)


def test_articles_between_rules_are_no_table(witness_of):
    article = "\n".join(["the ferry was held in the roads by fog and"] * 9)
    page = drawn([[article] * 2] * 3, top=520, columns=(70, 290, 510), upright=(1,))
    assert tables(transcribe(witness_of(page)).blocks) == []


def test_values_in_one_ruled_cell_keep_their_lines_and_are_no_joined_rows(witness_of):
    totals = ["", "Net\nTax", "103.60\n20.72"]
    witness = witness_of(drawn([*LEDGER[:-1], totals]))
    assert tables(transcribe(witness).blocks) == [[*LEDGER[:-1], totals]]
    assert findings(judged(witness, [*LEDGER[:-1], totals])) == []


@pytest.mark.parametrize("upright", [range(4), ()], ids=["framed", "level rules alone"])
def test_rows_without_amounts_are_disputed_if_joined_across_a_rule(witness_of, upright):
    witness, right = witness_of(drawn(DUTIES, upright=upright)), unwrapped(DUTIES)
    joined = [*right[:3], [" ".join(pair) for pair in zip(*right[3:], strict=True)]]
    assert findings(judged(witness, right)) == []
    assert findings(judged(witness, joined)) == ["disputed"]


def test_a_column_of_units_is_disputed_if_joined_across_a_rule(witness_of):
    stock = [["Item", "7", "kg"], ["Rope", "12", "m"], ["Paint", "86", "l"], ["Nails", "4", "kg"]]
    joined = [[name, f"{count} {unit}"] for name, count, unit in stock]
    assert findings(judged(witness_of(drawn(stock, upright=())), joined)) == []
    assert findings(judged(witness_of(drawn(stock)), joined)) == ["disputed"]


def test_an_underline_parts_no_cell(witness_of):
    witness = witness_of(drawn(DUTIES) + rule((193, 453), (261, 453)))
    assert tables(transcribe(witness).blocks) == [unwrapped(DUTIES)]
    assert findings(judged(witness, unwrapped(DUTIES))) == []


def test_a_patterned_picture_gives_a_bounded_number_of_rules():
    bricks = np.random.default_rng(0).integers(0, 256, (120, 28), np.uint8)
    grey = np.asarray(Image.fromarray(bricks).resize((1000, 1080), Image.Resampling.NEAREST))
    assert MOST_RULES <= len(find_rules(Ink(grey))) <= 2 * MOST_RULES


def test_a_single_pixel_has_no_rules():
    assert find_rules(Ink(np.zeros((1, 1), np.uint8))) == ()


def test_a_sparse_ruled_table_is_no_picture(witness_of):
    counts = [["Pier", "In", "Out"], *([f"No {at}", "4", "7"] for at in range(5))]
    witness = witness_of(drawn(counts))
    picture = Block(BlockType.FIGURE, "", ((0.11, 0.4, 0.85, 0.55),))
    assert tables(judge([transcribe(witness).blocks[0], picture], witness, True).blocks) == [counts]


CHECKS = [["Check", "Passed", "Failed"], ["Hull", "", ""], ["Mast", "", ""], ["Pump", "", ""]]


@pytest.mark.parametrize(
    "mast, found",
    [
        (["✓", ""], []),
        (["✓", "–"], []),
        (["", "✓"], ["disputed"]),
        (["✓", "X"], ["disputed"]),
    ],
)
def test_a_tick_is_disputed_where_nothing_is_drawn(witness_of, mast, found):
    tick = b"300 452 m 303 449 l 308 456 l S "  # In the middle of its cell, far from the heading.
    written = [*CHECKS[:2], ["Mast", *mast], CHECKS[3]]
    assert findings(judged(witness_of(drawn(CHECKS) + tick), written)) == found


def test_a_table_may_touch_the_frame_of_its_page(witness_of):
    frame = b"50 100 470 400 re S " + text("Signed for the port", (72, 200))
    blocks = transcribe(witness_of(drawn(DUTIES) + frame)).blocks
    assert (tables(blocks), blocks[-1].content) == ([unwrapped(DUTIES)], "Signed for the port")


def test_numbers_that_a_comma_joins_are_one_cell(witness_of):
    dates = [["Role", "Paid on", "Shift"]]
    dates += ([role, "03.01.26,\n04.07.26", "Day"] for role in ("Pilot", "Clerk", "Warden"))
    assert tables(transcribe(witness_of(drawn(dates))).blocks) == [unwrapped(dates)]


def test_cells_stay_apart_in_rows_whose_upright_rules_are_not_seen(witness_of):
    duties = [*DUTIES[:2], *DUTIES[3:] * 3]
    page = drawn(duties, uprights_end=2) + rule((70, 500), (70, 322)) + rule((500, 500), (500, 322))
    assert tables(transcribe(witness_of(page)).blocks) == [unwrapped(duties)]
