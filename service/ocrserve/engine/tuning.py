"""Engine defaults for each device. The user's own arguments and variables win over them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ocrserve.engine.releases import Release, installed_release
from ocrserve.host import CGROUP, HEAP_REUSE, NVIDIA_CSV, available_cpus, tool_output
from ocrserve.settings import Device

GIB = 2**30
CPUINFO = Path("/proc/cpuinfo")

EXTENDED_ARCHITECTURES = frozenset({"DeepseekOCR2ForCausalLM", "DeepseekOCRForCausalLM"})
SMALL_ARCHITECTURES = frozenset({"Idefics3ForConditionalGeneration"})
BURST_ARGS = {
    "scheduler_cls": "ocrserve_vllm.decode.burst_scheduler.BurstScheduler",
    "worker_cls": "ocrserve_vllm.decode.burst_worker.BurstWorker",
}

# What one A4 page in flight holds: keys and values for about 2,100 tokens on the device, and its
# pixels in the service and in the engine on the host.
PAGE_DEVICE_BYTES = 118 * 2**20
PAGE_HOST_BYTES = 40 * 2**20
# Weights, activations and graphs.
MODEL_DEVICE_BYTES = 12 * GIB
VLLM_CARD_SHARE = 0.92
# Outside vLLM's budget, on an H100, the line reader took 1.5 GiB and the engine grew by as much.
SPARE_DEVICE_BYTES = 3 * GIB
# Past this many pages, reading the weights is under a tenth of a decode step.
MAX_WINDOW = 512
MIN_WINDOW = 16
SMALLEST_LIKELY_CARD_BYTES = 24 * GIB
HOPPER_CAPABILITY = "9.0"
ASCEND_WINDOW = 256
# The fewest tokens in a message to the event loop. More make a loop be noticed later.
STREAM_INTERVAL, GPU_STREAM_INTERVAL = 16, 256

# Up to this many cores, one set aside for vLLM's scheduler is too dear.
FEW_CPUS = 8
CPU_WINDOWS = (4, 32)
# An idle OpenMP thread spins across the gap between two ops, then sleeps. The default is thirty
# times longer, and starves the very thread it waits for when a rasteriser wants a core.
SPINS = 10_000
# Host memory from which a 3 B model fits in fp32.
FP32_HOST_BYTES = 22 * GIB
BF16_CPU_FLAGS = frozenset({"avx512_bf16", "amx_bf16", "bf16"})


@dataclass(frozen=True)
class Tuning:
    engine_args: dict[str, Any]
    environment: dict[str, str]
    """To be set before vLLM is imported."""
    page_window: int
    can_ban: bool
    """With these arguments alone, the engine honours `extra_args["ocrserve_ban"]`."""


def tune(
    device: Device, architecture: str, extension: bool, max_num_seqs: int | None = None
) -> Tuning:
    """`max_num_seqs` is the user's own, if any. Raises StartupError for an unsupported vLLM."""
    release = installed_release(device)
    if device == "cpu":
        return _tune_cpu(release, architecture)
    if device == "ascend":
        return _tune_ascend(release)
    return _tune_cuda(release, extension and architecture in EXTENDED_ARCHITECTURES, max_num_seqs)


def device_environment(device: Device) -> dict[str, str]:
    """Whatever the model, so that vLLM can be imported before the model is known."""
    environment = {"TOKENIZERS_PARALLELISM": "false"}
    if device == "ascend":
        environment |= {
            "TASK_QUEUE_ENABLE": "1",
            "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True",
            **installed_release(device).ascend_environment,
        }
    if device == "cpu":
        environment |= {"GOMP_SPINCOUNT": str(SPINS), **HEAP_REUSE}
        # vLLM pins a thread to every core that it can see but one, whatever the container's quota,
        # and its scheduler spins on that one. With the worker inside the scheduler's process there
        # is no spinning and no pinning, and one process fewer to start.
        if (cpus := available_cpus()) <= FEW_CPUS or cpus < _visible_cpus():
            environment |= {"VLLM_ENABLE_V1_MULTIPROCESSING": "0", "OMP_NUM_THREADS": str(cpus)}
    return environment


def _common_args(window: int) -> dict[str, Any]:
    return {
        # No two pages are alike, so both caches would only hash and copy pixels.
        "enable_prefix_caching": False,
        "mm_processor_cache_gb": 0,
        "limit_mm_per_prompt": {"image": 1},
        "max_num_seqs": window,
        "stream_interval": STREAM_INTERVAL,
    }


