"""The former home of `ocrserve.workers.worker`."""

from ocrserve.workers.worker import main

__all__ = ["main"]
