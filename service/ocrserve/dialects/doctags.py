"""Blocks from DocTags: `<text><loc_1><loc_2><loc_3><loc_4>Words</text>`.

DocTags does not escape what is printed on the page. So within an element's text, a tag counts as
structure only if it has a location or closes an open element; `<lazy>` and `<title>` stay text.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from ocrserve.dialects import tables
from ocrserve.dialects.blocks import MAX_HEADING_LEVEL, Found, scale_boxes, split_item
from ocrserve.dialects.inline import dollar_maths
from ocrserve.dialects.markdown import read_markdown
from ocrserve.document import Block, BlockType, Box

_GRID = 500
_HEADING = "section_header_level_"
_CHECKBOXES = {"checkbox_selected": "☑", "checkbox_unselected": "☐"}
_TYPES = {
    "title": BlockType.TITLE,
    **{f"{_HEADING}{level}": BlockType.HEADING for level in range(MAX_HEADING_LEVEL + 1)},
    **dict.fromkeys(("text", "paragraph", "references", "inline", *_CHECKBOXES), BlockType.TEXT),
    **dict.fromkeys(("otsl", "document_index"), BlockType.TABLE),
    **dict.fromkeys(("picture", "chart"), BlockType.FIGURE),
    "list_item": BlockType.LIST_ITEM,
    "formula": BlockType.FORMULA,
    "code": BlockType.CODE,
    "caption": BlockType.CAPTION,
    "footnote": BlockType.FOOTNOTE,
    "page_header": BlockType.HEADER,
    "page_footer": BlockType.FOOTER,
    "smiles": BlockType.OTHER,
}
_LISTS = ("ordered_list", "unordered_list")
_NOTES = ("caption", "footnote")
_GROUPS = frozenset({*_LISTS, "doctag", "form", "key_value_region", "group"})
_HOLD_BLOCKS = _GROUPS | {"otsl", "document_index", "picture", "chart", "inline"}
_KNOWN = _GROUPS | _TYPES.keys()
_TAG = re.compile(
    r"<(?P<closing>/?)(?!loc_)(?P<name>[a-z][a-z_0-9]{0,40})>(?P<box>(?:<loc_[0-9]{1,9}>)*+)"
)
_LOCATION = re.compile(r"<loc_([0-9]{1,9})>")
_NOISE = re.compile(
    r"<(?:(?:loc|link|rec)_[0-9]+|page_break|end_of_utterance|\|(?:end_of_text|\w{1,9}_role)\|)>"
)
_CUT_TAG = re.compile(r"<(?:loc_[0-9]*|/?([a-z_0-9]{0,40}))\Z")
_LANGUAGE = re.compile(r"\s*<_([^<>\s]{1,30})_>")
_OWN_MARKER = re.compile(r"[(\[]?(?:[0-9.]{1,9}|[A-Za-z]|[ivx]{1,5})[.)\]]\s|[0-9.]{1,9}\s")
_FIELD = re.compile(r"(?:key|value)_[0-9]+")


@dataclass
class _Element:
    name: str
    boxes: tuple[Box, ...]
    start: int
    end: int = 0
    level: int | None = None
    marker: str | None = None
    items: int = 0
    """For a list, how many items it has had."""
    owner: "_Element | None" = None
    """The table or figure that this is the caption of."""
    text: list[str] = field(default_factory=list)
    cells: list[tuple[str, list[str]]] = field(default_factory=list)


def read_doctags(raw: str) -> list[Found]:
    return _Reader(_without_cut_tag(raw)).read()


def _without_cut_tag(raw: str) -> str:
    match = _CUT_TAG.search(raw)
    if match is None or (match[0] == "<" and not raw.endswith("><")):
        return raw
    names = (*_KNOWN, *tables.OTSL_TOKENS, "loc_")
    return raw[: match.start()] if any(n.startswith(match[1] or "") for n in names) else raw


class _Reader:
    def __init__(self, raw: str) -> None:
        self._raw = raw
        self._stack = [_Element("doctag", (), 0)]
        self._open: Counter[str] = Counter()
        self._lists: list[_Element] = []
        self._output: list[_Element | Found] = []

    def read(self) -> list[Found]:
        position = 0
        for tag in _TAG.finditer(self._raw):
            if self._is_structure(tag, position):
                self._add_text(position, tag.start())
                self._apply(tag)
                position = tag.end()
        self._add_text(position, len(self._raw))
        while len(self._stack) > 1:
            self._pop(len(self._raw))
        found: list[Found] = []
        for entry in self._output:
            if isinstance(entry, Found):
                found.append(entry)
                continue
            blocks = [Found(block, entry.start, entry.end) for block in _blocks(entry)]
            # A table's caption always follows it in DocTags, even if it is printed above.
            index = len(found) - 1 if found and _is_above_owner(entry, found[-1]) else len(found)
            found[index:index] = blocks
        return found

    def _is_structure(self, tag: re.Match[str], position: int) -> bool:
        name, top = tag["name"], self._stack[-1]
        between_blocks = top.name in _HOLD_BLOCKS
        if tag["closing"]:
            return self._open[name] > 0 or (
                name in _KNOWN and (between_blocks or self._ends_line(tag))
            )
        if name in tables.OTSL_TOKENS:
            return between_blocks and top.name != "inline"
        if tag["box"] or name in (*_LISTS, "inline"):
            return True
        if top.name in ("picture", "chart") and tag.start() == position and not top.cells:
            return True  # The picture's class, from an open set.
        return name in _KNOWN and between_blocks and (not top.cells or name in _NOTES)

    def _ends_line(self, tag: re.Match[str]) -> bool:
        """Whether an end tag that matches nothing is the model's slip for the open element's."""
        following = self._raw[tag.end() : tag.end() + 1]
        return self._stack[-1].name != "code" and following in ("", "\n")

    def _apply(self, tag: re.Match[str]) -> None:
        name = tag["name"]
        if tag["closing"]:
            if self._open[name]:
                while self._pop(tag.end()).name != name:
                    pass
            elif self._stack[-1].name not in _HOLD_BLOCKS:
                self._pop(tag.end())
        elif name in tables.OTSL_TOKENS:
            if self._stack[-1].name in _GROUPS:
                self._push("otsl", (), tag.start())
            self._stack[-1].cells.append((name, []))
        elif name in _KNOWN or tag["box"]:
            numbers = [int(number) for number in _LOCATION.findall(tag["box"])]
            self._push(name, scale_boxes(numbers[:4], _GRID), tag.start())

    def _push(self, name: str, boxes: tuple[Box, ...], start: int) -> None:
        while not _may_hold(self._stack[-1], name, boxes) or (
            name == "inline" and self._open[name]
        ):
            self._pop(start)
        parent = self._stack[-1]
        element = _Element(name, boxes, start)
        if name in _LISTS:
            self._lists.append(element)
        elif name == "list_item":
            element.level = max(len(self._lists), 1)
            if self._lists and self._lists[-1].name == "ordered_list":
                self._lists[-1].items += 1
                element.marker = f"{self._lists[-1].items}."
        elif name == "caption":
            element.owner = parent
        if name not in _GROUPS and not _is_run(element, parent):
            self._output.append(element)
        self._stack.append(element)
        self._open[name] += 1

    def _pop(self, end: int) -> _Element:
        element = self._stack.pop()
        element.end = end
        self._open[element.name] -= 1
        parent = self._stack[-1]
        if element.name in _LISTS:
            self._lists.pop()
        elif _is_run(element, parent):
            text = _LANGUAGE.sub("", "".join(element.text)).strip()
            run = rf"\({text}\)" if element.name == "formula" and text else text
            # DocTags trims each run, so the spaces between them have to be supplied.
            parent.text.append(run if run.startswith(tuple(".,;:!?)")) else f" {run}")
            parent.boxes = parent.boxes or element.boxes
        return element

    def _add_text(self, start: int, end: int) -> None:
        top = self._stack[-1]
        text = self._raw[start:end]
        if top.name not in _GROUPS:
            (top.cells[-1][1] if top.cells else top.text).append(_NOISE.sub("", text))
        elif text.strip():
            # Outside any element: a slip, or the answer to a user's own prompt.
            text = _NOISE.sub(lambda noise: " " * len(noise[0]), text)
            for block, first, last in read_markdown(text, 0, len(text)):
                self._output.append(Found(block, start + first, start + last))


def _may_hold(parent: _Element, name: str, boxes: tuple[Box, ...]) -> bool:
    """Whether an element can open inside `parent`; if not, the parent's end tag is missing."""
    if parent.name in _GROUPS:
        return True
    if parent.name == "inline":
        return name in ("text", "formula", "code")
    if parent.name in ("picture", "chart", "document_index"):
        return name in (*_NOTES, "otsl", "smiles")
    if parent.name in ("otsl", "code"):
        return name in _NOTES
    return name == "inline" and (not boxes or not "".join(parent.text).strip())


