"""What the pipeline needs of an engine."""

from asyncio import Future
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ocrserve.witness import Line


@dataclass(frozen=True)
class Ban:
    """DeepSeek's n-gram ban: no `size` tokens may recur within the last `window`."""

    size: int
    window: int
    exempt: tuple[str, ...] = ()


@dataclass(frozen=True)
class Draft:
    """A guess at the answer, for speculative decoding. It never changes the answer."""

    script: Callable[[Sequence[Line]], str]
    """Writes the guess from the page's lines, or from none. It may be called in another thread."""
    lines: Future[Sequence[Line]] | None = None
    """Shared with others, and possibly done only while the model writes."""


@dataclass(frozen=True)
class Generation:
    prompt: str
    image: Any
    """A Pillow image, or the plugin's tiled input where `EngineInfo.takes_views`."""
    chat: bool = False
    """The prompt is a user's turn, to be wrapped with the image in the model's chat template."""
    processor_args: Mapping[str, Any] = field(default_factory=dict)
    max_tokens: int | None = None
    ignore_eos: bool = False
    temperature: float = 0.0
    repetition_penalty: float = 1.0
    ban: Ban | None = None
    logprobs: bool = False
    draft: Draft | None = None


@dataclass(frozen=True)
class Chunk:
    """The output since the previous chunk. Special tokens are kept, but for the closing one."""

    text: str
    tokens: int
    prompt_tokens: int
    logprobs: tuple[tuple[int, float], ...] = ()
    """For each token, if asked for: its length in characters, and its log-probability."""
    finish: Literal["stop", "length"] | None = None
    drafted: int = 0
    accepted: int = 0
    """Of the tokens that were drafted, those that the model chose too."""


@dataclass(frozen=True)
class Kernel:
    op: str
    backend: str
    fallback_reason: str | None = None


@dataclass(frozen=True)
class EngineInfo:
    model: str
    architecture: str
    device: str
    dtype: str
    page_window: int
    """How many pages at once keep this engine full."""
    extension: bool = False
    takes_views: bool = False
    can_ban: bool = False
    kernels: tuple[Kernel, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    tensor_parallel_size: int = 1
    max_model_len: int | None = None
    drafts: bool = False
    drafts_fallback_reason: str | None = None


class Engine(Protocol):
    async def start(self) -> EngineInfo:
        """Load the model without blocking the event loop. Raises StartupError."""

    def generate(self, generation: Generation) -> AsyncGenerator[Chunk, None]:
        """Read one image; closing the generator aborts that.

        Raises EngineFailed if the engine is dead, and PageError if it refuses this one input.
        """

    @property
    def alive(self) -> bool:
        """False once a started engine has died."""

    async def close(self) -> None:
        """Stop the engine and every process of it."""
