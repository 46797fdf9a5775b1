"""The former home of `ocrserve.workers.process`."""

from ocrserve.workers.process import NeverTaken, WorkerProcess

__all__ = ["NeverTaken", "WorkerProcess"]
