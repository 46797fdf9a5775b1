"""Builds vLLM's engine from our settings. Blocks for minutes, so it runs in a thread."""

import os
from collections.abc import Collection
from typing import Any

from ocrserve.engine import child, progress
from ocrserve.engine.arguments import merged, parse_flags, require_valid, vllm_flags
from ocrserve.engine.preflight import PLUGIN, Plan, choose_dtype, require_device, require_known
from ocrserve.engine.progress import Stage
from ocrserve.engine.tuning import Tuning, device_environment
from ocrserve.errors import StartupError
from ocrserve.settings import Settings
from ocrserve_vllm.releases import correct_tokenizer_class

_ENVIRONMENT = {
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # A fork would inherit our threads and sockets.
    "VLLM_CONFIGURE_LOGGING": "0",  # Its lines go through our formatter.
    "VLLM_NO_USAGE_STATS": "1",
    "TORCH_CPP_LOG_LEVEL": "ERROR",  # These lines cannot go through our formatter.
}
_OUR_PLUGINS = f",{PLUGIN},{child.ENTRY_POINT}"


def set_environment(settings: Settings) -> None:
    """torch and vLLM read these as they are imported, and the engine's processes inherit them."""
    for name, value in (_ENVIRONMENT | device_environment(require_device())).items():
        os.environ.setdefault(name, value)
    os.environ.update(child.environment(settings))
    os.environ["OCRSERVE_EXTENSION"] = str(int(settings.extension))
    os.environ["OCRSERVE_FUSED_OPS"] = str(int(settings.fused_ops))
    if _OUR_PLUGINS not in os.environ.get("VLLM_PLUGINS", _OUR_PLUGINS):
        os.environ["VLLM_PLUGINS"] += _OUR_PLUGINS


def import_vllm(settings: Settings) -> None:
    """With its platform and plugins. Raises StartupError."""
    set_environment(settings)
    try:
        from vllm.platforms import current_platform
        from vllm.plugins import load_general_plugins

        if not current_platform.device_type:
            raise StartupError(
                f"vLLM finds no {require_device()} device: check the driver and the container's "
                "devices, or install the `cpu` extra."
            )
        from vllm import AsyncLLMEngine  # noqa: F401 (most of the time goes here)
    except (ImportError, OSError) as error:
        raise StartupError(f"vLLM does not load ({error}): run `ocrserve doctor`.") from error
    child.bound_ascend_log_files()
    load_general_plugins()
    correct_tokenizer_class()  # Also without the extension.
    current_platform.pre_register_and_update()


def with_flags(settings: Settings) -> Settings:
    """The settings with vLLM's flags among their `engine_args`. Raises StartupError."""
    if not (words := vllm_flags(settings)):
        return settings
    progress.enter(Stage.IMPORT)
    import_vllm(settings)
    engine_args = merged(settings.engine_args, parse_flags(words))
    return settings.model_copy(update={"engine_args": engine_args, "vllm_flags": ()})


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
    return merged(merged(ours, tuning.engine_args), settings.engine_args)


def serving_dtype(asked: str) -> str:
    """For the engine's `dtype` argument. Raises StartupError."""
    from vllm.platforms import current_platform

    supported = [str(dtype).removeprefix("torch.") for dtype in current_platform.supported_dtypes]
    return choose_dtype(asked, supported)


def _import_model_class(architecture: str) -> None:
    """vLLM would start another Python, and import itself again, to look at this class.

    It does so to keep the device out of a process that forks. Ours spawns, and needs the class
    anyway for its input processing.
    """
    from vllm import ModelRegistry

    ModelRegistry.register_model(architecture, ModelRegistry.models[architecture].load_model_cls())


def configure(settings: Settings, plan: Plan, tuning: Tuning, known: Collection[str]) -> Any:
    """vLLM's configuration for these settings. Raises StartupError."""
    progress.enter(Stage.IMPORT)
    import_vllm(settings)
    from vllm import AsyncEngineArgs

    progress.enter(Stage.CONFIGURE)
    arguments = engine_arguments(settings, plan, tuning)
    require_valid(arguments)
    arguments["dtype"] = serving_dtype(arguments.get("dtype", "auto"))
    _import_model_class(plan.architecture)
    try:
        config = AsyncEngineArgs(**arguments).create_engine_config()
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise StartupError(f"vLLM refuses these settings: {reason}") from error
    require_known(config.model_config.architecture, known)
    return config


def launch(settings: Settings, plan: Plan, tuning: Tuning, known: Collection[str]) -> Any:
    """A started AsyncLLMEngine. Raises StartupError."""
    config = configure(settings, plan, tuning, known)
    from vllm import AsyncLLMEngine, envs

    progress.enter(Stage.LOAD)
    child.log_early(settings.log_format, settings.log_level)
    engine = AsyncLLMEngine.from_vllm_config(
        config, disable_log_stats=settings.engine_args.get("disable_log_stats", False)
    )
    envs.enable_envs_cache()  # Or the event loop reads the environment for each page in each step.
    return engine
