"""Moved to `ocrserve.storage`."""

from ocrserve.storage.s3_store import (
    LISTED_AT_ONCE,
    RETRIES,
    RETRY_SECONDS,
    TRANSFER_SECONDS,
    S3Store,
)

__all__ = ["LISTED_AT_ONCE", "RETRIES", "RETRY_SECONDS", "TRANSFER_SECONDS", "S3Store"]
