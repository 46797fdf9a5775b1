"""Where the device's time goes, from torch's profiler in the engine's process."""

from collections import Counter

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

NANOSECONDS_A_MILLISECOND = 1e6
NAME_LENGTH = 80


class KernelTimes:
    def __init__(self) -> None:
        self._profile = profile(activities=[ProfilerActivity.CUDA])
        self._profile.start()

    def stop(self) -> list[tuple[str, float]]:
        """The milliseconds of each kernel, the longest first."""
        torch.cuda.synchronize()
        self._profile.stop()
        times: Counter[str] = Counter()
        # The profiler's own summary takes minutes over so many launches.
        for event in self._profile.profiler.kineto_results.events():
            if event.device_type() == DeviceType.CUDA:
                times[event.name()[:NAME_LENGTH]] += event.duration_ns() / NANOSECONDS_A_MILLISECOND
        return times.most_common()
