"""Formulas are the model's alone, but the sentences among them are not."""

from dataclasses import replace

import pytest

from ocrserve.document import Block, BlockType
from ocrserve.judge import judge
from tests.judge.printed import (
    READER,
    contents,
    findings,
    grid,
    line,
    paragraph,
    table,
    text,
    witness,
)

TERM = ["Either party may end this agreement by giving", "three months of notice to the other."]


def test_formulas_are_the_models_alone():
    sentence = [line("The area of the circle is πr2 in every case", 0, maths=True)]
    formula = [line("∫ f(x)dx = 1", 3, maths=True)]
    blocks = [
        text(r"The area of the circle is \(\pi r^{2}\) in every case", sentence),
        text(r"\int_0^\infty f(x)\,dx = 1", formula, BlockType.FORMULA),
    ]
    verdict = judge(blocks, witness(sentence, formula), True)
    assert (contents(verdict), findings(verdict)) == ([b.content for b in blocks], [])


@pytest.mark.parametrize("box", [(0.6, 0.2, 1, 0.24), (0.08, 0.6, 0.5, 0.62)])
@pytest.mark.parametrize("wrote_it", [True, False])
def test_formula_is_known_by_its_place_in_the_reading_wherever_its_box_lies(box, wrote_it):
    first, last = [line(TERM[0], 0)], [line(TERM[1], 7)]
    printed = paragraph(["18 · x + 2 · y − 7 · z", "f′(x) = 9 · x2 − 4 · ln(2)"], 3, maths=True)
    formula = Block(BlockType.FORMULA, r"f'(x) = \frac{18x + 2y - 7z}{9x^2 - 4 \ln 2}", (box,))
    blocks = [text(TERM[0], first), *[formula] * wrote_it, text(TERM[1], last)]
    verdict = judge(blocks, witness(first, printed, last), True)
    assert findings(verdict) == ([] if wrote_it else ["unread_text"])


def test_a_limit_that_is_printed_under_its_line_is_not_removed():
    lines = [
        line("For every solution we have lim x(t) = 0.", 0, maths=True),
        line("t→∞", 0.6, 45, maths=True),
    ]
    written = "For every solution we have lim t→∞ x(t) = 0."
    assert contents(judge([text(written, lines)], witness(lines), True)) == [written]


def test_a_lost_sentence_that_is_mostly_symbols_is_flagged():
    lost, formula = line("Consider a, b ∈ R and", 0, maths=True), [line("a2 = b", 3, maths=True)]
    verdict = judge([text("a^2 = b", formula, BlockType.FORMULA)], witness([lost], formula), True)
    assert "unread_text" in findings(verdict) and verdict.failed == [lost.box]


@pytest.mark.parametrize("written", ["", "For the perpendicular we get", "For the perpendiclar we"])
def test_a_sentence_in_a_formulas_box_comes_back_unless_the_formula_has_it(written):
    scrap = line("1·(-4)", 2, source=READER, trusted=False, maths=True)
    lines = [line("For the perpendicular we get", 0), scrap]
    latex = rf"\text{{{written}}} n = v \times w = 1 \cdot (-4)"
    verdict = judge([text(latex, lines, BlockType.FORMULA)], witness(lines), True)
    assert contents(verdict) == [lines[0].text] * (not written) + [latex]


@pytest.mark.parametrize("formula", [r"a > 0", r"\alpha > \frac{0}{1}"])
def test_a_changed_number_beside_a_formula_is_corrected(formula):
    lines = [line("Case 2: a > 0. The series converges", 0, maths=True)]
    written = rf"Case 5: \({formula}\). The series converges"
    verdict = judge([text(written, lines)], witness(lines), True)
    assert contents(verdict) == [written.replace("5", "2")]


def test_a_lost_row_with_a_formula_is_flagged():
    printed = [["Statement", "Mark"], ["The sum is finite", "1"], ["The set is empty", "2"]]
    lost = [line("Here holds f(2) < g(2)", 4.5, maths=True)]
    lines = grid(printed, columns=(0, 30))
    assert judge([table(printed, [*lines, *lost])], witness(lines, lost), True).flagged


@pytest.mark.parametrize("score, found", [(0.99, ["disputed"]), (0.6, [])])
def test_a_short_line_lost_after_a_formula_is_disputed_if_it_was_read_surely(score, found):
    lines = [
        line("The mean follows from x = 2n", 0, source=READER),
        line("relative frequency", 1, source=READER, score=score),
    ]
    verdict = judge(
        [text(r"The mean follows from \(x = \frac{2}{n}\)", lines)], witness(lines), True
    )
    assert findings(verdict) == found


