"""A document's blocks in one sequence, with what a page break parted put together again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from ocrserve.document import Block, BlockType, Page
from ocrserve.options import Margins
from ocrserve.render import continuation
from ocrserve.render.grid import body_from
from ocrserve.render.margins import MarginFilter
from ocrserve.render.outline import Outline
from ocrserve.table import cells_of, with_cells


class Part(NamedTuple):
    """A block, and where it stands."""

    page: Page
    position: int
    """Its index in the page's blocks."""
    block: Block


@dataclass(frozen=True)
class JoinedBlock:
    """A block, with those on later pages that continue it.

    These are loaded as they are taken, so a table of any length streams. As with `groupby`, take
    them once, and before the next block.
    """

    first: Part
    rest: Iterable[Part] = ()

    def __iter__(self) -> Iterator[Part]:
        return chain([self.first], self.rest)

    def joined(self) -> Block:
        """Anything but a table, as one block."""
        return join_parts(list(self))[0]


def join_parts(parts: Sequence[Part]) -> tuple[Block, list[str]]:
    """A paragraph's parts as one block, and the text that each gave to it."""
    blocks = [part.block for part in parts]
    if len(blocks) == 1:
        return blocks[0], [blocks[0].content]
    texts = [continuation.seam(a.content, b.content).lstrip() for a, b in pairwise(blocks)]
    texts.append(blocks[-1].content.lstrip())
    links = tuple(link for block in blocks for link in block.links)
    words = tuple(word for block in blocks for word in block.words) if links else ()
    return replace(blocks[0], content="".join(texts), links=links, words=words), texts


def flow(pages: Iterable[Page], margins: Margins, outline: Outline) -> Iterator[Page | JoinedBlock]:
    """Each page, without its blocks, and then the passages that start on it.

    What stands between a passage's parts, such as a footer, follows the whole passage.
    """
    for _, run in groupby(_in_order(pages, margins, outline), lambda entry: entry[0]):
        first = next(run)[1]
        if isinstance(first, Page):
            yield first
        else:
            yield JoinedBlock(first, (part for _, part in run if isinstance(part, Part)))


_Place = tuple[int, int | None]
"""Where a passage starts: the page's number, and the block's index or None for the page itself."""


class _OpenEnd(NamedTuple):
    """The last passage so far, which the next page may continue."""

    page: Page
    first: Part
    last: Block


def _in_order(
    pages: Iterable[Page], margins: Margins, outline: Outline
) -> Iterator[tuple[_Place, Page | Part]]:
    shown = MarginFilter(margins)
    waiting: list[Page | Part] = []
    end: _OpenEnd | None = None
    for page, beside in _with_neighbours(pages):
        bare = replace(page, blocks=())
        parts = [
            Part(bare, i, _prepared(block, outline, page, i)) for i, block in shown.shown(page)
        ]
        body = [part for part in parts if not continuation.is_aside(part.block, page, beside)]
        waiting.append(bare)
        if end and body and (block := _continuation(end, page, body[0].block)):
            yield _place(end.first), body[0]._replace(block=block)
            parts.remove(body.pop(0))
            # A part that was only the repeated header tells nothing about the next.
            end = _OpenEnd(page, end.first, block if block.content else end.last)
        elif not body:
            end = None
        waiting += parts
        if body:
            end = _OpenEnd(page, body[-1], body[-1].block)
            due = len(waiting) - len(parts) + parts.index(body[-1]) + 1
        else:
            due = 0 if end else len(waiting)
        yield from ((_place(entry), entry) for entry in waiting[:due])
        del waiting[:due]
    yield from ((_place(entry), entry) for entry in waiting)


def _with_neighbours(pages: Iterable[Page]) -> Iterator[tuple[Page, list[Page]]]:
    for (before, page), (_, after) in pairwise(pairwise(chain([None], pages, [None]))):
        assert page
        yield page, [other for other in (before, after) if other]


def _place(entry: Page | Part) -> _Place:
    return (entry.number, None) if isinstance(entry, Page) else (entry.page.number, entry.position)


def _prepared(block: Block, outline: Outline, page: Page, index: int) -> Block:
    if block.type is BlockType.TABLE and not block.cells:
        return replace(block, cells=cells_of(block))
    level = outline.levels.get((page.number, index))
    return replace(block, level=level) if level else block


def _continuation(end: _OpenEnd, page: Page, block: Block) -> Block | None:
    """What `block` adds to the open passage; None if it starts another."""
    if not continuation.are_neighbours(end.page, page):
        return None
    if block.type is BlockType.TABLE:
        row = continuation.continuing_row(end.first.block, end.last, block)
        return None if row is None else with_cells(block, body_from(block.cells, row))
    # Where text may be missing, a seamless paragraph would hide the gap.
    is_whole = not (end.page.flagged or page.flagged)
    return block if is_whole and continuation.paragraph_continues(end.last, block) else None
