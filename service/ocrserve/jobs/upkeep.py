"""Moved to `ocrserve.jobs.maintenance`."""

from ocrserve.jobs.maintenance import SWEEP_SECONDS, SWEEPS_PER_RETENTION, TICK_SECONDS
from ocrserve.jobs.maintenance import Maintenance as Upkeep

__all__ = ["SWEEPS_PER_RETENTION", "SWEEP_SECONDS", "TICK_SECONDS", "Upkeep"]
