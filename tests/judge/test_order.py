"""A lost block goes back in its place, whatever order the witness has for the page."""

import pytest

from ocrserve.judge import judge
from tests.judge.printed import contents, line, paragraph, text, witness

WIDE = ["The harbour board met on Monday and agreed on the following terms for all"]
LEFT = [
    ["Goods are delivered within", "thirty days of the order."],
    ["Prices include packing and", "transport to the quay."],
    ["Late payment bears interest", "from the day it falls due."],
]
RIGHT = [
    ["Either party may withdraw", "by giving written notice."],
    ["Disputes go to arbitration", "before any court is asked."],
]
END = ["Signed for the board by its chair, in the presence of the clerk and the master"]


def assert_comes_back(groups, lost, boxes):
    texts = [" ".join(own.text for own in group) for group in groups]
    blocks = [text(each, group * boxes) for each, group in zip(texts, groups, strict=True)]
    del blocks[lost]
    assert contents(judge(blocks, witness(*groups), True)) == texts


@pytest.mark.parametrize("boxes", [True, False])
@pytest.mark.parametrize("lost", range(7))
@pytest.mark.parametrize("right_starts", [1.1, 3, 4.5])
def test_in_two_columns(lost, boxes, right_starts):
    left = [paragraph(each, 3 + 4 * at) for at, each in enumerate(LEFT)]
    right = [paragraph(each, right_starts + 4 * at, column=42) for at, each in enumerate(RIGHT)]
    assert_comes_back([paragraph(WIDE), *left, *right, paragraph(END, 17)], lost, boxes)


@pytest.mark.parametrize("lost", [1, 2])
def test_in_a_column_beside_a_lone_heading(lost):
    right = [paragraph(each, 2 + 4 * at, column=42) for at, each in enumerate(RIGHT)]
    assert_comes_back([[line("Terms of sale", 3)], *right], lost, True)


@pytest.mark.parametrize("lost", range(3))
def test_number_beside_a_step(lost):
    steps = [
        [[line(str(at + 1), 3 + 6 * at)], paragraph(LEFT[at], 3 + 6 * at, column=8)]
        for at in range(3)
    ]
    title = [line("How to order goods", 0)]
    blocks = [text(title[0].text, title)]
    blocks += [text(" ".join(LEFT[at]), own) for at, (_, own) in enumerate(steps)]
    verdict = judge(blocks, witness(title, steps[lost][0], *(own for _, own in steps)), True)
    assert contents(verdict).index(str(lost + 1)) == lost + 1


@pytest.mark.parametrize("lost", range(1, 5))
def test_in_a_form_that_is_read_row_by_row(lost):
    fields = ["Harbour dues", "Ann Lee", "Ferry tickets", "Bo Young", "Diesel fuel", "Cy Moss"]
    groups = [[line(each, at // 2 * 3, at % 2 * 40)] for at, each in enumerate(fields)]
    assert_comes_back(groups, lost, True)
