"""Prints pages of real HTML documents with Chromium, whose layout gives their right answers."""

import random
import re
import shutil
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import pypdfium2

from benchmarks.trust_data.pages import HEIGHT, TYPES, WIDTH, KnownPage
from benchmarks.trust_data.texts import OTHER_SCRIPT
from ocrserve.document import Block, BlockType, Cell
from ocrserve.judge import visible_text
from ocrserve.judge.kinds import is_foreign
from ocrserve.similarity import letters
from ocrserve.table import place, with_cells

CLOSING_SIGNS = (")", "%", ")%")
REDIRECT = re.compile(rb"http-equiv=.?refresh", re.I)
MARGIN = 60
MOST_TRIES = 20
"""For each page. A folder may have no document that fits one."""
ONE_PAGE = Path(__file__).with_suffix(".js").read_text()
PLAIN = f"""
    html {{ padding: {MARGIN}px !important }} body {{ margin: 0 !important; padding: 0 !important }}
    *::before, *::after {{ content: none !important }} ol {{ list-style-type: decimal !important }}
    * {{ text-transform: none !important; overflow: visible !important }}
    * {{ break-before: auto !important; break-after: auto !important }}
    img, svg, input, button, select, textarea, iframe, object {{ display: none !important }}
"""
"""Takes away the print that is not in the document's text, and so has no known answer."""


def printouts(source: Path, count: int, folder: Path, seed: int) -> Iterator[KnownPage]:
    """From each of the source's folders in turn. Half of the pages start at a table, if any."""
    from playwright.sync_api import sync_playwright

    shelves = filter(None, (sorted(shelf.rglob("*.html")) for shelf in sorted(source.iterdir())))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        viewport = {"width": WIDTH, "height": HEIGHT}
        tab = browser.new_page(viewport=viewport, java_script_enabled=False, offline=True)
        tab.emulate_media(media="print")
        for index, shelf in enumerate(islice(cycle(shelves), count)):
            rng = random.Random(f"{seed} {index}")
            sizes = [document.stat().st_size for document in shelf]
            for document in rng.choices(shelf, sizes, k=MOST_TRIES):
                if REDIRECT.search(document.read_bytes()):
                    continue
                tab.goto(document.resolve().as_uri())
                cut = {"start": rng.random(), "atTable": rng.random() < 0.5}
                found = tab.evaluate(ONE_PAGE, {**cut, "css": PLAIN, "margin": MARGIN})
                page = _known(folder / f"{document.stem}-{index}.pdf", found)
                # On longer paper, so that Chromium moves nothing to a second page.
                paper = {"width": f"{WIDTH}px", "height": f"{2 * HEIGHT}px", "page_ranges": "1"}
                if found and _saved(tab.pdf(print_background=True, **paper), page):
                    yield page
                    break


def _saved(pdf: bytes, page: KnownPage) -> bool:
    """The paper's upper half, unless Chromium has left out some of the answer."""
    with pypdfium2.PdfDocument(pdf) as document:
        sheet = document[0]
        printed = letters(sheet.get_textpage().get_text_range())
        if Counter(letters(visible_text(page.blocks))) - Counter(printed):
            return False
        left, _, right, top = sheet.get_mediabox()
        sheet.set_mediabox(left, top / 2, right, top)
        document.save(page.path)
    return True


def _known(path: Path, found: list[dict]) -> KnownPage:
    blocks, lines = tuple(map(_block, found)), tuple(tuple(each["lines"]) for each in found)
    language = OTHER_SCRIPT if is_foreign(visible_text(blocks)) else ""
    return KnownPage(path, 1, language, blocks, lines, "--html")


def _block(element: dict) -> Block:
    left, top, right, bottom = element["box"]
    boxes = ((left / WIDTH, top / HEIGHT, right / WIDTH, bottom / HEIGHT),)
    if element["rows"]:
        rows = [[Cell(0, 0, **cell) for cell in row] for row in element["rows"]]
        return with_cells(Block(BlockType.TABLE, "", boxes), _as_seen(place(rows)))
    text = "".join(element["lines"]).strip()
    if element["number"] is not None:
        return Block(BlockType.LIST_ITEM, text, boxes, marker=f"{element['number']}.", level=1)
    return Block(TYPES.get(element["tag"], BlockType.TEXT), text, boxes)


def _as_seen(cells: Sequence[Cell]) -> Iterator[Cell]:
    """No reader sees the rows and columns that only make room, or a closing sign's own cell."""
    joined: list[Cell] = []
    for cell in cells:
        closes = cell.text in CLOSING_SIGNS and cell.column and joined[-1].text[-1:].isdigit()
        if closes:
            joined[-1] = replace(joined[-1], text=joined[-1].text + cell.text)
        joined.append(replace(cell, text="") if closes else cell)
    rows = sorted({cell.row for cell in joined if cell.text})
    columns = sorted({cell.column for cell in joined if cell.text})
    for cell in joined:
        top, bottom = (bisect_left(rows, cell.row + step) for step in (0, cell.row_span))
        left, right = (bisect_left(columns, cell.column + step) for step in (0, cell.column_span))
        if top < bottom and left < right:
            yield Cell(top, left, bottom - top, right - left, cell.text)
