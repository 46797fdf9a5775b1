"""granite-docling on the real vLLM engine, over a real socket. One engine serves every test."""

import io
import random
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch
from PIL import Image, ImageFilter

from ocrserve.engine.preflight import CPU_MODEL
from tests.support.documents import as_png, pdf, text_page
from tests.support.servers import PATIENCE, REAL_COMMAND, ServerProcess, metric, wait_until

pytestmark = pytest.mark.engine

START_SECONDS = 800
CARD = (480, 240)
TIMETABLE = (
    "Harbour timetable",
    "The harbour opens at seven in the morning and closes at dusk.",
    "Boats leave from the north pier whenever the weather allows.",
)
FARES = (
    "Fares and luggage",
    "Every ferry carries forty passengers and a dozen bicycles.",
    "Children under five travel free with an adult who has a ticket.",
)


def card(title, *paragraph):
    return text_page([title], size=20, top=185) + "\n" + text_page(paragraph, size=12, top=145)


def words(page):
    return " ".join(block["content"] for block in page["blocks"]).split()


def scan():
    """At 288 dpi, askew, soft, speckled and compressed."""
    image = Image.open(io.BytesIO(as_png(pdf([card(*TIMETABLE)], CARD), scale=4))).convert("L")
    image = image.rotate(0.5, Image.Resampling.BICUBIC, fillcolor=255)
    noise = Image.frombytes("L", image.size, random.Random(0).randbytes(image.width * image.height))
    out = io.BytesIO()
    Image.blend(image.filter(ImageFilter.GaussianBlur(0.7)), noise, 0.08).save(out, "JPEG")
    return out.getvalue()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    quick = {"render_side": 1024, "max_output_tokens": 300}
    with ServerProcess(folder, REAL_COMMAND, model=CPU_MODEL, **quick) as server:
        yield server.wait_ready(START_SECONDS)


def test_scan(server):
    reply = server.client.post("/ocr?confidence=true", files={"file": ("scan.jpg", scan())}).json()
    (page,) = reply["pages"]
    assert (page["status"], page["warnings"]) == ("ok", [])
    assert words(page) == " ".join(TIMETABLE).split()
    assert page["blocks"][0]["boxes"] == [pytest.approx([0.12, 0.17, 0.46, 0.25], abs=0.05)]
    assert 0.3 < page["blocks"][0]["confidence"] <= 1


def test_pdf_of_several_pages(server):
    document = pdf([card(*FARES), "", card(*TIMETABLE)], CARD)
    pages = server.client.post("/ocr", content=document).json()["pages"]
    assert [page["status"] for page in pages] == ["ok", "blank", "ok"]
    assert list(map(words, pages)) == [" ".join(text).split() for text in (FARES, (), TIMETABLE)]


def test_info_and_vllm_s_metrics(server):
    info = server.client.get("/info").json()
    assert (info["dialect"], info["stand_in"]) == ("granite-docling", False)
    backends = {kernel["backend"] for kernel in info["kernels"]}
    on_cpu = info["device"] == "cpu"
    is_avx2 = on_cpu and torch.backends.cpu.get_cpu_capability() == "AVX2"
    assert ("tile_encoder" in {kernel["op"] for kernel in info["kernels"]}) is is_avx2
    assert ("cpu-flash" in backends) is (on_cpu and torch.cpu._is_avx512_bf16_supported())
    assert "vllm:generation_tokens_total" in server.client.get("/metrics").text


def test_killed_engine_fails_the_request_and_the_process(server):
    """Last, as it ends the engine."""
    children = server.children()
    (core,) = (child for child in children if "EngineCore" in " ".join(child.cmdline()))
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(server.client.post, "/ocr", content=scan())
        wait_until(lambda: metric(server.client, "ocrserve_pages_running"))
        core.kill()
        assert (reply.result().status_code, reply.result().json()["code"]) == (503, "engine_failed")
    assert server.process.wait(PATIENCE) != 0
    assert not any(map(psutil.Process.is_running, children))
