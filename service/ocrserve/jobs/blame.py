"""Moved to `ocrserve.jobs.strikes`."""

from ocrserve.jobs.strikes import ENGINE_CRASH as ENGINE_DEATH
from ocrserve.jobs.strikes import LOST_PROCESS as DISAPPEARANCE

__all__ = ["DISAPPEARANCE", "ENGINE_DEATH"]
