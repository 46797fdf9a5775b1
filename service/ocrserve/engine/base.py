"""What the pipeline needs of an engine."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class Ban:
    """DeepSeek's n-gram ban: no `size` tokens may recur within the last `window`."""

    size: int
    window: int
    exempt: tuple[str, ...] = ()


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


@dataclass(frozen=True)
class Chunk:
    """The output since the previous chunk. Special tokens are kept, but for the closing one."""

    text: str
    tokens: int
    prompt_tokens: int
    logprobs: tuple[tuple[int, float], ...] = ()
    """For each token, if asked for: its length in characters, and its log-probability."""
    finish: Literal["stop", "length"] | None = None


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
