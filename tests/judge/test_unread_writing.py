"""Writing that the witness cannot read, or is too unsure of to add."""

from ocrserve.judge import judge
from tests.judge.printed import READER, contents, findings, line, paragraph, text, witness
from tests.judge.test_text import CLAUSE, TERM, WHOLE, judged


def test_reading_that_no_witness_can_vouch_for_is_kept_unverified():
    lines = paragraph(["Nocabu pa", "ooaa a c"], source=READER, trusted=False)
    verdict = judge([text("Поставщик обязан доставить товар", lines)], witness(lines), False)
    assert contents(verdict) == ["Поставщик обязан доставить товар"]
    assert (findings(verdict), verdict.verified_by) == (["unverified"], None)


def test_writing_that_neither_reader_read_is_flagged():
    body, scrawl = paragraph(CLAUSE), paragraph(TERM, 8, source=READER, trusted=False)
    verdict = judge([text(WHOLE, body)], witness(body, scrawl), True)
    assert (contents(verdict), findings(verdict)) == ([WHOLE], ["unread_text"])
    assert verdict.failed == [own.box for own in scrawl]


def test_lost_amount_that_the_line_reader_is_unsure_of_is_flagged():
    body, amount = paragraph(CLAUSE), [line("463.20", 8, source=READER, score=0.6)]
    verdict = judge([text(WHOLE, body)], witness(body, amount), True)
    assert (contents(verdict), findings(verdict)) == ([WHOLE], ["unread_text"])


def test_added_line_with_a_word_that_the_line_reader_is_unsure_of_is_flagged():
    verdict = judged(" ".join(CLAUSE[:2]), READER, score=0.6)
    assert (contents(verdict), findings(verdict)) == ([WHOLE], ["recovered_text", "unread_text"])


def test_added_paragraph_that_the_line_reader_is_unsure_of_is_flagged():
    body, lost = paragraph(CLAUSE), paragraph(TERM, 5, source=READER, score=0.6)
    verdict = judge([text(WHOLE, body)], witness(body, lost), True)
    assert (contents(verdict), verdict.flagged) == ([WHOLE, " ".join(TERM)], True)


def test_a_short_lost_heading_that_is_too_unsure_to_add_is_reported():
    body = paragraph(CLAUSE, 2, source=READER)
    heading = line("Threads", 0, source=READER, score=0.7)
    verdict = judge([text(WHOLE, body)], witness([heading], body), True)
    assert (contents(verdict), findings(verdict)) == ([WHOLE], ["unread_text"])
