"""A vLLM plugin that gives DeepSeek-OCR-2 and DeepSeek-OCR a faster vision encoder.

Importing this package loads neither torch nor vLLM.
"""

import os

__all__ = ["is_enabled", "register"]

_SWITCH = "OCRSERVE_EXTENSION"
_OFF = {"0", "false", "no", "off"}
# Named by string, so that vLLM imports a model only in the process that runs it.
_MODELS = {
    "DeepseekOCR2ForCausalLM": "ocrserve_vllm.model:Ocr2ForCausalLM",
    "DeepseekOCRForCausalLM": "ocrserve_vllm.model:OcrForCausalLM",
    "Idefics3ForConditionalGeneration": "ocrserve_vllm.idefics3:TileCachingIdefics3",
}


def is_enabled() -> bool:
    """False when `OCRSERVE_EXTENSION` is 0, false, no or off."""
    return os.environ.get(_SWITCH, "").strip().lower() not in _OFF


def register() -> None:
    """Replace vLLM's own model classes. vLLM calls this in each process, possibly twice."""
    if not is_enabled():
        return
    from vllm import ModelRegistry

    for architecture, model in _MODELS.items():
        ModelRegistry.register_model(architecture, model)
