"""What holds for any page: a right reading is never changed, and no printed word is lost."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from ocrserve.document import Block, BlockType
from ocrserve.judge import judge, transcribe, visible_text
from ocrserve.similarity import letters, split_words
from tests.judge.printed import LAYER, READER, contents, grid, paragraph, table, text, witness

# Few words, so that lines look alike.
WORDS = st.sampled_from(["the", "buyer", "shall", "pay", "notice", "30", "1,250.00", "(net)", "货"])
LINES = st.lists(WORDS, min_size=1, max_size=8).map(" ".join)
PAGES = st.lists(st.lists(LINES, min_size=1, max_size=4), min_size=1, max_size=5)
SOURCES = st.sampled_from([LAYER, READER])
ANY_TEXT = st.lists(WORDS | st.sampled_from([*"-\n\\<|", r"\(", r"\)"]) | st.text()).map(" ".join)
EDGES = st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted)
BOXES = st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), EDGES, EDGES)
BLOCKS = st.builds(Block, st.sampled_from(BlockType), ANY_TEXT, st.lists(BOXES).map(tuple))
TABLES = st.lists(st.lists(WORDS | st.just(""), min_size=4, max_size=4), min_size=1, max_size=5)


def printed(page, source):
    return [paragraph(texts, 7 * index, source=source) for index, texts in enumerate(page)]


def words(blocks):
    return Counter(filter(None, map(letters, split_words(visible_text(blocks)))))


@given(PAGES, SOURCES, st.booleans())
def test_right_reading_is_never_changed(page, source, stronger):
    groups = printed(page, source)
    blocks = [text(" ".join(texts), own) for texts, own in zip(page, groups, strict=True)]
    verdict = judge(blocks, witness(*groups), stronger)
    assert (contents(verdict), verdict.findings) == ([block.content for block in blocks], set())


@given(PAGES, st.randoms())
def test_lines_left_out_at_random_all_come_back(page, rng):
    groups = printed(page, LAYER)
    kept = [" ".join(each for each in texts if rng.random() < 0.7) for texts in page]
    blocks = [text(each, own) for each, own in zip(kept, groups, strict=True) if each]
    whole = transcribe(witness(*groups)).blocks
    assert words(judge(blocks, witness(*groups), True).blocks) == words(whole)


@given(st.lists(BLOCKS, max_size=4), TABLES, TABLES, PAGES, SOURCES)
def test_any_reading_gets_a_verdict_with_boxes_on_the_page(blocks, written, cells, page, source):
    lines = grid(cells, 30, source=source)
    verdict = judge([*blocks, table(written, lines)], witness(*printed(page, source), lines), False)
    assert all(0 <= edge <= 1 for block in verdict.blocks for box in block.boxes for edge in box)
