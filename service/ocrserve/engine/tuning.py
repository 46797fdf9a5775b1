"""Engine defaults for each device. The user's own arguments and variables win over them."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ocrserve.host import CGROUP, available_cpus
from ocrserve.settings import Device

GIB = 2**30
CPUINFO = Path("/proc/cpuinfo")

EXTENDED_ARCHITECTURES = frozenset({"DeepseekOCR2ForCausalLM", "DeepseekOCRForCausalLM"})
SMALL_ARCHITECTURES = frozenset({"Idefics3ForConditionalGeneration"})
BAN_PROCESSOR = "ocrserve_vllm.decode.ban_processor:BanProcessor"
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
# Past this many pages, reading the weights is under a tenth of a decode step.
MAX_WINDOW = 512
MIN_WINDOW = 16
SMALLEST_LIKELY_CARD_BYTES = 24 * GIB
ASCEND_WINDOW = 256
# Tokens per message to the event loop, and so how late a loop can be noticed.
STREAM_INTERVAL = 16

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
    """The engine honours `extra_args["ocrserve_ban"]`."""


def tune(device: Device, architecture: str, extension: bool) -> Tuning:
    if device == "cpu":
        return _tune_cpu(architecture)
    if device == "ascend":
        return _tune_ascend()
    return _tune_cuda(extension and architecture in EXTENDED_ARCHITECTURES)


def _common_args(window: int) -> dict[str, Any]:
    return {
        # No two pages are alike, so both caches would only hash and copy pixels.
        "enable_prefix_caching": False,
        "mm_processor_cache_gb": 0,
        "limit_mm_per_prompt": {"image": 1},
        "max_num_seqs": window,
        "stream_interval": STREAM_INTERVAL,
    }


def _tune_cuda(extended: bool) -> Tuning:
    window = _fit_host((card_memory() * 9 // 10 - MODEL_DEVICE_BYTES) // PAGE_DEVICE_BYTES)
    args = _common_args(window) | {
        "max_num_batched_tokens": 10240,
        # FlashAttention reads the cache 13% faster than in pages of 16.
        "block_size": 64,
        # It compiles for three minutes, mostly kernels that greedy decoding never calls.
        "kernel_config": {"enable_jit_warmup": False},
    }
    if extended:
        args |= BURST_ARGS
        # The plugin brings its own fused kernels, so torch.compile would only slow the start.
        args["compilation_config"] = {
            "mode": 0,
            "cudagraph_mode": "FULL_DECODE_ONLY",
            "cudagraph_capture_sizes": _graph_sizes(window),
        }
    # A logits processor would force vLLM's older, slower runner on every page, so on this device
    # the ban comes only through the plugin's sampler.
    return Tuning(args, {"TOKENIZERS_PARALLELISM": "false"}, window, can_ban=extended)


def _tune_ascend() -> Tuning:
    window = _fit_host(ASCEND_WINDOW)
    args = _common_args(window) | {
        "max_num_batched_tokens": 8192,
        "gpu_memory_utilization": 0.8,
        "logits_processors": [BAN_PROCESSOR],
        "additional_config": {
            "enable_cpu_binding": True,
            "multistream_overlap_shared_expert": True,
            "ascend_compilation_config": {"fuse_qknorm_rope": False},
        },
    }
    environment = {
        "VLLM_ASCEND_ENABLE_NZ": "0",
        "TASK_QUEUE_ENABLE": "1",
        "TOKENIZERS_PARALLELISM": "false",
        "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True",
        # vllm-ascend's default, and the only runner that calls a logits processor.
        "VLLM_USE_V2_MODEL_RUNNER": "0",
    }
    return Tuning(args, environment, window, can_ban=True)


def _tune_cpu(architecture: str) -> Tuning:
    cpus, small = available_cpus(), architecture in SMALL_ARCHITECTURES
    fewest, most = CPU_WINDOWS
    window = max(fewest, min(2 * cpus, most))
    args = _common_args(window) | {
        "max_num_batched_tokens": 2048,
        "kv_cache_memory_bytes": window * GIB // (4 if small else 2),
        "enforce_eager": True,
        "skip_mm_profiling": True,
        "logits_processors": [BAN_PROCESSOR],
    }
    # Emulated bf16 matrix products run at about a sixth of fp32's rate.
    if not has_native_bf16() and (small or host_memory() >= FP32_HOST_BYTES):
        args["dtype"] = "float32"
    environment = {"TOKENIZERS_PARALLELISM": "false", "GOMP_SPINCOUNT": str(SPINS)}
    # vLLM pins a thread to every core that it can see but one, whatever the container's quota,
    # and its scheduler spins on that one. With the worker inside the scheduler's process there
    # is no spinning and no pinning, and one process fewer to start.
    if cpus <= FEW_CPUS or cpus < _visible_cpus():
        environment |= {"VLLM_ENABLE_V1_MULTIPROCESSING": "0", "OMP_NUM_THREADS": str(cpus)}
    return Tuning(args, environment, window, can_ban=True)


def _fit_host(window: int) -> int:
    """At most `window`, and no more pages than half the host's memory holds."""
    pages = min(window, MAX_WINDOW, host_memory() // 2 // PAGE_HOST_BYTES)
    return max(MIN_WINDOW, pages - pages % MIN_WINDOW)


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
    """Bytes on the smallest NVIDIA card, found without starting CUDA in this process."""
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30)
        return min(map(int, listing.stdout.split())) * 2**20
    except (OSError, subprocess.SubprocessError, ValueError):
        return SMALLEST_LIKELY_CARD_BYTES
