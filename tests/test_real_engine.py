"""granite-docling on the real vLLM engine, over a real socket. One engine serves every test."""

import io
import random
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from PIL import Image, ImageFilter

from ocrserve.engine.preflight import CPU_MODEL
from tests.support.documents import as_png, pdf, text_page
from tests.support.servers import PATIENCE, REAL_COMMAND, ServerProcess, metric, wait_until

pytestmark = pytest.mark.engine

START_SECONDS = 800
CARD = (420, 300)
LETTER = [
    "Thank you for your order of twelve oak chairs.",
    "They will leave our workshop on Monday.",
]
SENTENCES = ["The harbour opens at seven in the morning.", "Every ferry carries forty passengers."]


def card(lines):
    return text_page(lines, size=14, top=240) if lines else ""


def scan():
    """Askew, soft, speckled and compressed."""
    image = Image.open(io.BytesIO(as_png(pdf([card(LETTER)], CARD), scale=2.4))).convert("L")
    image = image.rotate(0.8, Image.Resampling.BICUBIC, fillcolor=255)
    noise = Image.frombytes("L", image.size, random.Random(0).randbytes(image.width * image.height))
    out = io.BytesIO()
    Image.blend(image.filter(ImageFilter.GaussianBlur(0.7)), noise, 0.08).save(out, "JPEG")
    return out.getvalue()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    with ServerProcess(folder, REAL_COMMAND, model=CPU_MODEL, render_side=1024) as server:
        yield server.wait_ready(START_SECONDS)


def test_scan(server):
    reply = server.client.post("/ocr?confidence=true", files={"file": ("scan.jpg", scan())}).json()
    (page,) = reply["pages"]
    assert (page["status"], page["warnings"]) == ("ok", [])
    assert " ".join(reply["markdown"].split()) == " ".join(LETTER)
    left, top, right, _ = page["blocks"][0]["boxes"][0]
    assert (left, top, right) == pytest.approx((0.14, 0.16, 0.83), abs=0.05)
    assert 0.3 < page["blocks"][0]["confidence"] <= 1


def test_pdf_of_several_pages(server):
    document = pdf([card(SENTENCES[:1]), card([]), card(SENTENCES[1:])], CARD)
    pages = server.client.post("/ocr", content=document).json()["pages"]
    assert [page["status"] for page in pages] == ["ok", "blank", "ok"]
    read = [page["markdown"].lstrip("# ") for page in pages]
    assert read == [SENTENCES[0], "", SENTENCES[1]]


def test_info_and_vllm_s_metrics(server):
    info = server.client.get("/info").json()
    assert (info["dialect"], info["stand_in"]) == ("granite-docling", False)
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
