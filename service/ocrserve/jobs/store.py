"""Moved to `ocrserve.storage`."""

from ocrserve.storage.store import BlobInfo, Store

__all__ = ["BlobInfo", "Store"]
