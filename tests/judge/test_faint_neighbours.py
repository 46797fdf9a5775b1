"""A word that the line reader is unsure of, or cannot read, does not excuse the print beside it."""

from dataclasses import replace

import pytest

from ocrserve.document import DoubtKind
from ocrserve.judge import judge
from tests.judge.printed import READER, contents, doubts, findings, line, text, witness

OPENING = "Goods sold are not returnable or exchangeable"


def judged(written, *lines, stronger=True):
    printed = [line(OPENING, 0, source=READER), *lines]
    return judge([text(f"{OPENING} {written}", printed)], witness(printed), stronger)


def faint(seen, row=1, column=0):
    return line(seen, row, column, source=READER, score=0.6)


def illegible(seen, row=1, column=0):
    return line(seen, row, column, source=READER, trusted=False)


def sure(seen, row=1, column=0):
    return line(seen, row, column, source=READER)


@pytest.mark.parametrize("stronger", [True, False])
@pytest.mark.parametrize("weak", [faint, illegible])
@pytest.mark.parametrize("amount, found", [("62.50", ["disputed"]), ("62.00", [])])
def test_an_amount_beside_a_weak_word(weak, amount, found, stronger):
    verdict = judged(f"RM {amount}", weak("RH"), sure("62.00", column=20), stronger=stronger)
    assert (contents(verdict), findings(verdict)) == ([f"{OPENING} RM {amount}"], found)


def test_a_lost_row_with_one_illegible_cell_is_disputed_by_its_legible_ones():
    row = sure("Wholemeal"), illegible("0", column=20), sure("7.36", column=30)
    assert doubts(judged("", *row)) == [(DoubtKind.DISPUTED, "", "Wholemeal 7.36")]


def test_a_lost_line_under_a_misread_word_is_disputed():
    verdict = judged("SDN BHD", replace(sure("SDN DHD"), scores=(1, 0.6)), sure("Selangor", row=2))
    assert findings(verdict) == ["disputed"]


@pytest.mark.parametrize(
    "written, seen", [("$1.10", "S1.10"), ("10kg", "1Okg"), ("7.42", "7 42"), ("Total", "Totai")]
)
def test_look_alikes_and_slips_beside_a_faint_word_raise_no_alarm(written, seen):
    assert findings(judged(f"RM {written}", faint("RH"), sure(seen, column=20))) == []


def test_a_lost_amount_under_a_similar_one_is_disputed():
    assert findings(judged("RM0.02", faint("RMC.02"), faint("RM8.35", row=2))) == ["disputed"]


SENTENCE = "All rights are reserved by the publisher"


@pytest.mark.parametrize(
    "smudge, found", [("by", ["disputed"]), ("x" * len(SENTENCE), [])], ids=["a speck", "a line"]
)
def test_illegible_print_beside_a_rule_excuses_only_the_text_that_fits_in_it(smudge, found):
    printed = [line(OPENING, row, source=READER) for row in range(2)] + [illegible(smudge, row=2)]
    written = f"{OPENING} {OPENING} {SENTENCE}"
    ruled = replace(witness(printed, [line("_" * 40, 2, 5)]), lines=tuple(printed))
    verdict = judge([text(written, printed)], ruled, True)
    assert (contents(verdict), findings(verdict)) == ([written], found)
