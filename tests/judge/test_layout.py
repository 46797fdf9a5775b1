import re
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrserve.boxes import union
from ocrserve.document import BlockType, Origin, Word
from ocrserve.judge.layout import blocks_from, join_lines, reading_order, type_size
from ocrserve.similarity import split_words
from ocrserve.table import rows_of
from ocrserve.witness import Line

EM, PITCH = 0.012, 0.015


def line(text, left, row, size=EM, **flags):
    """On a square page, with letters half an em wide."""
    top, words, at = 0.15 + row * PITCH, [], 0

    def x(index):
        return left + size * sum(1 if ord(c) > 0x2E00 else 0.5 for c in text[:index])

    for word in split_words(text):
        at = text.index(word, at)
        words.append(Word(word, (x(at), top, x(at + len(word)), top + size)))
        at += len(word)
    return Line(text, tuple(words), union(w.box for w in words), Origin.TEXT_LAYER, **flags)


def moved(lines, move):
    def boxed(item):
        return replace(item, box=move(*item.box))

    return [replace(boxed(each), words=tuple(map(boxed, each.words))) for each in lines]


def column(name, left, first_row=0, rows=5):
    text = "{} column goes on in line {} of it"
    return [line(text.format(name, row), left, first_row + row) for row in range(rows)]


def grid(rows, lefts, first_row=0):
    return [
        line(text, left, first_row + 1.5 * row)
        for row, texts in enumerate(rows)
        for text, left in zip(texts, lefts, strict=True)
        if text
    ]


def read(lines):
    blocks = blocks_from(sorted(lines, key=lambda each: each.box[1]), 1.0)
    return [
        [[cell.text for cell in row] for row in rows_of(block.cells)] or block.content
        for block in blocks
    ]


def test_columns_are_read_in_turn_between_what_spans_them():
    title = line("A title that is set over both of the columns", 0.1, -3, size=2 * EM)
    left, right = column("left", 0.1), column("right", 0.35)
    end = line("A closing line that is wide enough to run under both of the columns.", 0.1, 7)
    expected = [title.text, join_lines(left), join_lines(right), end.text]
    assert read([end, *right, *left, title]) == expected
    first = blocks_from([title, *left, *right], 1.0)[0]
    assert (first.type, first.type_size) == (BlockType.TITLE, pytest.approx(2 * EM))
    assert (first.boxes, first.source, first.words) == ((title.box,), title.source, title.words)


def test_a_table_above_two_columns_is_not_cut_at_their_gutter():
    rows = [["Item", "Qty", "Price", "Sum"], ["Rope", "3", "", "126.00"], ["Pump", "2", "9", "18"]]
    left, right = column("left", 0.1, 5), column("right", 0.35, 5)
    lines = grid(rows, (0.1, 0.2, 0.35, 0.45)) + left + right
    assert read(lines) == [rows, join_lines(left), join_lines(right)]


@pytest.mark.parametrize("table_first", [True, False])
def test_a_gutter_that_reaches_through_one_row_leaves_it_to_its_table(table_first):
    crossing = [["Rope", "Of a length that goes past the gutter", "126.00"]] * 2
    clear = [["Pump", "Small", "18.00"]]
    rows = [*crossing, *clear] if table_first else [*clear, *crossing]
    left, right = (column(name, at, 4.5 * table_first) for name, at in (("a", 0.1), ("b", 0.35)))
    lines = grid(rows, (0.1, 0.2, 0.46), 0 if table_first else 5.5) + left + right
    assert rows in read(lines)


@pytest.mark.parametrize("drop", [0, 0.5, 1], ids=["top", "middle", "bottom"])
def test_a_rows_lines_are_told_by_their_spacing_wherever_its_short_cells_stand(drop):
    lines, rows = [], []
    for number, day in enumerate(("Monday", "Tuesday", "Friday")):
        top = 2.5 * number
        lines += [line("INV-", 0.1, top), line(f"7832{number}", 0.1, top + 1)]
        lines += [line(day, 0.25, top + drop), line(f"{number}.50", 0.4, top + drop)]
        rows.append([f"INV-7832{number}", day, f"{number}.50"])
    assert read(lines) == [rows]


