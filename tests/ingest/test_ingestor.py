import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import pytest_asyncio
from prometheus_client import REGISTRY

from ocrserve.errors import ImageTooLarge, NotReady, PageError, UnreadableDocument, WrongPassword
from ocrserve.ingest import Ingestor, Source, Target
from ocrserve.settings import Settings
from ocrserve.storage.spool import Spool
from ocrserve.workers import pool
from ocrserve_vllm.idefics3_tiles import Tiler
from tests.ingest import calls, sheets
from tests.ingest.helpers import TARGET, alike, card, document, paragraph, saved

pytestmark = pytest.mark.asyncio(loop_scope="module")
A, B = Source(Path("a")), Source(Path("b"))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def ingestor():
    started = Ingestor(Settings(ingest_workers=1, max_megapixels=1))
    await started.start()
    yield started
    await started.close()


def restarts():
    return REGISTRY.get_sample_value("ocrserve_rasteriser_restarts_total")


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.01)


async def holding(ingestor, gate, count=1, workers=1):
    """Calls that occupy `workers` workers until the gate opens."""
    tasks = [asyncio.create_task(ingestor.run(calls.hold, A, gate)) for _ in range(count)]
    await until(lambda: len(list(gate.parent.glob("started-*"))) == workers)
    return tasks


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_pages_and_errors_cross_the_process_boundary(ingestor, store):
    source = store(card())
    assert (await ingestor.inspect(source)).kind == "png"
    assert alike((await ingestor.rasterise(source, 1, TARGET)).slices[0].image, card())
    assert (await ingestor.crop(source, 1, TARGET, 0, [(0, 0, 1, 1)]))[0].startswith(b"\xff\xd8")
    with pytest.raises(ImageTooLarge):
        await ingestor.inspect(store(sheets.word()))
    with pytest.raises(WrongPassword, match="No"):
        await ingestor.run(calls.refuse)
    with pytest.raises(PageError, match="ZeroDivisionError"):
        await ingestor.run(divmod, 1, 0)


async def test_views_arrive_uncopied_from_a_worker_without_torch(ingestor, store):
    source = store(saved(document(paragraph())))
    (only,) = (await ingestor.rasterise(source, 1, Target(1400, views=True))).slices
    tiles = only.image.tiles
    assert (tiles.shape[:3], tiles.dtype, tiles.flags.writeable) == ((6, 768, 768), np.uint8, True)
    assert not tiles.flags.owndata
    assert not {"torch", "vllm"} & await ingestor.run(calls.modules)


async def test_a_worker_tiles_as_the_models_family_asks(ingestor, store):
    source, target = store(saved(document(paragraph()))), Target(1024, True, Tiler(1024))
    (only,) = (await ingestor.rasterise(source, 1, target)).slices
    assert only.image.pixels.shape == (5, 3, 512, 512)
    assert not {"torch", "vllm"} & await ingestor.run(calls.modules)


@pytest.mark.parametrize("code", ["raster_crashed", "raster_timeout"])
async def test_a_crash_or_hang_costs_one_call(ingestor, tmp_path, code):
    old, before = await ingestor.run(os.getpid), restarts()
    if code == "raster_crashed":
        fault = ingestor.run(calls.crash)
    else:
        fault = ingestor.run(calls.hold, A, tmp_path / "never", timeout=0.1)
    error, new = await asyncio.gather(fault, ingestor.run(os.getpid), return_exceptions=True)
    assert error.code == code
    assert isinstance(new, int)
    assert not psutil.pid_exists(old)
    assert restarts() == before + 1


async def test_a_hang_while_opening_makes_the_document_unreadable(ingestor, tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "stuck")
    monkeypatch.setattr(ingestor, "_timeout", 0.1)
    with pytest.raises(UnreadableDocument, match="took more than"):
        await ingestor.inspect(Source(tmp_path / "stuck"))


async def test_a_worker_killed_while_idle_costs_nothing(ingestor):
    old = await ingestor.run(os.getpid)
    os.kill(old, signal.SIGKILL)
    assert await ingestor.run(os.getpid) != old


