"""Durable jobs, and the blob store that all replicas share."""

from ocrserve.jobs.records import JOB_ID, Job, JobStatus
from ocrserve.jobs.retention import FILES_PREFIX
from ocrserve.jobs.service import Jobs
from ocrserve.storage.blobs import Blobs
from ocrserve.storage.store import BlobInfo

__all__ = ["FILES_PREFIX", "JOB_ID", "BlobInfo", "Blobs", "Job", "JobStatus", "Jobs"]
