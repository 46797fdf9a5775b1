"""Blocks as plain text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from ocrserve.document import Block, BlockType, Page, Word
from ocrserve.options import Margins
from ocrserve.render import content
from ocrserve.render.grid import text_rows
from ocrserve.render.margins import MarginFilter, shown_blocks
from ocrserve.render.maths import unicode_maths
from ocrserve.similarity import split_words
from ocrserve.table import cells_of


def document_text(pages: Sequence[Page], margins: Margins = Margins.AUTO) -> str:
    """A form feed between pages, and a notice before each that failed or is partial."""
    return "".join(stream_text(pages, margins))


def stream_text(pages: Iterable[Page], margins: Margins) -> Iterator[str]:
    shown = MarginFilter(margins)
    for index, page in enumerate(pages):
        if index:
            yield "\n\f"
        notice = content.page_notice(page)
        yield "\n\n".join(filter(None, [notice and f"[{notice}]", page_text(page, shown)]))


def page_text(page: Page, margins: MarginFilter | None = None) -> str:
    """Without `margins`, headers and footers are left out."""
    parts: list[str] = []
    after_item = False
    for _, block in shown_blocks(page, margins):
        if text := block_text(block):
            is_item = block.type is BlockType.LIST_ITEM
            if is_item:
                # Before a number or a sign, a dash would read as a minus.
                bullet = "" if block.marker else "- " if text[0].isalpha() else "• "
                text = f"{'  ' * (content.list_depth(block) - 1)}{bullet}{text}"
            parts += ["\n" if is_item and after_item else "\n\n", text]
            after_item = is_item
    return "".join(parts[1:])


def block_text(block: Block, maths: Callable[[str], str] = unicode_maths) -> str:
    """A table has a line for each row, and tabs between its cells."""
    match block.type:
        case BlockType.CODE:
            return content.printable(block.content).rstrip()
        case BlockType.FORMULA:
            return maths(content.printable(block.content))
        case BlockType.TABLE:
            rows = text_rows(cells_of(block))
            lines = ([" ".join(inline_text(text, maths).split()) for text in row] for row in rows)
            return "\n".join("\t".join(line) for line in lines).rstrip()
        case _:
            return inline_text(f"{block.marker or ''} {block.content}", maths).strip()


def block_words(block: Block) -> tuple[Word, ...]:
    """The words that the witness placed; without a witness, the same words with no boxes."""
    if block.words or block.type is BlockType.FORMULA:
        return block.words
    return tuple(map(Word, split_words(block_text(replace(block, marker=None)))))


def inline_text(text: str, maths: Callable[[str], str] = unicode_maths) -> str:
    parts = content.split_maths(text)
    parts[1::2] = map(maths, parts[1::2])
    return "".join(parts)
