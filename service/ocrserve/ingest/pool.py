"""The former home of `ocrserve.workers.pool`."""

from ocrserve.workers.pool import Pool

__all__ = ["Pool"]
