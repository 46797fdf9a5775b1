"""What every side shares: its orders, its pages, and the record of what it measured."""

import io
import json
import random
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pypdfium2
from PIL import Image

from tests.support.documents import pdf, text_page

WARM_UP_PAGES, WARM_UP_TOKENS = 12, 8
ALONE_REPEATS = 3
DISTINCT_SCANS, SCAN_DPI = 16, 200
A4_PROMPT_TOKENS = 1129
_MARGIN, _FONT_SIZE, _LINE_HEIGHT, _LETTER_WIDTH = 60, 10, 14, 4.8
_PROSE = (
    "The committee met to review the work on the northern channel, and heard that silt had "
    "gathered faster than the surveyors expected. Three quotations were obtained before the "
    "season, of which the cheapest came from a contractor who owns a barge. Members agreed to "
    "borrow over seven years, though mooring fees would rise and notice must be given in writing."
)
_NUMBER_SHARE = 0.04


def render(document: bytes, scale: float) -> list[Image.Image]:
    with pypdfium2.PdfDocument(document) as pages:
        return [page.render(scale).to_pil().convert("RGB") for page in pages]


class Job:
    def __init__(self, orders: dict[str, Any] | None = None) -> None:
        """A side in a process of its own has its orders on the command line."""
        orders = orders or json.loads(sys.argv[1])
        self.side, self.model, self.engine_args = (
            orders[name] for name in ("side", "model", "engine_args")
        )
        self.pages, self.stock_pages = orders["pages"], orders["stock_pages"]
        self.tokens, self.page_size = orders["tokens"], orders["page_size"]
        self.together, self.render_side = orders["together"], orders["render_side"]
        self.only_verify = orders.get("only_verify", False)
        self.on_cpu = orders["device"] == "cpu"
        self._out = Path(orders["out"])
        self.scratch = self._out.parent
        self.found: dict[str, Any] = {}
        self._made = 0

    def wait_for_device(self) -> None:
        if not sys.stdin.readline():
            sys.exit("The benchmark has ended.")

    def wait_to_measure(self) -> None:
        self._out.with_suffix(".ready").touch()
        self.wait_for_device()

    def document(self, pages: int) -> bytes:
        return self._typeset(self._texts(pages))

    def _texts(self, pages: int) -> list[list[str]]:
        """Full pages of lines. They are new, so that no cache can answer."""
        width, height = self.page_size
        letters = int((width - 2 * _MARGIN) / _LETTER_WIDTH)
        lines, words = (height - _MARGIN) // _LINE_HEIGHT, _PROSE.split()
        texts = (
            " ".join(_word(rng, words) for _ in range(letters * lines // 4))
            for rng in self._generators(pages)
        )
        return [textwrap.wrap(text, letters)[:lines] for text in texts]

    def _typeset(self, texts: list[list[str]]) -> bytes:
        """A blue line keeps all three channels."""
        (width, height), contents = self.page_size, []
        for text in texts:
            top = height - _MARGIN // 2
            heading = text_page(text[:1], _FONT_SIZE, top)
            body = text_page(text[1:], _FONT_SIZE, top - _LINE_HEIGHT)
            contents.append(f"0 0 0.8 rg {heading} 0 g {body}")
        return pdf(contents, (width, height))

    def scans(self, pages: int) -> tuple[bytes, list[str]]:
        """Pictures of pages with no text layer, and all the lines that are printed on them."""
        texts = self._texts(min(pages, DISTINCT_SCANS))
        first, *rest = render(self._typeset(texts), SCAN_DPI / 72)
        distinct, repeated = io.BytesIO(), io.BytesIO()
        first.save(distinct, "PDF", save_all=True, append_images=rest, resolution=SCAN_DPI)
        with pypdfium2.PdfDocument(distinct) as source, pypdfium2.PdfDocument.new() as out:
            out.import_pages(source, [index % DISTINCT_SCANS for index in range(pages)])
            out.save(repeated)
        printed = [line for index in range(pages) for line in texts[index % DISTINCT_SCANS]]
        return repeated.getvalue(), printed

    def text_prompts(self, count: int) -> list[list[int]]:
        """As long as an A4 page's prompt, for the decoder alone."""
        return [
            rng.choices(range(1000, 40_000), k=A4_PROMPT_TOKENS) for rng in self._generators(count)
        ]

    def _generators(self, count: int) -> list[random.Random]:
        self._made += count
        return [random.Random(seed) for seed in range(self._made - count, self._made)]

    def check_lengths(self, lengths: Sequence[int]) -> None:
        if set(lengths) != {self.tokens}:
            raise AssertionError(f"Pages had {set(lengths)} output tokens, not {self.tokens}.")

    @contextmanager
    def timed(self, name: str, pages: int) -> Iterator[dict[str, Any]]:
        """Time the block; what is put in the dictionary is recorded beside the time."""
        notes: dict[str, Any] = {}
        started = time.perf_counter()
        yield notes
        self.record(name, {"pages": pages, "seconds": time.perf_counter() - started} | notes)

    def record(self, name: str, value: dict[str, Any]) -> None:
        self.found[name] = value
        self._out.write_text(json.dumps(self.found))
        print(f"measured {name}: {json.dumps(value)}", flush=True)


def _word(rng: random.Random, words: list[str]) -> str:
    return f"{rng.uniform(1, 9999):,.2f}" if rng.random() < _NUMBER_SHARE else rng.choice(words)
