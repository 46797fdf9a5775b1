"""The faults that models make, planted in a right answer. Each gives None where it cannot be."""

import random
import re
from collections.abc import Callable
from dataclasses import replace

from benchmarks.trust_data import table_faults as tables
from benchmarks.trust_data.pages import KnownPage
from benchmarks.trust_data.planting import NUMBER, Planted, pick_block, with_blocks, without_last
from ocrserve.boxes import union
from ocrserve.document import Block, BlockType
from ocrserve.table import cells_of, with_cells

LONG_WORD = re.compile(r"[^\W\d_]{5,}")
SIGN = re.compile(r"(?<=\d)%|[$€£¥<>≤≥±](?=\d)|(?<![^\s(])[-.](?=\d)")
"""One that changes what its number means."""
LOOSE_SIGN = re.compile(r"(?<!\S)[-−+±=<>≤≥$€£¥](?= \d)|(?<=\d )[%€](?!\w)")
"""The same, where a space parts it from its number."""
AMOUNT = re.compile(r"(?<!\S)\d+(?:[.,]\d+)+")
SHORTEST_LINE = 4
MOST_MOVED_WORDS = 8


def _is_text(block: Block) -> bool:
    return block.type is BlockType.TEXT and len(block.content) >= SHORTEST_LINE


def dropped_line(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _is_text)) is None:
        return None
    block, lines = page.blocks[index], list(page.lines[index])
    at = rng.choice([at for at, line in enumerate(lines) if len(line) >= SHORTEST_LINE] or [0])
    if at == len(lines) - 1 and rng.random() < 0.5:
        block = without_last(block, len(lines))
    del lines[at]
    return with_blocks(
        page, index, *([replace(block, content="".join(lines).strip())] if lines else [])
    )


def dropped_block(page: KnownPage, rng: random.Random) -> Planted:
    index = pick_block(page, rng, _is_text)
    return None if index is None else with_blocks(page, index)


def doubled_line(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _is_text)) is None:
        return None
    block, lines = page.blocks[index], list(page.lines[index])
    if rng.random() < 0.5:
        return with_blocks(page, index, block, block)
    at = rng.randrange(len(lines))
    lines.insert(at, f"{lines[at].rstrip()} ")
    return with_blocks(page, index, replace(block, content="".join(lines)))


def invented_text(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _is_text)) is None:
        return None
    block, words = page.blocks[index], "All rights are reserved by the publisher of this volume."
    if rng.random() < 0.5:
        return with_blocks(page, index, replace(block, content=f"{block.content} {words}"))
    return [*page.blocks, Block(BlockType.TEXT, words, ((0.1, 0.985, 0.6, 0.998),))]


def dropped_line_and_wrong_box(page: KnownPage, rng: random.Random) -> Planted:
    """Another block's box has grown over the one that lost the line."""
    if not (planted := dropped_line(page, rng)) or len(planted) < 2:
        return None
    pairs = enumerate(zip(planted, page.blocks, strict=False))
    changed = next((at for at, (new, old) in pairs if new != old), len(planted) - 1)
    at = changed - 1 if changed else 1
    planted[at] = replace(
        planted[at], boxes=(union([*planted[at].boxes, *planted[changed].boxes]),)
    )
    return planted


def _is_long(block: Block) -> bool:
    return _is_text(block) and len(block.content.split()) > MOST_MOVED_WORDS


def _move_words(source: list[str], target: list[str], rng: random.Random) -> None:
    start = rng.randrange(len(source))
    span = slice(start, start + rng.randint(1, MOST_MOVED_WORDS))
    moved, source[span] = source[span], []
    at = rng.randint(0, len(target))
    target[at:at] = moved


def moved_words(page: KnownPage, rng: random.Random) -> Planted:
    if (index := pick_block(page, rng, _is_long)) is None:
        return None
    words = page.blocks[index].content.split()
    _move_words(words, words, rng)
    return with_blocks(page, index, replace(page.blocks[index], content=" ".join(words)))


def words_in_another_paragraph(page: KnownPage, rng: random.Random) -> Planted:
    long = [at for at, block in enumerate(page.blocks) if _is_long(block)]
    if len(long) < 2:
        return None
    blocks, places = list(page.blocks), rng.sample(long, 2)
    texts = [blocks[at].content.split() for at in places]
    _move_words(*texts, rng)
    for at, words in zip(places, texts, strict=True):
        blocks[at] = replace(blocks[at], content=" ".join(words))
    return blocks


def _rewrite(
    page: KnownPage, rng: random.Random, pattern: re.Pattern[str], change: Callable[[str], str]
) -> Planted:
    def has(block: Block) -> bool:
        return any(map(pattern.search, [c.text for c in cells_of(block)] or [block.content]))

    def changed(text: str) -> str:
        match = rng.choice(list(pattern.finditer(text)))
        return text[: match.start()] + change(match[0]) + text[match.end() :]

    if (index := pick_block(page, rng, has)) is None:
        return None
    block = page.blocks[index]
    if cells := list(cells_of(block)):
        at = rng.choice([at for at, cell in enumerate(cells) if pattern.search(cell.text)])
        cells[at] = replace(cells[at], text=changed(cells[at].text))
        return with_blocks(page, index, with_cells(block, cells))
    return with_blocks(page, index, replace(block, content=changed(block.content)))


def changed_number(page: KnownPage, rng: random.Random) -> Planted:
    """A digit is wrong, lost or doubled."""

    def change(number: str) -> str:
        at = rng.choice([at for at, digit in enumerate(number) if digit.isdigit()])
        others = [str((int(number[at]) + rng.randint(1, 9)) % 10), number[at] * 2]
        return number[:at] + rng.choice(others + [""] * (len(number) > 1)) + number[at + 1 :]

    return _rewrite(page, rng, NUMBER, change)


def lost_sign(page: KnownPage, rng: random.Random) -> Planted:
    return _rewrite(page, rng, SIGN, lambda sign: "")


def lost_loose_sign(page: KnownPage, rng: random.Random) -> Planted:
    return _rewrite(page, rng, LOOSE_SIGN, lambda sign: "")


def added_minus(page: KnownPage, rng: random.Random) -> Planted:
    return _rewrite(page, rng, AMOUNT, lambda amount: f"-{amount}")


def changed_word(page: KnownPage, rng: random.Random) -> Planted:
    def change(word: str) -> str:
        at = rng.randrange(1, len(word) - 1)
        return word[:at] + word[at + 1 :]

    return _rewrite(page, rng, LONG_WORD, change)


FAULTS: tuple[Callable[[KnownPage, random.Random], Planted], ...] = (
    *(dropped_line, tables.dropped_row, changed_number, dropped_block, tables.wrong_cell),
    *(doubled_line, tables.doubled_row, invented_text, changed_word),
    *(lost_sign, tables.shifted_row, tables.merged_rows, dropped_line_and_wrong_box),
    *(moved_words, tables.joined_cells, tables.joined_columns, tables.slipped_column),
    *(tables.swapped_rows, tables.table_as_picture, words_in_another_paragraph),
    *(tables.invented_tick, lost_loose_sign, added_minus),
)
