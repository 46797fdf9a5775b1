"""Moved to `ocrserve.storage`."""

from ocrserve.storage.spool import Spool

__all__ = ["Spool"]
