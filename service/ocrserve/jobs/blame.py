"""Moved to `ocrserve.jobs.strikes`."""

from ocrserve.jobs.strikes import ENGINE_CRASH as ENGINE_DEATH
from ocrserve.jobs.strikes import LEAST_CRASHES as LEAST_DEATHS
from ocrserve.jobs.strikes import LOST_PROCESS as DISAPPEARANCE
from ocrserve.jobs.strikes import CrashIsolation as Blame

__all__ = ["DISAPPEARANCE", "ENGINE_DEATH", "LEAST_DEATHS", "Blame"]
