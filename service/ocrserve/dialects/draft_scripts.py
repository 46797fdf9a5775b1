"""Writes a script for each dialect: the answer that its model would give for a witness's lines.

A script only ever saves time, so it holds several guesses side by side: each paragraph as text
and as a heading, each line as the start of a block, rows as tables, and the dialect's set phrases.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ocrserve.dialects import draft_layout
from ocrserve.dialects.base import Dialect
from ocrserve.document import Box
from ocrserve.similarity import UNSPACED
from ocrserve.witness import Line
from ocrserve_vllm.drafts.script import BREAK_MARK, NUMBER_MARK, START_MARK

HEADING_CHARACTERS = 70
OPENING_CHARACTERS = 24
"""So much of a line leads the proposer to the same words in their paragraph."""
_LINE_BREAK = re.compile(rf"(?<=[{UNSPACED}])\n|\n(?=[{UNSPACED}])|(?<=[a-zà-ÿ])-\n(?=[a-zà-ÿ])")
_UNKNOWN = (NUMBER_MARK,) * 4


@dataclass(frozen=True)
class Notation:
    """How a model writes. In a template, `{box}` takes a filled `box`, and `{text}` the words."""

    grid: int
    margin: tuple[int, int, int, int]
    """What the model adds to each side of the box around the words."""
    box: str
    start: str
    text: str
    heading: str
    table: str
    row: str
    cell: str
    empty_cell: str
    phrases: tuple[str, ...]
    first_cell: str | None = None
    """For the cells of a table's first row, where they differ."""


def _region(label: str, content: str) -> str:
    return f"<|ref|>{label}<|/ref|><|det|>{{box}}<|/det|>{content}"


_LATEX = (
    r"\[" "\n" r"\begin{align*}" "\n",
    "\n" r"\end{align*}" "\n" r"\]" "\n\n<|ref|>",
    r"\begin{aligned}", r"\end{aligned}", r"\begin{cases}", r"\end{cases}",
    r"\begin{pmatrix}", r"\end{pmatrix}", r"\begin{bmatrix}", r"\end{bmatrix}",
    r"\begin{array}{", r"\end{array}", r"\right)", r"\left(", r" \\" "\n" r"&= \frac{",
    r"\sum_{i=1}^{n}", r"\lim_{n \to \infty}", r"\mathbb{R}", r"\mathrm{", r"\mathbf{",
    r"\text{", r"\sqrt{", r" \cdot ", r" = \frac{1}{2}",
)  # fmt: skip


def _deepseek(end: str) -> Notation:
    return Notation(
        grid=999,
        margin=(-4, -3, 1, 1),
        box="[[{}, {}, {}, {}]]",
        start="",
        text=_region("text", "\n{text}" + end),
        heading=_region("sub_title", "\n## {text}" + end),
        table=_region("table", "\n<table>{text}</table>\n\n<|ref|>"),
        row="<tr>{}</tr>",
        cell="<td>{}</td>",
        empty_cell="<td></td>",
        phrases=(
            *_LATEX,
            '<td colspan="2">',
            '<td rowspan="2">',
            "<tr><td></td><td></td><td></td></tr><tr><td>",
            _region("title", "\n#"),
            _region("figure_title", "\n"),
            _region("image", end + "<|ref|>"),
            _region("equation", "\n\\[\n"),
            _region("sub_title", "\n##"),
            _region("table", "\n<table><tr><td>"),
            _region("text", "\n"),
        ),
    )


def _element(tag: str, content: str = "{text}") -> str:
    return f"<{tag}>{{box}}{content}</{tag}>\n"


_DOCTAGS = Notation(
    grid=500,
    margin=(0, 0, 0, 0),
    box="<loc_{}><loc_{}><loc_{}><loc_{}>",
    start="<doctag>",
    text=_element("text"),
    heading=_element("section_header_level_1"),
    table=_element("otsl"),
    row="{}<nl>",
    cell="<fcel>{}",
    empty_cell="<ecel>",
    first_cell="<ched>{}",
    phrases=(
        *(_element(tag, "") for tag in ("picture", "formula", "caption", "footnote", "code")),
        *(_element(tag, "") for tag in ("page_header", "page_footer")),
        "<unordered_list>" + _element("list_item", "") + "<list_item>{box}",
        "</unordered_list>\n<text>{box}",
    ),
)
_PLAIN = Notation(
    0, (0, 0, 0, 0), "", "", "{text}\n\n", "## {text}\n\n", "{text}", "|{}\n", " {} |", " |", ()
)
_NOTATIONS = {
    "DeepseekOCR2ForCausalLM": _deepseek("\n\n"),
    "DeepseekOCRForCausalLM": _deepseek("  \n\n"),
    "Idefics3ForConditionalGeneration": _DOCTAGS,
}