async def test_a_worker_sits_out_the_signals_that_start_a_drain(ingestor):
    pid = await ingestor.run(os.getpid)
    for number in (signal.SIGINT, signal.SIGTERM):
        os.kill(pid, number)
    assert await ingestor.run(os.getpid) == pid


async def test_documents_take_turns(ingestor, tmp_path):
    gate, log = tmp_path / "gate", tmp_path / "log"
    tasks = await holding(ingestor, gate)
    tasks += [asyncio.create_task(ingestor.run(calls.note, s, log)) for s in [A] * 20 + [B]]
    await asyncio.sleep(0)
    gate.touch()
    await asyncio.gather(*tasks)
    assert log.read_text() == "ab" + "a" * 19


async def test_cancelled_calls_leave_the_pool_sound(ingestor, tmp_path):
    gate, log = tmp_path / "gate", tmp_path / "log"
    tasks = await holding(ingestor, gate)
    tasks.append(asyncio.create_task(ingestor.run(calls.note, A, log)))
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    gate.touch()
    assert await ingestor.run(abs, -7) == 7
    await ingestor.run(calls.note, A, log)
    assert log.read_text() == "a"


async def test_a_hang_that_nobody_waits_for_is_ended_early(ingestor, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "ABANDONED_SECONDS", 0)
    monkeypatch.setattr(ingestor, "_timeout", 10_000)
    (task,) = await holding(ingestor, tmp_path / "never")
    task.cancel()
    assert await ingestor.run(abs, -7) == 7


async def test_release_closes_the_file(ingestor, store):
    source = store(saved(document(paragraph())))
    await ingestor.rasterise(source, 1, TARGET)

    async def is_open():
        worker = psutil.Process(await ingestor.run(os.getpid))
        return str(source.path) in [file.path for file in worker.open_files()]

    assert await is_open()
    await ingestor.release(source)
    assert not await is_open()


async def test_a_surveys_pixels_stay_in_a_file_for_as_long_as_it_is_used(
    ingestor, store, tmp_path, monkeypatch
):
    spool = Spool(tmp_path / "spool")
    monkeypatch.setattr(ingestor, "_temporary_file", spool.file)
    source = store(saved(document(paragraph(20))))
    survey = (await ingestor.survey(source, 1, TARGET)).without_layer()
    source.path.unlink()  # From here on the page cannot be drawn again.
    upper, _ = await ingestor.split(survey, survey.parts[0])
    assert (await ingestor.view(survey, upper)).unread.min() < 128
    assert (await ingestor.figures(survey, [upper]))[0].startswith(b"\xff\xd8")
    del survey
    with pytest.raises(PageError):
        await ingestor.survey(source, 1, TARGET)
    await until(lambda: not any(spool.folder.iterdir()))
    spool.close()


async def test_one_document_leaves_a_worker_free_and_closing_ends_everything(tmp_path):
    ingestor = Ingestor(Settings(ingest_workers=3))
    await ingestor.start()
    try:
        tasks = await holding(ingestor, tmp_path / "never", count=5, workers=2)
        spare = await ingestor.run(os.getpid)
    finally:
        await ingestor.close()
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [NotReady] * 5
    busy = [int(path.name.split("-")[1]) for path in tmp_path.glob("started-*")]
    assert not any(map(psutil.pid_exists, [spare, *busy]))
    await ingestor.release(A)
    with pytest.raises(NotReady):
        await ingestor.run(os.getpid)


PARENT = """
import asyncio, pathlib, sys
from ocrserve.ingest import Ingestor
from ocrserve.settings import Settings
from tests.ingest import calls

async def main():
    ingestor = Ingestor(Settings(ingest_workers=1))
    await ingestor.start()
    await ingestor.run(calls.hold, None, pathlib.Path(sys.argv[1]))

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker ends after its call")
async def test_a_busy_worker_dies_with_a_killed_parent(tmp_path, pytestconfig):
    command = [sys.executable, "-c", PARENT, tmp_path / "never"]
    with subprocess.Popen(command, cwd=pytestconfig.rootpath) as parent:
        try:
            await until(lambda: any(tmp_path.glob("started-*")))
            (worker,) = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    await until(lambda: is_gone(worker.pid))
