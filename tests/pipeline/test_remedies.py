"""Which of two readings of a page is kept."""

from ocrserve.judge import judge
from ocrserve.pipeline.attempt import Attempt
from ocrserve.pipeline.faults import Fault
from ocrserve.pipeline.remedies import Outcome, is_better
from tests.judge.printed import grid, table, text, witness

ROWS = [["Bulgaria", "2.3", "3.2"], ["Cyprus", "0.21", "0.4"], ["Estonia", "1.1", "1.9"]]
LINES = grid(ROWS)
MERGED = table([ROWS[0], ["Cyprus Estonia", "0.21 1.1", "0.4 1.9"]], LINES)


def outcome(blocks, fault=None):
    return Outcome(Attempt(blocks, fault), judge(blocks, witness(LINES), True))


def flagged(reading):
    assert reading.verdict.flagged
    return reading


def loose_text():
    values = LINES[1::3] + LINES[2::3]
    numbers = " ".join(cell for row in ROWS for cell in row[1:])
    return flagged(outcome([text("Bulgaria Cyprus Estonia", LINES[::3]), text(numbers, values)]))


def test_a_disputed_table_is_not_given_up_for_disputed_text():
    first = flagged(outcome([MERGED]))
    assert loose_text().verdict.errors < first.verdict.errors
    assert not is_better(loose_text(), first)
    assert is_better(outcome([table(ROWS, LINES)]), first)


def test_an_empty_reading_that_was_mended_is_not_given_up_for_a_flagged_one():
    first = outcome([], Fault.NO_TEXT)
    assert not first.verdict.flagged
    assert not is_better(flagged(outcome([MERGED])), first)