def notation_of(dialect: Dialect, plain: bool) -> Notation:
    """`plain`: the prompt asks for text without boxes."""
    return _PLAIN if plain else _NOTATIONS.get(dialect.architecture, _PLAIN)


def _within(lines: Sequence[Line], part: Box) -> list[Line]:
    """The lines that lie in this part of the page, with their boxes as fractions of it."""
    left, top, right, bottom = part
    width, height = right - left, bottom - top
    found = []
    for line in lines:
        x1, y1, x2, y2 = line.box
        if line.text and left <= (x1 + x2) / 2 <= right and top <= (y1 + y2) / 2 <= bottom:
            box = (x1 - left) / width, (y1 - top) / height, (x2 - left) / width, (y2 - top) / height
            found.append(replace(line, box=box))
    return found


def _corners(notation: Notation, lines: Sequence[Line]) -> list[int]:
    left, top, right, bottom = zip(*(line.box for line in lines), strict=True)
    sides = zip((min(left), min(top), max(right), max(bottom)), notation.margin, strict=True)
    return [min(max(round(side * notation.grid) + more, 0), notation.grid) for side, more in sides]


def _fill(notation: Notation, template: str, corners: Sequence[object], text: str = "") -> str:
    return template.replace("{box}", notation.box.format(*corners)).replace("{text}", text)


def _joined(paragraph: Sequence[Line]) -> str:
    return _LINE_BREAK.sub("", "\n".join(line.text for line in paragraph)).replace("\n", " ")


def _table(notation: Notation, rows: list[list[draft_layout.CellLines]]) -> str:
    templates = [notation.first_cell or notation.cell, *[notation.cell] * (len(rows) - 1)]
    text = "".join(
        notation.row.format(
            "".join(template.format(_joined(cell)) if cell else notation.empty_cell for cell in row)
        )
        for template, row in zip(templates, rows, strict=True)
    )
    corners = _corners(notation, [line for row in rows for cell in row for line in cell])
    return _fill(notation, notation.table, corners, text)


def _passages(notation: Notation, lines: list[Line]) -> Iterator[str]:
    """The most useful first, since a script that is too long loses its end."""
    yield from (_fill(notation, phrase, _UNKNOWN) for phrase in notation.phrases)
    for rows in draft_layout.tables(lines):
        yield _table(notation, rows)
        # A gap may be an empty cell or part of a wide one, so both are guessed.
        if (filled := draft_layout.with_empty_cells(rows)) != rows:
            yield _table(notation, filled)
    blocks = [
        (_corners(notation, paragraph), _joined(paragraph), paragraph)
        for paragraph in draft_layout.paragraphs(lines)
    ]
    body = "".join(_fill(notation, notation.text, corners, text) for corners, text, _ in blocks)
    yield START_MARK + notation.start + body
    for corners, text, _ in blocks:
        if len(text) <= HEADING_CHARACTERS:
            yield _fill(notation, notation.heading, corners, text)
    if notation.box:
        opening = notation.text[notation.text.index("{box}") : notation.text.index("{text}")]
        for line in (line for *_, paragraph in blocks for line in paragraph):
            top_left = [*_corners(notation, [line])[:2], NUMBER_MARK, NUMBER_MARK]
            words = (
                line.text[:OPENING_CHARACTERS].rpartition(" ")[0] or line.text[:OPENING_CHARACTERS]
            )
            yield _fill(notation, opening, top_left) + words


def write_script(notation: Notation, part: Box, lines: Sequence[Line]) -> str:
    """The script for the `part` of a page that the model sees. Without lines, only set phrases."""
    return BREAK_MARK.join(_passages(notation, _within(lines, part)))
