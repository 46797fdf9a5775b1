"""Moved to `ocrserve.storage`."""

from ocrserve.storage.blobs import Blobs

__all__ = ["Blobs"]
