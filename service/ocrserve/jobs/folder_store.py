"""Moved to `ocrserve.storage`."""

from ocrserve.storage.folder_store import (
    PRIVATE_FILE,
    PRIVATE_FOLDER,
    UNFINISHED_PREFIX,
    FolderStore,
    make_folder,
)

__all__ = ["PRIVATE_FILE", "PRIVATE_FOLDER", "UNFINISHED_PREFIX", "FolderStore", "make_folder"]