def test_rows_that_are_set_in_groups_stay_rows():
    rows, lines = [["Gulls", "Skua", "1.5"], ["", "Tern", "2.5"]] * 3, []
    for number, row in enumerate(rows):
        lines += grid([row], (0.1, 0.2, 0.3), number + number // 2 / 2)
    assert read(lines) == [rows]


def test_a_tables_wrapped_cells_stay_in_their_rows():
    lines, rows = [], []
    for number in range(3):
        fault, remedy = column("fault", 0.1, 3 * number, 2), column("remedy", 0.4, 3 * number, 2)
        lines += fault + remedy
        rows.append([join_lines(fault), join_lines(remedy)])
    assert read(lines) == [rows]


def test_a_tilted_scans_rows_stay_rows():
    rows = [[f"Item number {n} of the order", f"{n}.50"] for n in range(1, 6)]

    def tilt(left, top, right, bottom):
        return left, top + 0.02 * left, right, bottom + 0.02 * right

    lines = [replace(x, source=Origin.LINE_READER) for x in moved(grid(rows, (0.1, 0.8)), tilt)]
    assert read(lines) == [rows]


def test_numbers_read_as_one_line_go_back_to_their_columns():
    rows = [["a", "0.10", "0.20"], ["b", "0.30", "0.40"], ["c", "0.50 0.60", ""]]
    assert read(grid(rows, (0.1, 0.2, 0.2305)))[0][2] == ["c", "0.50", "0.60"]


def test_labels_keep_their_values_and_the_address_beside_them_stays_whole():
    rows = [
        ["Nordwind AG", "Number:", "RE-17"],
        ["Kai 71", "Date:", "3.11."],
        ["Kiel", "Due:", "9"],
    ]
    lines = grid(rows, (0.1, 0.5, 0.7))
    assert " / ".join(read(lines)).endswith("Kiel / Number: RE-17 / Date: 3.11. / Due: 9")


def test_an_invoices_totals_do_not_part_its_amounts_from_their_items():
    rows = [["Item", "Each", "Sum"], ["Paint", "", "4.00"], ["Lamp", "", "2.00"]]
    rows += [["Rope", "0.75", "1.50"]]
    rows += [["", f"{label}:", "7.50"] for label in ("Net", "Total", "Due")]
    assert read(grid(rows, (0.1, 0.5, 0.7))) == [rows]


@pytest.mark.parametrize("lefts", [(0.25, 0.5, 0.7), (0.1, 0.35, 0.6)], ids=["centred", "left"])
def test_headings_that_stand_beside_their_entries_share_their_columns(lefts):
    rows = [["Item", "Qty", "Sum"], ["Rope", "1", "1.50"], ["Pump", "2", "7.00"]]
    assert read(grid(rows[:1], lefts) + grid(rows[1:], (0.1, 0.4, 0.7), 1.5)) == [rows]


def test_lists_keep_their_numbers_and_amounts_their_signs():
    printed = ["1. Terms", "5. Fees", "• Rope", "+ 12.50 delivery", "- 45.00 refund", "* p < 0.05"]
    blocks = blocks_from([line(text, 0.1, row) for row, text in enumerate(printed)], 1.0)
    assert [(b.type is BlockType.LIST_ITEM, b.marker, b.content) for b in blocks] == [
        (True, "1.", "Terms"),
        (True, "5.", "Fees"),
        (True, None, "Rope"),
        *((False, None, text) for text in printed[3:]),
    ]


def test_headers_footers_and_headings():
    stamp = moved([line("Downloaded on a wet Tuesday", 0.3, -8)], lambda a, b, c, d: (b, a, d, c))
    lines = [line("Annual report", 0.1, -7), line("Harbour fees", 0.1, 0, bold=True)]
    lines += [*column("body", 0.1, 1), line("17", 0.5, 52), *stamp]
    kinds = [block.type.value for block in blocks_from(lines, 1.0)]
    assert kinds == ["header", "heading", "text", "footer", "footer"]


def test_a_table_that_starts_at_the_top_edge_is_no_header():
    rows = [["Lamp", "4", "219.60"], ["Paint", "6", "173.40"], ["Rope", "1", "96.00"]]
    assert read(grid(rows, (0.1, 0.4, 0.6), first_row=-6)) == [rows]


def test_the_bodys_first_and_last_lines_are_no_header_or_footer():
    lines = [line("Dear Mrs Verhoek,", 0.1, -5), *column("body", 0.1), line("4821", 0.1, 8)]
    assert {block.type for block in blocks_from(lines, 1.0)} == {BlockType.TEXT}
    lines[-1] = line("Please pay by Friday.", 0.1, 50)
    assert {block.type for block in blocks_from(lines, 1.0)} == {BlockType.TEXT}


def test_capitals_are_a_heading_only_over_running_text():
    lines = [line("THE CONTEXT", 0.1, 0), *column("body", 0.1, 1), line("PAID IN FULL", 0.1, 8)]
    assert [block.type.value for block in blocks_from(lines, 1.0)] == ["heading", "text", "text"]


def test_an_address_keeps_its_lines():
    address = ["Nordwind Logistik AG", "Frau Jördis Weiß", "Am Sandtorkai 71", "20457 Hamburg"]
    assert read([line(text, 0.1, row) for row, text in enumerate(address)]) == address


def test_a_superscript_does_not_enlarge_the_type():
    plain = line("Fees and terms 1", 0.1, 0, size=2 * EM)
    *words, mark = plain.words
    raised = replace(mark, box=(mark.box[0], mark.box[1] - EM / 2, mark.box[2], mark.box[1] + EM))
    heading = replace(plain, words=(*words, raised), box=union([plain.box, raised.box]))
    assert type_size([heading], 1.0) == pytest.approx(2 * EM)
    assert blocks_from([heading, *column("body", 0.1, 3)], 1.0)[0].type_size == pytest.approx(
        2 * EM
    )


def test_an_indent_starts_a_paragraph():
    first = [*column("first", 0.1, rows=2), line("and here it comes to its very end.", 0.1, 2)]
    second = [line("Then another one starts, and it", 0.12, 3), *column("next", 0.1, 4, rows=2)]
    assert read(first + second) == [join_lines(first), join_lines(second)]


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        (["the north-", "ern channel"], "the northern channel"),
        (["a well-known and well-", "known fact"], "a well-known and well-known fact"),
        (["a full upgrade is full-", "upgrade"], "a full upgrade is full-upgrade"),
        (["put in an input or in-", "put it"], "put in an input or input it"),
        (["nurs-", "ing and nurs-", "ing"], "nursing and nursing"),
        (["Nguyen-", "Oyelaran"], "Nguyen-Oyelaran"),
        (["pages 406-", "415"], "pages 406-415"),
        (["docket FAA–2020–", "0686"], "docket FAA–2020–0686"),
        (["a loss of –", "45"], "a loss of – 45"),
        (["sur l’ex-", "ploitation"], "sur l’exploitation"),
        (["pre-", "and post-war"], "pre- and post-war"),
        (["a loss of -", "45"], "a loss of - 45"),
        (["请于月底前", "开具发票"], "请于月底前开具发票"),
    ],
)
def test_line_ends(printed, expected):
    assert join_lines([line(text, 0.1, row) for row, text in enumerate(printed)]) == expected