def _is_run(element: _Element, parent: _Element) -> bool:
    """Whether the element is part of its parent's text, rather than a block."""
    return parent.name == "inline" or (element.name == "inline" and parent.name not in _GROUPS)


def _is_above_owner(caption: _Element, previous: Found) -> bool:
    owner = caption.owner
    if owner is None or owner.start != previous.start or not (owner.boxes and caption.boxes):
        return False
    return caption.boxes[0][1] < owner.boxes[0][1]


def _blocks(element: _Element) -> list[Block]:
    name, boxes, text = element.name, element.boxes, "".join(element.text)
    kind = _TYPES.get(name, BlockType.TEXT if _FIELD.fullmatch(name) else BlockType.OTHER)
    blocks = []
    if kind in (BlockType.FIGURE, BlockType.TABLE):
        if kind is BlockType.FIGURE:
            blocks.append(Block(kind, "", boxes))
        kind = BlockType.TEXT
    if text.strip() or name in _CHECKBOXES:
        blocks.append(_text_block(element, kind, text))
    if element.cells:
        table = tables.from_otsl((token, "".join(parts)) for token, parts in element.cells)
        blocks.append(Block(BlockType.TABLE, table, boxes))
    elif name == "otsl":
        blocks.append(Block(BlockType.TABLE, "", boxes))
    return blocks


def _text_block(element: _Element, kind: BlockType, text: str) -> Block:
    if kind is BlockType.CODE:
        language = None
        if match := _LANGUAGE.match(text):
            language = None if match[1] == "unknown" else match[1].lower()
            text = text[match.end() :]
        return Block(kind, text.lstrip("\n").rstrip(), element.boxes, language=language)
    text = text.strip()
    if kind is BlockType.FORMULA:
        return Block(kind, text, element.boxes)
    level, marker = element.level, element.marker
    if kind is BlockType.TITLE:
        level = 1
    elif kind is BlockType.HEADING:
        level = min(max(int(element.name.removeprefix(_HEADING)), 1) + 1, MAX_HEADING_LEVEL)
    elif kind is BlockType.LIST_ITEM:
        if item := split_item(text):
            marker, text = item
        elif _OWN_MARKER.match(text):
            marker = None
    elif element.name in _CHECKBOXES:
        text = f"{_CHECKBOXES[element.name]} {text}".strip()
    return Block(kind, dollar_maths(text), element.boxes, level, marker)
