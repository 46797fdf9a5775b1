"""Moved to `ocrserve.storage`."""

from ocrserve.storage.s3_store import S3Store

__all__ = ["S3Store"]
