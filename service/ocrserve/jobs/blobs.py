"""Moved to `ocrserve.storage`."""

from ocrserve.storage.blobs import SECRET_BYTES, SECRET_KEY, THREADS, Blobs

__all__ = ["SECRET_BYTES", "SECRET_KEY", "THREADS", "Blobs"]