def test_right_to_left_columns_start_at_the_right():
    first, second = (
        [line(f"ועדת הנמל התכנסה ביום שלישי {name}", left, row) for row in range(4)]
        for name, left in (("אחד", 0.1), ("שני", 0.4))
    )
    lines = moved(first + second, lambda a, b, c, d: (1 - c, b, 1 - a, d))
    assert reading_order(lines[::-1], 1.0) == lines


def test_vertical_text_in_two_tiers_is_read_tier_by_tier():
    text = "会议讨论了港口疏浚工程的预算"
    level = [line(text + str(row), left, row) for left in (0.1, 0.4) for row in range(4)]
    lines = moved(level, lambda a, b, c, d: (1 - d, a, 1 - b, c))
    assert reading_order(lines[::-1], 1.0) == lines
    assert read(lines) == [join_lines(level[:4])] * 2
    assert blocks_from([*lines, line("12", 0.5, 53)], 1.0)[-1].type is BlockType.FOOTER


WORDS = [
    "harbour",
    "Fees",
    "north-",
    "12.50",
    "-",
    "+",
    "$",
    "1.",
    "•",
    "港口",
    "הנמל",
    "Date:",
    "O",
]
ANY_LINE = st.builds(
    line,
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=7).map(" ".join),
    st.sampled_from([0.02, 0.1, 0.11, 0.2, 0.35, 0.5]),
    st.integers(-8, 12) | st.floats(-9, 52),
    st.sampled_from([EM, EM, EM, 3 * EM, 0]),
    trusted=st.sampled_from([True, True, True, False]),
    maths=st.booleans(),
    bold=st.booleans(),
)
TURNED = ANY_LINE.map(lambda each: moved([each], lambda a, b, c, d: (b, a, d, c))[0])


PLACES = [step / 20 for step in range(1, 20)]
LEVEL_RULE = st.builds(
    lambda y, ends: (ends[0], y, ends[1], y + 0.001),
    st.sampled_from(PLACES),
    st.sampled_from([(0, 1), (0, 1), (0, 0.5), (0.3, 1)]),
)
ANY_RULE = LEVEL_RULE | LEVEL_RULE.map(lambda box: (box[1], box[0], box[3], box[2]))


@given(
    st.lists(ANY_LINE | ANY_LINE | TURNED, max_size=40),
    st.sampled_from(Origin),
    st.just(()) | st.lists(ANY_RULE, min_size=12, max_size=40),
)
def test_no_text_is_lost_or_doubled(lines, source, rules):
    lines = [replace(each, source=source) for each in lines]
    assert Counter(map(id, reading_order(lines, 0.7))) == Counter(map(id, lines))

    def signs(text):
        return Counter(re.sub(r"\s|•|(?<=north)-", "", text))

    written = Counter()
    for block in blocks_from(lines, 0.7, rules=rules):
        text = " ".join(cell.text for cell in block.cells) or block.content
        assert [word.text for word in block.words] == split_words(text)
        written += signs(f"{block.marker or ''} {text}")
    assert written == signs(" ".join(each.text for each in lines if each.trusted))


def test_a_word_that_is_broken_twice_is_written_once():
    parts = ["Gewähr-", "leistungs-", "frist endet"]
    lines = [line(part, 0.1, row) for row, part in enumerate(parts)]
    assert join_lines(lines) == "Gewährleistungsfrist endet"
