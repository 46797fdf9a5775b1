"""Blocks from the loose Markdown that models write.

A CommonMark parser would not do: it takes `<lazy>` for a tag and LaTeX for escapes.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ocrserve.dialects import tables
from ocrserve.dialects.blocks import Found, split_item
from ocrserve.dialects.inline import markdown_inline
from ocrserve.document import Block, BlockType
from ocrserve.table import unescape

# What may hold blank lines. Fences and tables run to the end if they were cut off.
_REGION = re.compile(
    r"""^[ ]{0,3}(?P<fence>`{3,20}+)(?P<language>[A-Za-z0-9+\#.-]{0,30})[ ]*+\n
        (?P<code>.*?)(?:^[ ]{0,3}(?P=fence)`*+[ ]*+$|\Z)
    | (?P<table><table(?:\s[^<>]*+)?>\s*+(?=<t[rhbd]|<cap|<col|<t?\Z|\Z).*?(?:</table>|\Z))
    | ^[ ]*+\\\[(?P<brackets>(?:[^\\]|\\[^\[\]])*+)(?:\\\](?=[ ]*+(?:$|\\\[|\())|\\?\Z)
    | ^[ ]*+\$\$(?P<dollars>[^$]++)\$\$[ ]*+$
    | (?P<pipes>^[ ]*+\|[^\n]*+\n[ ]*+\|(?=[ :]*+-)[-:| ]++$(?:\n[ ]*+\|[^\n]*+)*+)
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_REGION_OPENINGS = ("```", "<table", "\\[", "$$", "|")
_LINE = re.compile(r"^([ \t]*+)(.*)$", re.MULTILINE)
_SIGN = re.compile(r"[-+*][ \t]+(?=\S)")
_WORDED = re.compile(r"[-*][ \t]+(?:\*\*)?[^\W\d_]{2}")
_BULLETED = re.compile(r"[-*][ \t]+(?:\*\*)?(?:[0-9]{1,4} )?[^\W\d_]+(?: [^\W\d_]|\w|$)")
_HEADING = re.compile(r"(#{1,6})(?:[ \t]+|$)")


def read_markdown(
    raw: str, start: int, end: int, *, headings: bool = True, padded: bool = False
) -> Iterator[Found]:
    """The blocks of `raw[start:end]`, without boxes."""
    text = raw[start:end]
    position = 0
    has_regions = any(opening in text for opening in _REGION_OPENINGS)
    for match in _REGION.finditer(text) if has_regions else ():
        yield from _prose(text[position : match.start()], start + position, headings, padded)
        yield Found(_region(match, padded), start + match.start(), start + match.end())
        position = match.end()
    yield from _prose(text[position:], start + position, headings, padded)


def _region(match: re.Match[str], padded: bool) -> Block:
    if match["fence"]:
        code = match["code"].strip("\n").rstrip()
        if not code:
            return Block(BlockType.TEXT, match["language"])
        return Block(BlockType.CODE, code, language=match["language"].lower() or None)
    if match["table"]:
        return Block(BlockType.TABLE, tables.from_html(match["table"], padded))
    if match["pipes"]:
        header, _rule, *body = match["pipes"].split("\n")
        return Block(BlockType.TABLE, tables.from_pipes([header, *body], padded))
    return Block(BlockType.FORMULA, (match["brackets"] or match["dollars"] or "").strip())


def _prose(text: str, offset: int, headings: bool, padded: bool) -> Iterator[Found]:
    indents: list[int] = []
    for start, end, is_item in _paragraphs(text, headings):
        source = text[start:end].lstrip(" \t")
        kind, level, marker = BlockType.TEXT, None, None
        if is_item:
            item = split_item(source) or (None, source[1:])
            indent = end - start - len(source)
            while indents and indents[-1] >= indent:
                indents.pop()
            indents.append(indent)
            kind, level, (marker, source) = BlockType.LIST_ITEM, len(indents), item
        else:
            indents.clear()
            if headings and (hashes := _HEADING.match(source)):
                level, source = len(hashes[1]), source[hashes.end() :]
                kind = BlockType.TITLE if level == 1 else BlockType.HEADING
        content = unescape(markdown_inline(source, padded))
        block = Block(kind, content, level=level, marker=marker)
        yield Found(block, offset + start, offset + end)


def _paragraphs(text: str, headings: bool) -> Iterator[tuple[int, int, bool]]:
    """Where each paragraph, heading and list item starts and ends, and whether it is an item."""
    start: int | None = None
    end, in_list = 0, False
    lines = list(_LINE.finditer(text))
    bulleted = _bulleted([line for line in lines if line[2].strip()])
    for line in lines:
        words = line[2].rstrip()
        heading = headings and _HEADING.match(words) is not None
        item = (None, words) if line.start() in bulleted else split_item(words)
        # A sentence that wraps before "12. " does not start a list.
        opens_item = item is not None and (start is None or in_list or item[0] in (None, "1."))
        ends_item = in_list and _SIGN.match(words) is not None
        if start is not None and (not words or heading or opens_item or ends_item):
            yield start, end, in_list
            start = None
        if heading:
            yield *line.span(), False
        elif words:
            if start is None:
                start, in_list = line.start(), opens_item
            end = line.end()
    if start is not None:
        yield start, end, in_list


def _bulleted(lines: Sequence[re.Match[str]]) -> set[int]:
    """Where lines start whose `*` or `-` is a bullet after all, as their neighbours show."""
    starts: set[int] = set()
    for _, group in groupby(lines, lambda line: line[2][:2]):
        run = list(group)
        # A lone star marks a footnote, and a lone dash before a number is a minus.
        if sum(bool(_WORDED.match(line[2])) for line in run) > 1:
            starts.update(line.start() for line in run if _BULLETED.match(line[2]))
    return starts
