"""Typesets pages with Chromium, whose layout gives their right answers, and degrades them."""

import random
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from html import escape
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.trust_data.texts import RIGHT_TO_LEFT, VOCABULARIES, Writer
from ocrserve.document import Block, BlockType
from ocrserve.ingest import Source
from ocrserve.ingest.pdf import open_pdf
from ocrserve.table import read_cells, with_cells

WIDTH, HEIGHT = 794, 1123
FONTS = ("DejaVu Serif", "Liberation Serif", "DejaVu Sans", "Liberation Sans")
LANGUAGES = ("English", *VOCABULARIES, "Chinese", "English", "German")
TYPES = {"H1": BlockType.TITLE, "H2": BlockType.HEADING, "P": BlockType.TEXT}
LAYOUT = """() => [...document.querySelectorAll('h1, h2, p, table')].map(element => {
  const range = document.createRange(), lines = [];
  range.selectNodeContents(element);
  const {left, top, right, bottom} = range.getBoundingClientRect();
  const text = element.tagName === 'TABLE' ? '' : element.textContent;
  for (let at = 0, last = -99; at < text.length; at++) {
    range.setStart(element.firstChild, at), range.setEnd(element.firstChild, at + 1);
    const place = range.getBoundingClientRect();
    if (text[at] !== ' ' && place.top > last + place.height / 2) lines.push(''), last = place.top;
    lines[lines.length - 1] += text[at];
  }
  return {tag: element.tagName, box: [left, top, right, bottom], lines, html: element.outerHTML};
})"""


@dataclass(frozen=True)
class KnownPage:
    path: Path
    number: int
    language: str
    blocks: tuple[Block, ...]
    """The right answer."""
    lines: tuple[tuple[str, ...], ...]
    """For each block, its text as the printed lines part it."""
    origin: str = ""
    """The option that gave the page, unless it is a generated statement."""


@dataclass(frozen=True)
class Design:
    origin: str
    languages: tuple[str, ...]
    html: Callable[[str, random.Random], str]


def generate(
    count: int, folder: Path, seed: int, design: Design | None = None
) -> Iterator[KnownPage]:
    """Statements, unless another `design` is given."""
    if not count:
        return
    from playwright.sync_api import sync_playwright

    design = design or Design("", LANGUAGES, _html)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        for index, language in enumerate(islice(cycle(design.languages), count)):
            rng = random.Random(f"{seed} {index}")
            tab.set_content(design.html(language, rng))
            while tab.evaluate("document.body.scrollWidth") > WIDTH:
                tab.set_content(design.html(language, rng))
            while tab.evaluate("document.body.offsetHeight") > HEIGHT:
                tab.evaluate("[...document.querySelectorAll('h2, p, table')].pop().remove()")
            path, found = folder / f"{language}-{index}{design.origin}.pdf", tab.evaluate(LAYOUT)
            tab.pdf(path=path, width=f"{WIDTH}px", height=f"{HEIGHT}px", print_background=True)
            lines = tuple(tuple(element["lines"]) for element in found)
            yield KnownPage(path, 1, language, tuple(map(_block, found)), lines, design.origin)


def _html(language: str, rng: random.Random) -> str:
    write = Writer(language, rng)

    def prose(paragraphs: int) -> str:
        return f"<h2>{escape(write.phrase(2, 3))}</h2>" + "".join(
            f"<p>{escape(write.paragraph())}</p>" for _ in range(paragraphs)
        )

    body = prose(2) + _table(write, rng) + f"<div>{prose(2)}{prose(rng.randint(1, 3))}</div>"
    rule = rng.choice(["border: 1px solid", "border-bottom: 1px solid #888", ""])
    return f"""<html dir="{"rtl" if language in RIGHT_TO_LEFT else "ltr"}"><style>
        body {{ margin: 0; padding: 70px; font: {rng.randint(12, 15)}px/1.4 "{rng.choice(FONTS)}" }}
        div {{ columns: {rng.choice([1, 2])}; column-gap: 30px }}
        p {{ break-inside: avoid; text-align: {rng.choice(["start", "justify"])} }}
        table {{ width: 100%; border-collapse: collapse }}
        td {{ padding: 3px 8px; {rule} }} td:nth-child(n + 4) {{ text-align: end }}
        tr:first-child {{ font-weight: bold; background: {rng.choice(["#ddd", "none"])} }}
        </style><body><h1>{escape(write.phrase(2, 3))}</h1>{body}"""


def _table(write: Writer, rng: random.Random) -> str:
    """A statement: each amount is a debit or a credit, and some rows are the same."""
    rows = [[write.phrase(1, 1) for _ in range(6)]]
    for _ in range(rng.randint(5, 9)):
        amounts = rng.sample([write.amount(), ""], 2)
        row = [write.date(), write.code(), write.phrase(1, 4), write.count(), *amounts]
        rows.append([*rows[-1][:4], *amounts] if len(rows) > 1 and rng.random() < 0.2 else row)
    cells = ("".join(f"<td>{escape(text)}</td>" for text in row) for row in rows)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def _block(element: dict) -> Block:
    left, top, right, bottom = element["box"]
    boxes = ((left / WIDTH, top / HEIGHT, right / WIDTH, bottom / HEIGHT),)
    if element["tag"] == "TABLE":
        return with_cells(Block(BlockType.TABLE, "", boxes), read_cells(element["html"]))
    return Block(TYPES[element["tag"]], "".join(element["lines"]), boxes)


def scan(page: KnownPage, destination: Path) -> None:
    """At 150 to 300 dpi, up to 2 degrees askew, soft, grainy, unevenly lit and compressed."""
    rng = random.Random(f"{page.path.name} {page.number}")
    with closing(open_pdf(Source(page.path))) as document:
        dpi = rng.choice([150, 200, 300])
        image = document[page.number - 1].render(dpi / 72, grayscale=True).to_pil()
    image = image.rotate(rng.uniform(-2, 2), Image.Resampling.BICUBIC, fillcolor=255)
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 0.8) * dpi / 200)))
    light = np.linspace(rng.uniform(0.75, 0.95), 0.95, pixels.shape[1])
    grain = np.random.default_rng(dpi).normal(0, rng.uniform(3, 9), pixels.shape)
    grey = np.clip(20 + pixels * light * 0.92 + grain, 0, 255).astype(np.uint8)
    Image.fromarray(grey).save(destination, "JPEG", quality=rng.randint(40, 75))
