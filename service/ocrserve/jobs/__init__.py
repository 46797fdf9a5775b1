"""Durable jobs, and the blob store that all replicas share."""

from ocrserve.jobs.blobs import BlobInfo, Blobs
from ocrserve.jobs.service import FILES_PREFIX, Jobs

__all__ = ["FILES_PREFIX", "BlobInfo", "Blobs", "Jobs"]
