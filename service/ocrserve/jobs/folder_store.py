"""Moved to `ocrserve.storage`."""

from ocrserve.storage.folder_store import FolderStore

__all__ = ["FolderStore"]
