"""A PDF's links, laid on the words that they cover.

The words are marked before the text is escaped, and the marks become markup afterwards. So the
escaping sees the whole text, and never sees a URL.
"""

import html
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import quote

from ocrserve.document import Block, Box, Cell, Link, Word
from ocrserve.render.content import MATHS
from ocrserve.table import cells_of

# Unicode keeps these two for a program's own use. The link's index follows the first.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARKS = re.compile(f"[{_OPEN}{_CLOSE}]")
_MARKED = re.compile(f"(!?){_OPEN}([0-9]+);([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_SAFE = re.compile(r"(?:https?://|mailto:)\S", re.IGNORECASE)
_BRACKET = re.compile(r"\\.|([\[\]])")
_ENTITY_START = re.compile(r"&(?=#?\w+;)")


class Anchor(NamedTuple):
    start: int
    end: int
    link: Link


def safe_links(block: Block) -> tuple[Link, ...]:
    return tuple(link for link in block.links if _SAFE.match(link.url))


def find_anchors(text: str, links: Sequence[Link], words: Sequence[Word] = ()) -> list[Anchor]:
    """Where each link's words are in the text, in order. Maths is never linked."""
    taken = [match.span() for match in MATHS.finditer(text)]
    anchors = []
    for link in links:
        if not (printed := "".join(link.text.split())):
            continue
        # Readers differ on spaces, and a link may wrap; but it stays within its paragraph.
        pattern = re.compile(r"[ \t]*+\n?+[ \t]*+".join(map(re.escape, printed)))
        places = [match.span() for match in pattern.finditer(text)]
        earlier = _occurrences_before(link, printed, words)
        for start, end in places[earlier:] or places:
            if all(end <= first or last <= start for first, last in taken):
                taken.append((start, end))
                anchors.append(Anchor(start, end, link))
                break
    return sorted(anchors, key=lambda anchor: anchor.start)


def mark(block: Block) -> tuple[str, list[str]]:
    """The block's content with its links marked, and their URLs."""
    urls: list[str] = []
    if not (links := safe_links(block)):
        return block.content, urls
    return _marked(block.content, links, block.words, urls), urls


def mark_cells(table: Block) -> tuple[Sequence[Cell], list[str]]:
    """As `mark`. A link goes to the cell that it lies on, or else to the first with its words."""
    cells = list(cells_of(table))
    urls: list[str] = []
    if not (links := safe_links(table)):
        return cells, urls
    held: list[list[Link]] = [[] for _ in cells]
    texts = ["".join(cell.text.split()) for cell in cells]
    for link in links:
        printed = "".join(link.text.split())
        fitting = [index for index, text in enumerate(texts) if printed in text]
        if fitting:
            best = min(fitting, key=lambda i: (not _touch(cells[i].box, link.box), len(held[i])))
            held[best].append(link)
    pairs = zip(cells, held, strict=True)
    return [replace(cell, text=_marked(cell.text, own, (), urls)) for cell, own in pairs], urls


def to_markdown(text: str, urls: Sequence[str]) -> str:
    def link(match: re.Match[str]) -> str:
        label = _BRACKET.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], match[3])
        url = _ENTITY_START.sub("&amp;", urls[int(match[2])])
        before = "\\!" if match[1] else ""  # Or the link would be an image.
        return f"{before}[{label}]({url})"

    return _MARKED.sub(link, text) if urls else text


def to_html(text: str, urls: Sequence[str]) -> str:
    def link(match: re.Match[str]) -> str:
        url = html.escape(urls[int(match[2])])
        return f'{match[1]}<a href="{url}" rel="noreferrer">{match[3]}</a>'

    return _MARKED.sub(link, text) if urls else text


def _marked(text: str, links: Sequence[Link], words: Sequence[Word], urls: list[str]) -> str:
    text = _MARKS.sub("", text)
    parts, position = [], 0
    for start, end, link in find_anchors(text, links, words):
        parts.append(f"{text[position:start]}{_OPEN}{len(urls)};{text[start:end]}{_CLOSE}")
        urls.append(quote(link.url, safe=":/?#@!&+,;=%", errors="replace"))
        position = end
    return "".join(parts) + text[position:]


def _occurrences_before(link: Link, printed: str, words: Sequence[Word]) -> int:
    for index, word in enumerate(words):
        if _touch(word.box, link.box) and (word.text in printed or printed in word.text):
            return "".join(earlier.text for earlier in words[:index]).count(printed)
    return 0


def _touch(box: Box | None, link: Box) -> bool:
    """Whether they overlap, on the same line: a link's area often reaches into the next."""
    if box is None:
        return False
    return box[0] < link[2] and link[0] < box[2] and box[1] <= (link[1] + link[3]) / 2 <= box[3]
