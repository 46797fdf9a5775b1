"""Judging takes time in proportion to the text. Calls are counted, since clocks are noisy."""

import cProfile
import pstats

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrserve.boxes import holds, overlap_down
from ocrserve.judge import judge
from ocrserve.judge.finder import Finder
from ocrserve.judge.strips import Strips
from tests.judge.crowded import FAULTS, prose, tables
from tests.judge.test_properties import BOXES

FEW, MANY, SLACK = 100, 400, 1.25


def calls_a_line(blocks, witness):
    profile = cProfile.Profile()
    profile.runcall(judge, blocks, witness, True)
    return pstats.Stats(profile).total_calls / len(witness.lines)


@pytest.mark.parametrize("boxes", [True, False])
@pytest.mark.parametrize(
    ("page", "fault"),
    [*((prose, fault) for fault in FAULTS), *((tables, f) for f in ("misread", "rows lost"))],
)
def test_work_for_a_line_does_not_grow_with_the_page(page, fault, boxes):
    few, many = (calls_a_line(*page(count, fault, boxes)) for count in (FEW, MANY))
    assert many < SLACK * few


@pytest.mark.parametrize("fault", ["lines lost", "lines doubled"])
def test_work_for_a_line_does_not_grow_with_its_block(fault):
    few, many = (calls_a_line(*prose(count, fault, lines=count)) for count in (FEW, MANY))
    assert many < SLACK * few


def test_work_for_a_line_does_not_grow_with_a_table_that_is_unlike_its_print():
    counts = (4 * FEW, 4 * MANY)
    few, many = (calls_a_line(*tables(count, "unlike", rows=count // 4)) for count in counts)
    assert many < SLACK * few


# Some of these letters have the same low byte.
@given(
    st.text("ab\xffšŢÿ\U00020061"), st.text("ab\xffš", min_size=1, max_size=3), st.integers(0, 20)
)
def test_finder_gives_every_place(text, key, start):
    for each in filter(None, (key, text[start:])):
        assert Finder(text).places(each) == [
            i for i in range(len(text)) if text.startswith(each, i)
        ]


@given(st.lists(BOXES), BOXES)
def test_strips_give_what_a_search_of_all_boxes_would(boxes, box):
    strips = Strips((each, each) for each in boxes)
    assert strips.holding(box) == [each for each in boxes if holds(each, box)]
    assert strips.within(box) == [each for each in boxes if holds(box, each)]
    assert strips.level_with(box) == [each for each in boxes if overlap_down(each, box) >= 0]
