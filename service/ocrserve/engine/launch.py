"""Builds vLLM's engine from our settings. Blocks for minutes, so it runs in a thread."""

import dataclasses
import difflib
import os
from collections.abc import Collection
from typing import Any

from ocrserve.engine import child
from ocrserve.engine.preflight import PLUGIN, VLLM_RELEASE, Plan, choose_dtype, require_known
from ocrserve.engine.tuning import Tuning
from ocrserve.errors import StartupError
from ocrserve.settings import Settings

_ENVIRONMENT = {
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # A fork would inherit our threads and sockets.
    "VLLM_CONFIGURE_LOGGING": "0",  # Its lines go through our formatter.
    "VLLM_NO_USAGE_STATS": "1",
}


def _set_environment(settings: Settings, tuning: Tuning) -> None:
    """vLLM reads these as it is imported, and its processes inherit them."""
    for name, value in (_ENVIRONMENT | dict(tuning.environment)).items():
        os.environ.setdefault(name, value)
    os.environ.update(child.environment(settings))
    os.environ["OCRSERVE_EXTENSION"] = str(int(settings.extension))
    if "VLLM_PLUGINS" in os.environ:
        os.environ["VLLM_PLUGINS"] += f",{PLUGIN},{child.ENTRY_POINT}"


def _merged(defaults: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Setting one key of a nested config keeps the tuned values beside it."""
    result = dict(defaults)
    for name, value in overrides.items():
        both_nested = isinstance(value, dict) and isinstance(result.get(name), dict)
        result[name] = _merged(result[name], value) if both_nested else value
    return result


def engine_arguments(settings: Settings, plan: Plan, tuning: Tuning) -> dict[str, Any]:
    ours: dict[str, Any] = {
        "model": plan.model,
        "revision": settings.revision,
        "tensor_parallel_size": settings.tensor_parallel_size,
        "limit_mm_per_prompt": {"image": 1},
        "use_tqdm_on_load": False,
    }
    if plan.extension:
        ours["worker_extension_cls"] = "ocrserve_vllm.worker.KernelReport"
    return _merged(_merged(ours, dict(tuning.engine_args)), settings.engine_args)


def _require_argument(name: str, valid: Collection[str]) -> None:
    if name not in valid:
        close = difflib.get_close_matches(name, [*valid, *Settings.model_fields], n=1)
        hint = f"did you mean --{close[0]}?" if close else "see `ocrserve serve --help`."
        sentence = f"--{name} is neither a setting nor a vLLM engine argument: {hint}"
        raise StartupError(sentence.replace("_", "-"))


def launch(settings: Settings, plan: Plan, tuning: Tuning, known: Collection[str]) -> Any:
    """A started AsyncLLMEngine. Raises StartupError."""
    _set_environment(settings, tuning)
    try:
        from vllm import AsyncEngineArgs, AsyncLLMEngine, ModelRegistry
        from vllm.platforms import current_platform
    except (ImportError, OSError) as error:
        raise StartupError(f"vLLM does not load ({error}): run `ocrserve doctor`.") from error

    if not current_platform.device_type:
        raise StartupError(
            f"vLLM finds no {plan.device} device: check the driver and the container's devices, "
            "or install the `cpu` extra."
        )
    if plan.architecture not in ModelRegistry.get_supported_archs():
        raise StartupError(
            f"This vLLM is too old for {plan.architecture}: install vLLM {VLLM_RELEASE}."
        )
    arguments = engine_arguments(settings, plan, tuning)
    valid = [field.name for field in dataclasses.fields(AsyncEngineArgs)]
    for name in arguments:
        _require_argument(name, valid)
    dtypes = [str(dtype).removeprefix("torch.") for dtype in current_platform.supported_dtypes]
    arguments["dtype"] = choose_dtype(arguments.get("dtype", "auto"), dtypes)

    try:
        config = AsyncEngineArgs(**arguments).create_engine_config()
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise StartupError(f"vLLM refuses these settings: {reason}") from error
    require_known(config.model_config.architecture, known)
    return AsyncLLMEngine.from_vllm_config(
        config, disable_log_stats=arguments.get("disable_log_stats", False)
    )
