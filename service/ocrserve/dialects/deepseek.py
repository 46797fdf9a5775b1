"""DeepSeek's models: Markdown, in regions that a label and boxes introduce."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from ocrserve.dialects.base import Dialect, Parsed
from ocrserve.dialects.blocks import Found, collect, scale_boxes
from ocrserve.dialects.inline import pads_maths
from ocrserve.dialects.markdown import read_markdown
from ocrserve.document import Block, BlockType, Box
from ocrserve.options import Mode

_GRID = 999
_MAX_BOXES = 64
_LAYOUT_PROMPT = "<|grounding|>Convert the document to markdown."
_PLAIN_PROMPT = "Free OCR."
_LABELS = {
    "text": BlockType.TEXT,
    "list": BlockType.TEXT,
    "reference": BlockType.TEXT,
    "title": BlockType.TITLE,
    "sub_title": BlockType.HEADING,
    "image": BlockType.FIGURE,
    "figure": BlockType.FIGURE,
    "chart": BlockType.FIGURE,
    "figure_title": BlockType.CAPTION,
    "image_caption": BlockType.CAPTION,
    "table_caption": BlockType.CAPTION,
    "caption": BlockType.CAPTION,
    "equation": BlockType.FORMULA,
    "formula": BlockType.FORMULA,
    "table": BlockType.TABLE,
    "code": BlockType.CODE,
    "footnote": BlockType.FOOTNOTE,
    "image_footnote": BlockType.FOOTNOTE,
    "table_footnote": BlockType.FOOTNOTE,
    "page_footnote": BlockType.FOOTNOTE,
    "header": BlockType.HEADER,
    "page_header": BlockType.HEADER,
    "footer": BlockType.FOOTER,
    "page_footer": BlockType.FOOTER,
    "page_number": BlockType.FOOTER,
}
_HEADING_LEVELS = {BlockType.TITLE: 1, BlockType.HEADING: 2}
_JOINED = (BlockType.TEXT, BlockType.CAPTION, BlockType.FOOTNOTE, BlockType.OTHER)
_SPECIAL = r"<｜[\w▁]{1,40}｜>|<\|(?:User|Assistant)\|>"
_NOT_FOR_PROMPTS = re.compile(f"<image>|{_SPECIAL}")
_STRAY = re.compile(rf"{_SPECIAL}|<\|(?:/ref|/det|grounding)\|>|<(?:\|/?[a-z]{{0,9}}\|?)?\Z")
_BOXES = r"<\|det\|>(?P<{}>[-0-9.,\[\] ]*+)(?:<\|/det\|>)?"
_DAMAGED_BOXES = r"(?:<\|det\|>)?(?P<damaged>\[[^<\n]*+)(?<=\])<\|/det\|>"
"""The model sometimes leaves out the opening tag, or writes a word among the numbers."""
_NO_BOXES = r"<\|det\|>\[[^][\s<,]++\](?= *\n)"
"""Or it goes on as if the bracket were LaTeX's, as in `[1.5cm]`, and never closes the tag."""
_OPENING = re.compile(
    r"<\|ref\|>(?P<label>(?:[^<\n]|<(?!\||\Z))*+)(?:<\|/ref\|>)?"
    rf"(?:\s*+(?:{_DAMAGED_BOXES}|{_NO_BOXES}|{_BOXES.format('boxes')}))?"
    rf"|{_BOXES.format('bare')}"
)
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_IDENTIFIER = re.compile(r"[a-z_]*")
_MATHS = re.compile(r"[\\^_=]")
_CENTRED = re.compile(r"<center>((?:[^<]|<(?!/?center>))*+)(?:</center>|\Z)")


class _Region(NamedTuple):
    label: str | None
    boxes: tuple[Box, ...]
    start: int
    body: int
    end: int


class DeepSeekOcr(Dialect):
    name = "deepseek-ocr"
    architecture = "DeepseekOCRForCausalLM"
    render_side = 3 * 640
    ban_exempt = ("<td>", "</td>")
    has_plain_prompt = True

    def prompt(self, mode: Mode, instruction: str | None = None) -> str:
        default = _PLAIN_PROMPT if mode is Mode.PLAIN else _LAYOUT_PROMPT
        return f"<image>\n{_own_words(instruction) or default}"

    def parse(self, raw: str, mode: Mode) -> Parsed:
        return collect(_read(raw), mode)


class DeepSeekOcr2(DeepSeekOcr):
    name = "deepseek-ocr-2"
    architecture = "DeepseekOCR2ForCausalLM"
    render_side = 3 * 768
    ban_size = 20


class DeepSeekVl2(Dialect):
    name = "deepseek-vl2"
    architecture = "DeepseekVLV2ForCausalLM"
    render_side = 4 * 384

    def prompt(self, mode: Mode, instruction: str | None = None) -> str:
        words = _own_words(instruction) or "Transcribe all the text in this image exactly."
        return f"<|User|>: <image>\n{words}\n\n<|Assistant|>:"

    def parse(self, raw: str, mode: Mode) -> Parsed:
        return collect(_read(raw), mode)


