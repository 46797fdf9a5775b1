"""What differs between model families: how to ask, and how to read the answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from ocrserve.document import Block, Box
from ocrserve.options import Mode
from ocrserve_vllm.preprocess import engine_input


@dataclass(frozen=True)
class Parsed:
    blocks: tuple[Block, ...]
    spans: tuple[tuple[int, int], ...]
    """For each block, where it starts and ends in the raw output."""
    empty_tables: tuple[Box, ...] = ()
    """Where the model announced a table, and then wrote no cell."""


class Dialect(ABC):
    name: ClassVar[str]
    architecture: ClassVar[str]
    render_side: ClassVar[int]
    """The longest side, in pixels, beyond which the model sees no more of an A4 page."""
    chat: ClassVar[bool] = False
    """The engine wraps the prompt and the image in the model's own chat template."""
    ban_size: ClassVar[int] = 30
    ban_window: ClassVar[int] = 90
    ban_exempt: ClassVar[tuple[str, ...]] = ()
    has_plain_prompt: ClassVar[bool] = False
    """Plain mode asks the model differently, so it is worth trying on a page that went wrong."""
    outreads_line_reader: ClassVar[bool] = True
    """Where the model and the line reader differ on a word, the model's stays."""

    @abstractmethod
    def prompt(self, mode: Mode, instruction: str | None = None) -> str:
        """The prompt, such that the model gets exactly one image placeholder."""

    def processor_args(self, render_side: int) -> Mapping[str, Any]:
        """Arguments for the model's image processor, when pages are rendered at this size."""
        return {}

    def tiler(self, render_side: int) -> Callable[[Any], object]:
        """Does that processor's work beforehand, for an engine that `takes_views`."""
        return engine_input

    @abstractmethod
    def parse(self, raw: str, mode: Mode) -> Parsed:
        """Blocks from any string, in linear time. Never raises, and never drops text."""