def _tune_cuda(release: Release, extended: bool, max_num_seqs: int | None) -> Tuning:
    card, least = card_memory(), MODEL_DEVICE_BYTES + MIN_WINDOW * PAGE_DEVICE_BYTES
    share = min(VLLM_CARD_SHARE, max(card - SPARE_DEVICE_BYTES, least) / card)
    room = int(card * share - MODEL_DEVICE_BYTES) // PAGE_DEVICE_BYTES
    window = max_num_seqs or _fit_host(room)
    args = _common_args(window) | {
        "max_num_batched_tokens": 10240,
        "gpu_memory_utilization": round(share, 2),
        # FlashAttention reads the cache 13% faster than in pages of 16.
        "block_size": 64,
        "stream_interval": GPU_STREAM_INTERVAL,
        **release.cuda_args,
    }
    environment = device_environment("cuda")
    if not release.has_fused_decode:
        args["logits_processors"] = [release.ban_processor]
        return Tuning(args, environment, window, can_ban=True)
    if extended:
        args |= BURST_ARGS
        # The plugin brings its own fused kernels, so torch.compile would only slow the start.
        args |= uncompiled_graphs(window)
    # In this release a logits processor would force the older, slower runner on every page, so
    # the ban comes only through the plugin's sampler.
    return Tuning(args, environment, window, can_ban=extended)


def _tune_ascend(release: Release) -> Tuning:
    window = _fit_host(ASCEND_WINDOW)
    args = _common_args(window) | {
        "max_num_batched_tokens": 8192,
        "gpu_memory_utilization": 0.8,
        "logits_processors": [release.ban_processor],
        "additional_config": {
            "weight_nz_mode": 0,
            "enable_cpu_binding": True,
            "multistream_overlap_shared_expert": True,
            "ascend_compilation_config": {"fuse_qknorm_rope": False},
        },
    }
    return Tuning(args, device_environment("ascend"), window, can_ban=True)


def _tune_cpu(release: Release, architecture: str) -> Tuning:
    cpus, small = available_cpus(), architecture in SMALL_ARCHITECTURES
    fewest, most = CPU_WINDOWS
    window = max(fewest, min(2 * cpus, most))
    args = _common_args(window) | {
        "max_num_batched_tokens": 2048,
        "kv_cache_memory_bytes": window * GIB // (4 if small else 2),
        "enforce_eager": True,
        "skip_mm_profiling": True,
        "logits_processors": [release.ban_processor],
    }
    # Emulated bf16 matrix products run at about a sixth of fp32's rate.
    if not has_native_bf16() and (small or host_memory() >= FP32_HOST_BYTES):
        args["dtype"] = "float32"
    return Tuning(args, device_environment("cpu"), window, can_ban=True)


def _fit_host(window: int) -> int:
    """At most `window`, and no more pages than half the host's memory holds."""
    pages = min(window, MAX_WINDOW, host_memory() // 2 // PAGE_HOST_BYTES)
    return max(MIN_WINDOW, pages - pages % MIN_WINDOW)


def uncompiled_graphs(window: int) -> dict[str, Any]:
    """Engine arguments for whole graphs of decode steps, without torch.compile."""
    return {
        "compilation_config": {
            "mode": 0,
            "cudagraph_mode": "FULL_DECODE_ONLY",
            "cudagraph_capture_sizes": _graph_sizes(window),
        }
    }


def _graph_sizes(window: int) -> list[int]:
    """Few sizes: padding a decode step is nearly free, as padded rows read no keys or values."""
    sizes = [1, 2, 4, 8, 16, 32, *range(64, window, 64)]
    return [*(size for size in sizes if size < window), window]


def _visible_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else available_cpus()


def has_native_bf16(cpuinfo: Path = CPUINFO) -> bool:
    try:
        return not BF16_CPU_FLAGS.isdisjoint(cpuinfo.read_text().split())
    except OSError:
        return False


def host_memory(cgroup: Path = CGROUP) -> int:
    """Bytes of memory, within the container's limit under cgroup v2 or v1."""
    total: int = psutil.virtual_memory().total
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        try:
            return min(total, int((cgroup / name).read_text()))
        except (OSError, ValueError):  # Absent, or "max".
            continue
    return total


def card_memory() -> int:
    """Bytes on the smallest visible NVIDIA card."""
    sizes = [int(size) * 2**20 for size in _of_each_card("memory.total") if size.isdigit()]
    return min(sizes, default=SMALLEST_LIKELY_CARD_BYTES)


def is_hopper() -> bool:
    return set(_of_each_card("compute_cap")) == {HOPPER_CAPABILITY}


def _of_each_card(field: str) -> list[str]:
    """For the visible NVIDIA cards, without starting CUDA in this process."""
    listing = tool_output("nvidia-smi", f"--query-gpu={field},uuid", NVIDIA_CSV)
    cards = [line.partition(", ") for line in listing.splitlines()]
    return [value for index, (value, _, uuid) in enumerate(cards) if _is_visible(index, uuid)]


def _is_visible(index: int, uuid: str) -> bool:
    """CUDA_VISIBLE_DEVICES names a card by its index, or by the start of its UUID."""
    names = [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", str(index)).split(",")]
    return any(name == str(index) or (name and uuid.startswith(name)) for name in names)
