"""What every side shares: its orders, its pages, and the record of what it measured."""

import io
import json
import random
import string
import sys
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
_MARGIN, _FONT_SIZE, _LINE_HEIGHT, _WORD_WIDTH = 60, 10, 14, 36


def render(document: bytes, scale: float) -> list[Image.Image]:
    with pypdfium2.PdfDocument(document) as pages:
        return [page.render(scale).to_pil().convert("RGB") for page in pages]


class Job:
    def __init__(self) -> None:
        orders = json.loads(sys.argv[1])
        self.side, self.model, self.engine_args = (
            orders[name] for name in ("side", "model", "engine_args")
        )
        self.pages, self.stock_pages = orders["pages"], orders["stock_pages"]
        self.tokens, self.page_size = orders["tokens"], orders["page_size"]
        self.together, self.render_side = orders["together"], orders["render_side"]
        self.on_cpu = orders["device"] == "cpu"
        self._out = Path(orders["out"])
        self.scratch = self._out.parent
        self._found: dict[str, Any] = {}
        self._made = 0

    def wait_for_device(self) -> None:
        if not sys.stdin.readline():
            sys.exit("The benchmark has ended.")

    def wait_to_measure(self) -> None:
        self._out.with_suffix(".ready").touch()
        self.wait_for_device()

    def document(self, pages: int) -> bytes:
        """New pages, so that no cache can answer. A blue line keeps all three channels."""
        (width, height), contents = self.page_size, []
        words, lines = (width - _MARGIN * 3 // 2) // _WORD_WIDTH, (height - _MARGIN) // _LINE_HEIGHT
        for rng in self._generators(pages):
            text = [" ".join(_word(rng) for _ in range(words)) for _ in range(lines)]
            top = height - _MARGIN // 2
            heading = text_page(text[:1], _FONT_SIZE, top)
            body = text_page(text[1:], _FONT_SIZE, top - _LINE_HEIGHT)
            contents.append(f"0 0 0.8 rg {heading} 0 g {body}")
        return pdf(contents, (width, height))

    def scans(self, pages: int) -> bytes:
        """Pictures of pages, with no text layer: these get the blank and orientation checks."""
        first, *rest = render(self.document(DISTINCT_SCANS), SCAN_DPI / 72)
        distinct, repeated = io.BytesIO(), io.BytesIO()
        first.save(distinct, "PDF", save_all=True, append_images=rest, resolution=SCAN_DPI)
        with pypdfium2.PdfDocument(distinct) as source, pypdfium2.PdfDocument.new() as out:
            out.import_pages(source, [index % DISTINCT_SCANS for index in range(pages)])
            out.save(repeated)
        return repeated.getvalue()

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
        self._found[name] = value
        self._out.write_text(json.dumps(self._found))
        print(f"measured {name}: {json.dumps(value)}", flush=True)


def _word(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9)))
