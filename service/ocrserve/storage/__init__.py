"""Where bytes are kept: the blob store that replicas share, stored files, and the local spool."""

from ocrserve.storage.blobs import Blobs
from ocrserve.storage.files import FILES_PREFIX, FileStore, StoredFile
from ocrserve.storage.spool import Spool
from ocrserve.storage.store import BlobInfo

__all__ = ["FILES_PREFIX", "BlobInfo", "Blobs", "FileStore", "Spool", "StoredFile"]
