"""Per model family: the prompt, and the parser from raw output to blocks."""

from collections.abc import Mapping
from types import MappingProxyType

from ocrserve.dialects.base import Dialect, Parsed
from ocrserve.dialects.deepseek import DeepSeekOcr, DeepSeekOcr2, DeepSeekVl2
from ocrserve.dialects.granite import GraniteDocling

DIALECTS: Mapping[str, Dialect] = MappingProxyType(
    {
        dialect.architecture: dialect
        for dialect in (DeepSeekOcr2(), DeepSeekOcr(), GraniteDocling(), DeepSeekVl2())
    }
)
"""By the architecture name that vLLM resolves from a model's config."""

__all__ = ["DIALECTS", "Dialect", "Parsed"]
