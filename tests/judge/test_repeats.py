"""A line or a block that is written again straight away stays as often as it is printed."""

from dataclasses import replace

import pytest

from ocrserve.document import BlockType, DoubtKind
from ocrserve.judge import judge
from tests.judge.printed import (
    LAYER,
    READER,
    contents,
    doubts,
    findings,
    line,
    paragraph,
    text,
    witness,
)

SOLVED = r"Substituting \(x = \tanh z\) gives the following result."
PRINTED = "Substituting x = tanh z gives the following result."
REFRAIN = "And miles to go before I sleep,"


def written(copies, lines, apart):
    return [text(each, lines) for each in copies] if apart else [text("\n".join(copies), lines)]


in_blocks_or_lines = pytest.mark.parametrize("apart", [True, False], ids=["blocks", "lines"])


@in_blocks_or_lines
@pytest.mark.parametrize("source", [LAYER, READER])
def test_a_copy_goes_whole_with_its_formula(apart, source):
    lines = [line(PRINTED, 0, maths=True, source=source)]
    verdict = judge(written([SOLVED] * 2, lines, apart), witness(lines), True)
    assert (contents(verdict), findings(verdict)) == ([SOLVED], ["corrected"])
    assert doubts(verdict) == [(DoubtKind.CORRECTED, "", SOLVED)]


@in_blocks_or_lines
@pytest.mark.parametrize("printed, copies", [(1, 4), (2, 2), (2, 3), (3, 7)])
def test_as_many_copies_stay_as_are_printed(apart, printed, copies):
    lines = paragraph([REFRAIN] * printed)
    verdict = judge(written([REFRAIN] * copies, lines, apart), witness(lines), True)
    assert "\n".join(contents(verdict)) == "\n".join([REFRAIN] * printed)
    assert len(doubts(verdict)) == copies - printed


@in_blocks_or_lines
def test_a_stray_digit_that_matches_the_copy_leaves_nothing_of_it(apart):
    sentence = "Proceed as in exercise 1, and then add up the columns."
    lines = [line(sentence, 0), line("1", 1, maths=True, source=READER)]
    verdict = judge(written([sentence] * 2, lines, apart), witness(lines), True)
    assert sentence in contents(verdict)[0]
    assert "1," not in " ".join(contents(verdict)).replace(sentence, "", 1)


@in_blocks_or_lines
@pytest.mark.parametrize(
    "seen, marks",
    [("Aud miIes lo qo belore 1 sleeq,", {"score": 0.6}), ("x" * len(REFRAIN), {"trusted": False})],
    ids=["misread", "illegible"],
)
def test_a_copy_stays_if_its_print_was_not_read_right(apart, seen, marks):
    lines = [line(REFRAIN, 0, source=READER), line(seen, 1, source=READER, **marks)]
    blocks = [text(REFRAIN, [own]) for own in lines] if apart else written([REFRAIN] * 2, lines, 0)
    assert " ".join(contents(judge(blocks, witness(lines), True))).count(REFRAIN) == 2


def test_the_copy_that_stays_is_that_in_whose_box_the_print_lies():
    lines = [line(REFRAIN, 6)]
    blocks = [text(REFRAIN, [line(REFRAIN, 0)]), text(REFRAIN, lines)]
    [block] = judge(blocks, witness(lines), True).blocks
    assert block.boxes[0] == pytest.approx(lines[0].box)


def test_a_list_item_keeps_its_number_and_the_text_around_the_copy():
    lines = paragraph(["5. The woods are lovely,", REFRAIN, "he said."])
    item = text(f"The woods are lovely, {REFRAIN} {REFRAIN} he said.", lines, BlockType.LIST_ITEM)
    [block] = judge([replace(item, marker="5.")], witness(lines), True).blocks
    assert (block.marker, block.content) == ("5.", f"The woods are lovely, {REFRAIN} he said.")


def test_chinese_that_is_doubled_goes():
    sentence = "本合同自双方签字盖章之日起生效。"
    lines = [line(sentence, 0)]
    assert contents(judge([text(sentence * 2, lines)], witness(lines), True)) == [sentence]


def test_formulas_alone_are_left_as_they_were_written():
    formula = r"\(abc + def = ghi + jklm\)"
    lines = [line("abc + def = ghi + jklm", 0, maths=True)]
    twice = f"{formula} {formula}"
    assert contents(judge([text(twice, lines)], witness(lines), True)) == [twice]


def with_a_picture(lines):
    """Its ink leaves room for any text, so only a copy is removed."""
    return replace(witness(lines, [line("x" * 40, 0, 40)]), lines=tuple(lines))


def test_a_short_line_that_was_written_again_goes():
    lines = paragraph(["Subtotal", REFRAIN], source=READER)
    block = text(f"Subtotal Subtotal {REFRAIN}", [*lines, line("x", 0, 79)])
    verdict = judge([block], with_a_picture(lines), True)
    assert (contents(verdict), findings(verdict)) == ([f"Subtotal {REFRAIN}"], ["corrected"])


def test_a_copy_of_another_blocks_line_goes():
    first, last = line("The woods are lovely", 0, source=READER), line(REFRAIN, 4, source=READER)
    blocks = [text(f"{REFRAIN} {first.text}", [first, line("x", 0, 79)]), text(REFRAIN, [last])]
    verdict = judge(blocks, with_a_picture([first, last]), True)
    assert (contents(verdict), findings(verdict)) == ([first.text, REFRAIN], ["corrected"])
