"""A vLLM plugin that gives DeepSeek-OCR-2 and DeepSeek-OCR a faster vision encoder.

Importing this package loads neither torch nor vLLM.
"""

import logging
import os

from ocrserve_vllm import releases

__all__ = ["is_enabled", "register", "uses_fused_ops"]

_SWITCH = "OCRSERVE_EXTENSION"
_FUSED_OPS = "OCRSERVE_FUSED_OPS"
_OFF = {"0", "false", "no", "off"}
# Named by string, so that vLLM imports a model only in the process that runs it.
_MODELS = {
    "DeepseekOCR2ForCausalLM": "ocrserve_vllm.model:Ocr2ForCausalLM",
    "DeepseekOCRForCausalLM": "ocrserve_vllm.model:OcrForCausalLM",
    "Idefics3ForConditionalGeneration": "ocrserve_vllm.idefics3:TileCachingIdefics3",
}


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in _OFF


def is_enabled() -> bool:
    """False when `OCRSERVE_EXTENSION` is 0, false, no or off."""
    return _is_on(_SWITCH)


def uses_fused_ops() -> bool:
    """False when `OCRSERVE_FUSED_OPS` is off: the encoder then runs on plain torch."""
    return _is_on(_FUSED_OPS)


def register() -> None:
    """Replace vLLM's own model classes. vLLM calls this in each process, possibly twice."""
    if not is_enabled():
        return
    if (release := releases.installed()) not in releases.SUPPORTED:
        logging.getLogger("vllm.ocrserve").warning(
            "The ocrserve extension is off: it supports vLLM %s, not %s.",
            ", ".join(releases.SUPPORTED),
            release,
        )
        return
    from vllm import ModelRegistry

    releases.correct_tokenizer_class()
    for architecture, model in _MODELS.items():
        ModelRegistry.register_model(architecture, model)
