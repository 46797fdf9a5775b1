"""Time and memory of a call on a CPU, a GPU or an NPU."""

import importlib.util
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch

_WARM_UPS, _RUNS = 2, 9
# A CPU call that takes this long has nothing to warm up, and is not repeated.
_LONG_SECONDS = 0.5
_MATMUL_SIDE = {"cpu": 1024, "cuda": 8192, "npu": 8192}
_RESET_PEAK_RESIDENT = "5"  # see proc_pid_clear_refs(5)


def find_device() -> str:
    if importlib.util.find_spec("torch_npu") and importlib.import_module("torch_npu"):
        return "npu" if torch.npu.is_available() else "cpu"
    return "cuda" if torch.cuda.is_available() else "cpu"


class Meter:
    def __init__(self, device: str) -> None:
        self.device = device
        self._runtime = torch.get_device_module(device)

    def name(self) -> str:
        if self.device != "cpu":
            return self._runtime.get_device_name()
        threads, vectors = torch.get_num_threads(), torch.backends.cpu.get_cpu_capability()
        return f"CPU, {threads} threads, {vectors}"

    def milliseconds(self, call: Callable[[], object]) -> float:
        """The median wall-clock time, waiting for the device after each call."""
        seconds = [self._seconds(call)]
        if self.device != "cpu" or seconds[0] < _LONG_SECONDS:
            seconds = [self._seconds(call) for _ in range(_WARM_UPS + _RUNS)][_WARM_UPS:]
        return statistics.median(seconds) * 1000

    def time_and_memory(self, call: Callable[[], object]) -> tuple[float, int]:
        """Milliseconds, and the most bytes in use beyond those before the call."""
        if self.device == "cpu":
            Path("/proc/self/clear_refs").write_text(_RESET_PEAK_RESIDENT)
            before = _process_bytes("VmRSS")
            return self.milliseconds(call), _process_bytes("VmHWM") - before
        self._runtime.reset_peak_memory_stats()
        before = self._runtime.memory_allocated()
        return self.milliseconds(call), self._runtime.max_memory_allocated() - before

    def held_bytes(self) -> int:
        """Device memory that cannot be given back, which includes what graphs keep."""
        if self.device == "cpu":
            return 0
        self._runtime.empty_cache()
        return self._runtime.memory_reserved()

    def matmul_flops(self, dtype: torch.dtype) -> float:
        side = _MATMUL_SIDE[self.device]
        a, b = torch.randn(2, side, side, device=self.device, dtype=dtype)
        return 2 * side**3 / self.milliseconds(lambda: a @ b) * 1000

    def _seconds(self, call: Callable[[], object]) -> float:
        self._runtime.synchronize()
        start = time.perf_counter()
        call()
        self._runtime.synchronize()
        return time.perf_counter() - start


def _process_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024
