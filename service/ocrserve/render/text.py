"""Blocks as plain text."""

from collections.abc import Callable, Sequence

from ocrserve.document import Block, BlockType, Page
from ocrserve.render import content
from ocrserve.render.maths import unicode_maths
from ocrserve.render.table import read_table


def document_text(pages: Sequence[Page]) -> str:
    """A form feed between pages, and a notice before each that failed or is partial."""
    texts = []
    for page in pages:
        notice = content.page_notice(page)
        texts.append("\n\n".join(filter(None, [notice and f"[{notice}]", page_text(page)])))
    return "\n\f".join(texts)


def page_text(page: Page) -> str:
    parts: list[str] = []
    after_item = False
    for _, block in content.shown_blocks(page):
        if text := block_text(block):
            is_item = block.type is BlockType.LIST_ITEM
            if is_item:
                bullet = "" if block.marker else "- "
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
            rows = filter(None, read_table(block.content))
            cells = ([" ".join(_inline(cell.text, maths).split()) for cell in row] for row in rows)
            return "\n".join("\t".join(row) for row in cells).rstrip()
        case _:
            return _inline(f"{block.marker or ''} {block.content}", maths).strip()


def _inline(text: str, maths: Callable[[str], str]) -> str:
    parts = content.split_maths(text)
    parts[1::2] = map(maths, parts[1::2])
    return "".join(parts)
