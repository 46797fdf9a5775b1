"""What can be settled in seconds, before vLLM's start of minutes."""

import json
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from ocrserve.engine.releases import VLLM_RELEASE as VLLM_RELEASE
from ocrserve.engine.releases import installed_release
from ocrserve.engine.weights import check_weights
from ocrserve.errors import StartupError
from ocrserve.host import ascend_build, ascend_chips, detect_device
from ocrserve.settings import Device, Settings

OCR2_MODEL = "deepseek-ai/DeepSeek-OCR-2"
CPU_MODEL = "ibm-granite/granite-docling-258M"
OCR2 = "DeepseekOCR2ForCausalLM"
IDEFICS3 = "Idefics3ForConditionalGeneration"
EXTENDED = (OCR2, "DeepseekOCRForCausalLM", IDEFICS3)
PLUGIN = "ocrserve"

# What vLLM assumes for a config that names no architecture.
_ARCHITECTURE_OF_TYPE = {"deepseek_vl_v2": "DeepseekVLV2ForCausalLM"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    device: Device
    model: str
    architecture: str
    extension: bool


def default_model(device: Device) -> str:
    return CPU_MODEL if device == "cpu" else OCR2_MODEL


def as_folder(model: str) -> Path | None:
    """The folder that this value names, existing or not; None for a hub name."""
    path = Path(model).expanduser()
    looks_like_path = model.startswith(("/", ".", "~")) or model.count("/") != 1
    return path if looks_like_path or path.exists() else None


def _read_config(model: str, settings: Settings) -> dict[str, Any]:
    if folder := as_folder(model):
        check_weights(folder, need_weights=settings.engine_args.get("load_format") != "dummy")
        path = folder / "config.json"
    else:
        try:
            path = Path(hf_hub_download(model, "config.json", revision=settings.revision))
        except Exception as error:  # The hub's errors share no base class.
            raise StartupError(
                f"{model} is not a folder, and the hub did not give it ({type(error).__name__}): "
                "check the name, set HF_ENDPOINT to a mirror, or pass a weights folder as --model."
            ) from error
    try:
        return {**json.loads(path.read_bytes()), **settings.engine_args.get("hf_overrides", {})}
    except (ValueError, TypeError) as error:
        raise StartupError(f"{path} is not a JSON object: download the model again.") from error


def require_known(architecture: str | None, known: Collection[str]) -> str:
    if architecture is None or architecture not in known:
        raise StartupError(
            f"The model's architecture, {architecture or 'which it does not name'}, is not one "
            f"that ocrserve reads: choose a model of {', '.join(known)}."
        )
    return architecture


def _check_tensor_parallel(config: dict[str, Any], size: int) -> None:
    decoder = config.get("language_config") or config.get("text_config") or config
    heads = decoder.get("num_attention_heads")
    if heads and heads % size:
        sizes = ", ".join(str(count) for count in range(1, heads + 1) if heads % count == 0)
        raise StartupError(
            f"A tensor-parallel size of {size} does not divide the model's {heads} attention "
            f"heads: use one of {sizes}, or better, run one replica on each device."
        )


def choose_dtype(asked: str, supported: Sequence[str]) -> str:
    """The dtype to start with, given those of the device in its order of preference."""
    if "bfloat16" in supported or asked not in ("auto", "bfloat16"):
        return asked
    if asked == "bfloat16":
        raise StartupError(f"This device has no bfloat16: pass --dtype {supported[0]}.")
    log.warning("This device has no bfloat16, so the model runs in %s", supported[0])
    return supported[0]


def require_device() -> Device:
    """Raises StartupError if no model can run on this vLLM or this chip."""
    device = detect_device()
    installed_release(device)
    if device == "ascend" and "310P" in " ".join([ascend_build(), *ascend_chips()]).upper():
        raise StartupError(
            "vllm-ascend cannot run these models on an Ascend 310P (Atlas 300I): "
            "use an Atlas A2 or A3, with the image built for it."
        )
    return device


def plan(settings: Settings, known: Collection[str]) -> Plan:
    """Raises StartupError. Imports neither torch nor vLLM."""
    device = require_device()
    model = settings.model or default_model(device)
    config = _read_config(model, settings)
    named = config.get("architectures") or [_ARCHITECTURE_OF_TYPE.get(config.get("model_type", ""))]
    architecture = require_known(named[0], known)
    _check_tensor_parallel(
        config, settings.engine_args.get("tensor_parallel_size", settings.tensor_parallel_size)
    )
    extension = settings.extension and architecture in EXTENDED
    if device == "ascend" and architecture == OCR2 and not extension:
        raise StartupError(
            "vllm-ascend's own encoder for this model crashes, so the extension must stay on: "
            "unset OCRSERVE_EXTENSION, and pass --no-fused-ops to run it on plain operators."
        )
    if extension and not metadata.entry_points(group="vllm.general_plugins", name=PLUGIN):
        raise StartupError(
            "vLLM cannot find the model extension: install ocrserve with pip instead of putting "
            "it on PYTHONPATH."
        )
    return Plan(device, str(as_folder(model) or model), architecture, extension)
