"""Durable jobs, and the blob store that all replicas share."""

from ocrserve.jobs.blobs import Blobs
from ocrserve.jobs.records import JOB_ID, Job, JobStatus
from ocrserve.jobs.retention import FILES_PREFIX
from ocrserve.jobs.service import Jobs
from ocrserve.jobs.store import BlobInfo

__all__ = ["FILES_PREFIX", "JOB_ID", "BlobInfo", "Blobs", "Job", "JobStatus", "Jobs"]
