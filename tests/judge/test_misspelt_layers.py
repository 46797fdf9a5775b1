"""A PDF's text that is wrong, but prints as the right word."""

import pytest

from ocrserve.judge import judge
from tests.judge.printed import contents, doubts, findings, line, text, witness


def judged(written, stored):
    lines = [line(f"We note {stored} in the report", 0)]
    return judge([text(f"We note {written} in the report", lines)], witness(lines), True)


@pytest.mark.parametrize(
    "written, stored",
    [
        ("Pacific", "Paciic"),
        ("Office", "Oice"),
        ("offenses", "ofenses"),
        ("conflict", "conlict"),
        ("The fifth", "he ifth"),
        ("Tabelle", "TabeIIe"),
        ("liegen", "Iiegen"),
        ("unabhängig", "unabh\u04d3ngig"),
        ("договор", "дoговор"),
    ],
)
def test_it_does_not_spoil_the_models_word(written, stored):
    verdict = judged(written, stored)
    assert (contents(verdict), findings(verdict)) == ([f"We note {written} in the report"], [])
    assert doubts(verdict) == [("uncertain", written, stored)]


@pytest.mark.parametrize(
    "written, stored",
    [("ofenses", "offenses"), ("weIchen", "welchen"), ("Kl-7flux", "KI-7flux"), ("file", "fle")],
)
def test_other_words_and_codes_are_still_corrected(written, stored):
    verdict = judged(written, stored)
    assert contents(verdict) == [f"We note {stored} in the report"]