SOLVED = r"Substituting \(x = \tanh z\) gives the following result"


@pytest.mark.parametrize(
    "written",
    [
        [SOLVED, f"{SOLVED}:"],
        [rf"{SOLVED} \(y\) and all rights are reserved by the publisher"],
    ],
    ids=["nearly doubled", "invented"],
)
def test_a_formula_does_not_shield_a_sentence_that_is_not_printed(written):
    lines = [line("Substituting x = tanh z gives the following result", 0, maths=True)]
    assert judge([text(each, lines) for each in written], witness(lines), True).flagged


def test_a_lost_line_of_code_comes_back_but_a_row_of_numerators_does_not():
    formula, code = [line("81 81", 0), line("a = 4 + 2", 1, maths=True)], [line("z1=3*n;", 6)]
    written = text(r"a = \frac{81}{4} + \frac{81}{2}", formula[1:], BlockType.FORMULA)
    verdict = judge([written], witness(formula, code), True)
    assert contents(verdict) == [written.content, "z1=3*n;"]


PRINTED = "On this interval gilt tan x = y for each angle that we know"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("gilt", "gült"), ("for each", "fur each"), ("we know", "he know"), ("angle that", "angle")],
    ids=["before", "after", "short", "lost"],
)
def test_a_word_on_a_line_with_a_formula_is_corrected(right, wrong):
    lines = [line(PRINTED, 0, maths=True)]
    written = PRINTED.replace("tan x = y", r"\(\tan x = \frac{y}{1}\)")
    verdict = judge([text(written.replace(right, wrong), lines)], witness(lines), True)
    assert (contents(verdict), findings(verdict) != []) == ([written], True)


def test_a_word_that_was_lost_with_part_of_a_formula_is_disputed():
    lines = [line("For f: R → R there exists c ∈ R with f(c) = 0 somewhere", 0, maths=True)]
    written = r"For \(f: R \to f(c) = 0\) somewhere"
    assert findings(judge([text(written, lines)], witness(lines), True)) == ["disputed"]


def test_a_word_that_is_printed_against_a_formula_stays_the_models():
    lines = [line("Find cos(x + 2y)im the given point", 0, maths=True)]
    written = r"Find \(\cos(x + 2y) \cdot 1\) im the given point"
    assert contents(judge([text(written, lines)], witness(lines), True)) == [written]


def test_chinese_that_was_lost_with_part_of_a_formula_is_disputed():
    lines = [line("设 f: R → R 则存在实数 c 使 f(c) = 0 成立", 0, maths=True)]
    written = r"设 \(f: R \to f(c) = 0\) 成立"
    assert findings(judge([text(written, lines)], witness(lines), True)) == ["disputed"]


def test_a_formula_with_more_letters_than_the_page_is_disputed():
    prose, formula = paragraph(TERM), [line("a + b = 180°", 4, maths=True)]
    runaway = " = ".join(rf"\frac{{{step} a}}{{b}}" for step in range(60))
    blocks = [text(" ".join(TERM), prose), text(runaway, formula, BlockType.FORMULA)]
    assert findings(judge(blocks, witness(prose, formula), True)) == ["disputed"]


def test_a_matrix_that_the_line_reader_mostly_missed_is_not():
    printed = paragraph(["1 0 0 4 7", "0 1 0 2 9", "0 0 1 3 5", "6 8 2 0 1"], source=READER)
    seen = replace(witness(printed), lines=(line("1", 0, source=READER),))
    matrix = r" \\ ".join(own.text.replace(" ", " & ") for own in printed)
    assert not judge([text(matrix, printed, BlockType.FORMULA)], seen, True).flagged


def test_the_print_of_a_formula_excuses_no_words_without_a_box():
    prose, sum_sign = (
        paragraph(TERM),
        [line("∑ n = 1 + 1/2 + 1/4 + 1/8 + 1/16", 4, maths=True, trusted=False)],
    )
    blocks = [
        text(" ".join(TERM), prose),
        text("see the geometric series", []),
        text(r"\sum n = 1", [], BlockType.FORMULA),
    ]
    verdict = judge(blocks, witness(prose, sum_sign), True)
    assert findings(verdict) == ["disputed"]
