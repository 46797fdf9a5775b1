"""Documents that are read in the background, and survive restarts."""

from ocrserve.jobs.records import JOB_ID, Job, JobStatus
from ocrserve.jobs.service import Jobs
from ocrserve.storage import FILES_PREFIX, BlobInfo, Blobs

__all__ = ["FILES_PREFIX", "JOB_ID", "BlobInfo", "Blobs", "Job", "JobStatus", "Jobs"]
