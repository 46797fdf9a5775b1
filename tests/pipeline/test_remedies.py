"""How long a retry may run, and which of two readings of a page is kept."""

from dataclasses import replace

from ocrserve.boxes import WHOLE_PAGE
from ocrserve.judge import judge
from ocrserve.pipeline.attempt import Attempt
from ocrserve.pipeline.faults import Fault
from ocrserve.pipeline.remedies import SPARE_TOKENS, Outcome, is_better, token_limit
from tests.judge.printed import READER, grid, line, table, text, witness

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


def test_a_table_from_the_witness_is_given_up_for_a_table_alone():
    printed = [["Country", "Grant", "Loan"], *ROWS, ["Latvia", "", "2.6"]]
    lines, note = grid(printed), line("All amounts are in billions of euros.", 12)

    def read(*blocks):
        blocks = [*blocks, text(note.text, [note])]
        return Outcome(Attempt(blocks), judge(blocks, witness(lines, [note]), True))

    first, loose = flagged(read()), read(text(" ".join(own.text for own in lines), lines))
    assert first.cause and not loose.verdict.flagged
    assert not is_better(loose, first)
    assert is_better(read(table(printed, lines)), first)


def test_an_empty_reading_that_was_mended_is_not_given_up_for_a_flagged_one():
    first = outcome([], Fault.NO_TEXT)
    assert not first.verdict.flagged
    assert not is_better(flagged(outcome([MERGED])), first)


def test_illegible_print_limits_a_retry_by_its_length():
    thai = "ใบเสร็จรับเงินและใบกำกับภาษี"
    unread = replace(line(thai, 9, source=READER, trusted=False), text="", words=())
    legible = token_limit(witness(LINES), WHOLE_PAGE)
    added = token_limit(witness(LINES, [unread]), WHOLE_PAGE) - legible
    assert len(thai.encode()) <= added < 2 * len(thai.encode())


def test_a_strip_without_print_gets_only_the_spare_tokens():
    assert token_limit(witness(LINES), (0, 0.8, 1, 1)) == SPARE_TOKENS


def test_a_witness_that_has_not_seen_the_page_sets_no_limit():
    assert token_limit(witness(), WHOLE_PAGE) is None
    assert token_limit(replace(witness(LINES), complete=False), WHOLE_PAGE) is None
