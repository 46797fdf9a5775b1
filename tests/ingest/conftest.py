import itertools

import pytest

from ocrserve.ingest import Source, files
from tests.ingest.helpers import document, saved, surveyed


@pytest.fixture
def store(tmp_path):
    """Puts bytes or an image in a file whose name says nothing of its type."""
    names = itertools.count()
    paths = []

    def save(content, kind="PNG", password=None, **options):
        paths.append(tmp_path / f"upload-{next(names)}.txt")
        if isinstance(content, bytes):
            paths[-1].write_bytes(content)
        else:
            content.save(paths[-1], kind, **options)
        return Source(paths[-1], password)

    yield save
    for path in paths:
        files.forget(path)


@pytest.fixture
def read(store):
    """The survey of a content stream, an open PDF or a file's bytes."""

    def survey(made):
        if isinstance(made, bytes) and not made.startswith(b"%PDF"):
            made = document(made)
        return surveyed(store(made if isinstance(made, bytes) else saved(made)))

    return survey
