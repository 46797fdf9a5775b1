"""The shape in which a row that the model left out returns."""

from dataclasses import replace

import pytest

from ocrserve.judge import judge
from tests.judge.printed import (
    HEIGHT,
    LAYER,
    LEADING,
    MARGIN,
    READER,
    TOP,
    grid,
    line,
    rows,
    table,
    witness,
)

pytestmark = pytest.mark.parametrize("source", [LAYER, READER])
COMMANDS = [
    ["Command", "Purpose"],
    ["git log", "show the history"],
    ["git diff", "compare two versions"],
    ["git tag", "name a version"],
]


def rule(row, columns=(-1, 60)):
    """Just above this row of the page."""
    left, right = (MARGIN + column / 100 for column in columns)
    top = TOP + row * LEADING - (LEADING - HEIGHT) / 2
    return left, top, right, top + 0.001


def mended(written, lines, rules=(), boxed=None):
    blocks = [table(written, boxed or lines)]
    verdict = judge(blocks, replace(witness(lines), rules=tuple(rules)), True)
    # The line reader may have missed a sign in a cell that it leaves empty.
    assert not verdict.flagged or lines[0].source is READER
    (block,) = verdict.blocks
    return rows(block)


def test_a_last_row_returns_though_its_label_is_centred_on_two_lines(source):
    kept = grid(COMMANDS, columns=(0, 20), source=source)
    lost = [("fetch the changes", 6, 20), ("git pull", 6.5, 0), ("and merge them", 7, 20)]
    lines = kept + [line(*each, source) for each in lost]
    last = ["git pull", "fetch the changes and merge them"]
    assert mended(COMMANDS, lines, boxed=kept) == [*COMMANDS, last]


def tight(printed, source):
    """Rows with no more room between them than a cell's lines have."""
    return [
        line(text, row, column, source)
        for row, texts in enumerate(printed)
        for text, column in zip(texts, (0, 20), strict=True)
        if text
    ]


def test_the_lines_between_two_rules_are_one_row(source):
    wrapped = [["git pull origin", "fetch the changes"], ["main", "and merge them"]]
    lines = tight([*COMMANDS[:2], *wrapped, *COMMANDS[2:]], source)
    whole = ["git pull origin main", "fetch the changes and merge them"]
    found = mended(COMMANDS, lines, map(rule, (1, 2, 4, 5)))
    assert found == [*COMMANDS[:2], whole, *COMMANDS[2:]]


def test_a_line_between_two_rules_is_a_row_of_its_own(source):
    printed = [*COMMANDS[:2], ["", "as above, but shorter"], *COMMANDS[2:]]
    assert mended(COMMANDS, tight(printed, source), map(rule, range(5))) == printed


def test_underlines_part_no_rows(source):
    lines = tight([*COMMANDS[:2], ["", "of the branch"], *COMMANDS[2:]], source)
    found = mended(COMMANDS, lines, [rule(row, (20, 40)) for row in (2, 3)])
    assert len(found) == len(COMMANDS)


@pytest.mark.parametrize("own_column", [True, False])
def test_a_currency_sign_that_touches_the_amount_before_goes_with_its_own(source, own_column):
    printed = [("Item", "2025", "2024"), ("Cash", "(410)", "977"), ("Land", "(523)", "275")]
    printed.append(("Total", "(933)", "1,252"))
    lines, written = [], []
    for row, (label, one, other) in enumerate(printed):
        sign = "$" * bool(row)
        cells = [(label, 0), (sign, 14), (f"{one} {sign}".strip(), 22), (other, 36)]
        lines += [line(text, 1.5 * row, column, source) for text, column in cells if text]
        joined = [f"{sign} {amount}".strip() for amount in (one, other)]
        written.append([label, sign, one, sign, other] if own_column else [label, *joined])
    assert mended([*written[:2], written[3]], lines) == written


def test_a_sign_that_follows_its_amount_stays_with_it(source):
    printed = [["Item", "Price", "Tax"], ["Rope", "12 €", "19%"], ["Net", "80 €", "7%"]]
    printed.append(["Buoy", "35 €", "19%"])
    assert mended([*printed[:2], printed[3]], grid(printed, source=source)) == printed


def test_the_rule_between_the_columns_shows_where_the_table_ends(source):
    kept = grid(COMMANDS, columns=(0, 20), source=source)
    lines = [*kept, line("as above, but shorter", 6, 20, source)]
    upright = MARGIN + 0.18, TOP, MARGIN + 0.181, TOP + 7 * LEADING
    rules = [upright, *(rule(1.5 * row) for row in range(6))]
    assert mended(COMMANDS, lines, rules, boxed=kept) == [*COMMANDS, ["", "as above, but shorter"]]


@pytest.mark.parametrize(
    "last", [[("Net", 0), ("B A C", 14)], [("$", 12), ("9", 14)]], ids=["letters", "no label"]
)
def test_a_last_row_of_short_entries_returns_as_a_row(source, last):
    printed = [
        ["Item", "", "P", "Q", "R"],
        ["Rope", "$", "1", "A", "B"],
        ["Buoy", "$", "2", "C", "A"],
    ]
    kept = [
        line(own, 1.5 * row, column, source)
        for row, texts in enumerate(printed)
        for own, column in zip(texts, (0, 12, 14, 16, 18), strict=True)
        if own
    ]
    lines = kept + [line(own, 4.5, column, source) for own, column in last]
    found = mended(printed, lines, boxed=kept)
    assert list(filter(None, found[3])) == " ".join(own for own, _ in last).split()


def test_a_dash_returns_with_a_row_whose_label_wraps(source):
    printed = [["Font", "Sans", "Serif"], ["Lato", "18", "-"], ["Noto", "-", "72"]]
    lost = [("Charis", 4.5, 0), ("Compact", 5.5, 0), ("Regular", 6.5, 0), ("-", 5.5, 14)]
    lines = grid(printed, source=source) + [line(*each, source) for each in lost]
    lines += [line("59", 5.5, 40, source), *grid([["Roboto", "12", "6"]], 8, source=source)]
    written = [*printed, ["Roboto", "12", "6"]]
    assert mended(written, lines)[3] == ["Charis Compact Regular", "-", "59"]


def test_cells_that_touch_are_parted_where_their_column_starts(source):
    printed = [["#define", name] for name in ("G_MAXINT", "G_MAXLONG", "G_MAXSIZE", "G_MAXFLOAT")]
    lines = [line(" ".join(row), 1.5 * at, source=source) for at, row in enumerate(printed)]
    written = table([printed[0], *printed[2:]], lines)
    (block,) = judge([written], witness(lines), True).blocks
    assert rows(block) == printed


def test_a_lost_row_that_is_nearly_legible_is_flagged(source):
    unsure = line("git am 3      apply these patches from mail", 1.5, source=READER, trusted=False)
    lines = [*grid(COMMANDS[:1], source=source), unsure, *grid(COMMANDS[1:], 3, source=source)]
    assert judge([table(COMMANDS, lines)], witness(lines), True).flagged
