import asyncio
import errno
import os
import time

import pytest

from ocrserve.errors import NotFound, StartupError, StorageFull, StorageUnavailable
from ocrserve.jobs import Blobs
from ocrserve.settings import MEGABYTE, Settings


@pytest.fixture(params=["folder", "s3"])
def settings(request, tmp_path):
    url = request.getfixturevalue("s3_url") if request.param == "s3" else str(tmp_path / "shared")
    return Settings(blob_url=url, min_free_mb=0)


async def test_a_large_file_comes_back_and_is_listed_until_it_is_deleted(settings, tmp_path):
    blobs, content = Blobs(settings), os.urandom(11 * MEGABYTE)
    (tmp_path / "in").write_bytes(content)
    await blobs.put_file("files/a", tmp_path / "in")
    await blobs.put_bytes("files-not/b.json", b"{}")

    await Blobs(settings).get_file("files/a", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == content
    [listed] = await blobs.list("files/")
    assert (listed.key, listed.size) == ("files/a", len(content))
    assert listed.modified == pytest.approx(time.time(), abs=600)

    await blobs.delete("files/a", "files/never-was")
    assert await blobs.list("files/") == []
    assert await blobs.get_bytes("files-not/b.json") == b"{}"
    with pytest.raises(NotFound):
        await blobs.get_file("files/a", tmp_path / "out")


async def test_replicas_that_start_together_agree_on_a_secret(settings):
    secrets = await asyncio.gather(*(Blobs(settings).secret() for _ in range(6)))
    assert len(set(secrets)) == 1
    assert len(secrets[0]) >= 32


async def test_a_given_secret_is_not_stored(tmp_path):
    assert await Blobs(Settings(data_dir=tmp_path, secret_key="given")).secret() == b"given"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("key", ["../outside", "files/../../outside", "", "a\0", "a/"])
async def test_a_key_cannot_leave_the_store(tmp_path, key):
    (tmp_path / "outside").write_text("kept")
    blobs = Blobs(Settings(data_dir=tmp_path))
    await blobs.put_bytes("files/a", b"")
    with pytest.raises(NotFound):
        await blobs.get_bytes(key)
    with pytest.raises(ValueError, match="key"):
        await blobs.put_bytes(key, b"")
    await blobs.delete(key)
    assert (tmp_path / "outside").read_text() == "kept"


async def test_a_disk_that_fills_during_a_put_keeps_the_old_blob(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    blobs = Blobs(Settings(data_dir=tmp_path))
    await blobs.put_bytes("files/a", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageFull):
        await blobs.put_bytes("files/a", b"new")
    assert await blobs.get_bytes("files/a") == b"old"
    assert await blobs.list("unfinished/") == []


async def test_a_wrong_s3_key_is_not_taken_for_a_missing_blob(s3_url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(StorageUnavailable):
        await Blobs(Settings(blob_url=s3_url)).get_bytes("files/a")


def test_an_unknown_kind_of_store_stops_start_up():
    with pytest.raises(StartupError, match="OCRSERVE_BLOB_URL"):
        Blobs(Settings(blob_url="ftp://127.0.0.1/blobs"))
