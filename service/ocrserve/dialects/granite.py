"""granite-docling: one prompt, answered in DocTags."""

import math
import re
from collections.abc import Mapping
from typing import Any

from ocrserve.dialects.base import Dialect, Parsed
from ocrserve.dialects.blocks import collect
from ocrserve.dialects.doctags import read_doctags
from ocrserve.options import Mode
from ocrserve_vllm.idefics3_tiles import TILE_SIDE, Tiler

_MIN_SIDE = 2 * TILE_SIDE
_NOT_FOR_PROMPTS = re.compile(
    r"<(?:image|fake_token_around_image|global-img|row_\d+_col_\d+|end_of_utterance|\|\w+\|)>"
)


class GraniteDocling(Dialect):
    name = "granite-docling"
    architecture = "Idefics3ForConditionalGeneration"
    render_side = 4 * TILE_SIDE
    chat = True
    outreads_line_reader = False
    ban_exempt = ("<fcel>", "<ecel>", "<lcel>", "<ucel>", "<xcel>", "<nl>")

    def prompt(self, mode: Mode, instruction: str | None = None) -> str:
        words = _NOT_FOR_PROMPTS.sub(" ", instruction or "").strip()
        return words or "Convert this page to docling."

    def processor_args(self, render_side: int) -> Mapping[str, Any]:
        return {"size": {"longest_edge": self._longest_edge(render_side)}}

    def tiler(self, render_side: int) -> Tiler:
        return Tiler(self._longest_edge(render_side))

    def parse(self, raw: str, mode: Mode) -> Parsed:
        return collect(read_doctags(raw), mode)

    def _longest_edge(self, render_side: int) -> int:
        # Small images are enlarged too, as in training: at their own size they are read worse.
        side = min(max(render_side, _MIN_SIDE), self.render_side)
        # At any other edge, transformers can cut more tiles than it gives the prompt places for.
        return math.ceil(side / TILE_SIDE) * TILE_SIDE
