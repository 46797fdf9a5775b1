"""The accelerator's path, with torch's CPU in the accelerator's place."""

import asyncio
import logging

import numpy as np
import pytest
from prometheus_client import REGISTRY

from ocrserve.boxes import WHOLE_PAGE
from ocrserve.lines import LineReader, device_process, graph, models, reader, stages
from ocrserve.lines.accelerator import Accelerator
from ocrserve.lines.device import Networks
from ocrserve.settings import Settings
from ocrserve.workers.pool import Pool
from tests.lines.pictures import picture


class Workers:
    """Each call ends before `submit` returns, which fixes the order of the batches."""

    def __init__(self, pool):
        self.pool, self.calls, self.owners = pool, [], set()

    def submit(self, function, *arguments, owner=None):
        self.calls.append(function.__name__)
        self.owners.add(owner)
        call = self.pool.submit(function, *arguments, owner=owner, timeout=120)
        call.result()
        return call


@pytest.fixture
async def workers():
    """In a process of their own, as the service's are: the device's thread makes calls too."""
    pool = Pool(1, memory_bytes=None)
    await pool.start()
    yield Workers(pool)
    await pool.close()


def page(number):
    return picture([f"Invoice {number} is due"])


def active(device):
    return REGISTRY.get_sample_value("ocrserve_line_reader_active", {"device": device})


@pytest.fixture(scope="module")
def networks():
    return Networks("cpu")


def test_torch_gives_onnxruntimes_numbers(networks):
    noise = np.random.default_rng(0)
    strips = [noise.integers(0, 255, (48, width), np.uint8) for width in (256, 128, 256)]
    for ours, theirs in zip(networks.recognise(strips), models.recognise(strips), strict=True):
        assert ours.best.tolist() == theirs.best.tolist()
        assert ours.odds == pytest.approx(theirs.odds, abs=1e-3)
    image = page(7)[:256, :512]
    expected = models.detect(image)
    assert expected.max() > 200
    assert np.abs(networks.detect([image])[0].astype(int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("operator", "culprit"), [("ConvTranspose", "detector"), ("LayerNorm", "recogniser")]
)
def test_the_start_up_check_finds_a_wrong_operator(networks, monkeypatch, operator, culprit):
    monkeypatch.setattr(device_process, "_networks", lambda device: networks)
    right = graph._OPERATORS[operator]
    monkeypatch.setitem(graph._OPERATORS, operator, lambda *a, **k: right(*a, **k) * -3)
    assert culprit in device_process.check("cpu")


async def test_pages_share_batches_on_the_device_and_the_cpu_takes_over_if_it_dies(
    workers, monkeypatch, caplog
):
    batches = []

    class OnTorch(Accelerator):
        def __init__(self, device):
            super().__init__("cpu")

        def _call(self, function, *arguments, **options):
            batches.append([len(argument) for argument in arguments])
            return super()._call(function, *arguments, **options)

    monkeypatch.setattr(reader, "Accelerator", OnTorch)
    monkeypatch.setattr(reader, "detect_device", lambda: "cuda")
    lines = LineReader(Settings(), workers.submit)
    await lines.start("cuda")
    try:
        assert (lines.device, lines.fallback_reason, active("cuda")) == ("cuda", None, 1)
        lines._accelerator._busy = True
        reads = [asyncio.create_task(lines.read(page(n), WHOLE_PAGE, "a")) for n in (11, 22, 33)]
        await asyncio.sleep(0)
        reads[1].cancel()
        await asyncio.wait([reads.pop(1)])
        lines._accelerator._feed()
        found = [line.text for read in await asyncio.gather(*reads) for line in read]
        assert found == ["Invoice 11 is due", "Invoice 33 is due"]
        assert batches == [[], [2, 0], [0, 2]]
        assert set(workers.calls) == {"frame", "cut", "assemble"}
        assert workers.owners == {(LineReader, "a")}  # A turn apart from the document's drawing.

        lines._accelerator._device = "no-such-device"
        with caplog.at_level(logging.WARNING):
            found = await asyncio.gather(*(lines.read(page(n), WHOLE_PAGE) for n in (44, 55)))
        assert [line.text for (line,) in found] == ["Invoice 44 is due", "Invoice 55 is due"]
        assert (lines.device, active("cuda"), active("cpu")) == ("cpu", 0, 1)
        assert "no-such-device" in lines.fallback_reason
        assert caplog.text.count("cannot use the cuda device") == 1
    finally:
        await lines.close()


async def test_a_device_that_is_absent_is_reported_and_the_cpu_reads(workers, caplog):
    lines = LineReader(Settings(line_reader="ascend"), workers.submit)
    await lines.start("cpu")
    assert lines.device == "cpu" and "torch_npu" in lines.fallback_reason
    assert "cannot use the ascend device" in caplog.text
    assert REGISTRY.get_sample_value("ocrserve_line_reader_fallback") == 1
    assert [line.text for line in await lines.read(page(5), WHOLE_PAGE)] == ["Invoice 5 is due"]


async def test_on_the_cpu_a_page_is_shared_between_workers(workers, monkeypatch):
    monkeypatch.setattr(reader, "SHARE_COLUMNS", 500)
    pixels = picture([f"Line number {n} of the page" for n in range(4)])
    lines = LineReader(Settings(line_reader="cpu"), workers.submit)
    await lines.start("cuda")
    assert await lines.read(pixels, WHOLE_PAGE, owner="a") == stages.read_lines(pixels)
    assert workers.calls.count("recognise") > 1


async def test_off_reads_nothing(workers):
    lines = LineReader(Settings(line_reader="off"), workers.submit)
    await lines.start("cuda")
    assert (await lines.read(page(1), WHOLE_PAGE), workers.calls, active("off")) == ((), [], 1)