def _own_words(instruction: str | None) -> str:
    # A space, so that the two halves around a removed token cannot form a new one.
    return _NOT_FOR_PROMPTS.sub(" ", instruction or "").strip()


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _read(raw: str) -> Iterator[Found]:
    padded = pads_maths(raw)
    regions = list(_regions(raw))
    # Spaces take the place of what is not text, so that offsets into the raw output hold.
    raw = _STRAY.sub(_blank, raw)
    awaited_table: tuple[Box, ...] = ()
    for region in regions:
        found = list(_blocks(raw, region, padded))
        if region.label == "table" and not found:
            # DeepSeek-OCR announces a table, then its caption, and only then gives the HTML.
            awaited_table = region.boxes
        for item in found:
            if item.block.type is BlockType.TABLE:
                if awaited_table and region.label != "table":
                    item = item._replace(block=replace(item.block, boxes=awaited_table))
                awaited_table = ()
            yield item
    if awaited_table:
        yield Found(Block(BlockType.TABLE, "", awaited_table), len(raw), len(raw))


def _regions(raw: str) -> Iterator[_Region]:
    region = _Region(None, (), 0, 0, len(raw))
    for match in _OPENING.finditer(raw):
        yield region._replace(end=match.start())
        corners = (match["damaged"] or match["boxes"] or match["bare"] or "").rpartition("]")[0]
        numbers = [float(number) for number in _NUMBER.findall(corners)]
        boxes = tuple(dict.fromkeys(scale_boxes(numbers, _GRID)))[:_MAX_BOXES]
        label = (match["label"] or "text").strip()
        if not boxes and any(known.startswith(label) for known in _LABELS):
            label = label if label in _LABELS else "text"  # Cut off within the label.
        region = _Region(label, boxes, match.start(), match.end(), len(raw))
    yield region


def _blocks(raw: str, region: _Region, padded: bool) -> Iterator[Found]:
    body = raw[region.body : region.end]
    label = region.label
    kind = _LABELS.get(label or "text", BlockType.OTHER)
    if kind is BlockType.CAPTION:
        body = _CENTRED.sub(lambda m: (" " * len("<center>") + m[1]).ljust(len(m[0])), body)
    if kind is BlockType.FIGURE:
        yield Found(Block(kind, "", region.boxes), region.start, region.body)
        kind = BlockType.TEXT
    if label and kind is BlockType.OTHER and not (body.strip() and _IDENTIFIER.fullmatch(label)):
        # Asked to locate something or to read line by line, the model writes text as the label.
        yield Found(Block(BlockType.TEXT, label, region.boxes), region.start, region.body)
    if kind in (BlockType.CODE, BlockType.FORMULA) and _is_bare(body, kind):
        content = body.strip() if kind is BlockType.FORMULA else body.lstrip("\n").rstrip()
        yield Found(Block(kind, content, region.boxes), region.body, region.end)
        return
    # The model often labels a heading as text. One `#` there is a comment in code, or means "No."
    headings = label is None or kind in _HEADING_LEVELS or body.lstrip().startswith("##")
    found = read_markdown(body, 0, len(body), headings=headings, padded=padded)
    labelled = [
        Found(_label(block, kind, region.boxes), region.body + start, region.body + end)
        for block, start, end in found
        if block.content
    ]
    yield from _join_paragraphs(labelled) if region.boxes else labelled


def _is_bare(body: str, kind: BlockType) -> bool:
    """It lacks its delimiters. What has no maths either is prose that was labelled a formula."""
    if kind is BlockType.CODE:
        return "```" not in body
    return bool(_MATHS.search(body)) and not any(mark in body for mark in ("\\[", "\\(", "$$"))


def _label(block: Block, kind: BlockType, boxes: tuple[Box, ...]) -> Block:
    """The block, with the type that its region's label gives to prose."""
    prose = block.type is BlockType.TEXT
    numbered = block.type is BlockType.LIST_ITEM and block.marker is not None
    if kind in (BlockType.TEXT, BlockType.TABLE, BlockType.FORMULA, BlockType.CODE):
        return replace(block, boxes=boxes)
    if prose or numbered:
        content = f"{block.marker} {block.content}" if numbered else block.content
        return Block(kind, content, boxes, _HEADING_LEVELS.get(kind))
    return replace(block, boxes=boxes)


def _join_paragraphs(found: list[Found]) -> Iterator[Found]:
    """Paragraphs that share a region are one block, since nothing tells their boxes apart."""
    for kind, group in groupby(found, lambda item: item.block.type):
        items = list(group)
        if kind in _JOINED and len(items) > 1:
            content = "\n\n".join(item.block.content for item in items)
            yield Found(replace(items[0].block, content=content), items[0].start, items[-1].end)
        else:
            yield from items
