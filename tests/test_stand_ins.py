"""Each DeepSeek architecture answers through the real server, on generated weights."""

import os

import pytest

from ocrserve_vllm.standin import write_standin
from tests.support.documents import numbered_png
from tests.support.servers import REAL_COMMAND, ServerProcess

pytestmark = pytest.mark.engine

START_SECONDS = 800
TOKENS = 8
on_request = pytest.mark.skipif(
    not os.environ.get("OCR_TEST_ALL_FAMILIES"), reason="OCR_TEST_ALL_FAMILIES=1 runs it"
)


@pytest.mark.parametrize(
    ("family", "dialect", "extended"),
    [
        ("ocr2", "deepseek-ocr-2", True),
        pytest.param("ocr", "deepseek-ocr", True, marks=on_request),
        pytest.param("vl2-tiny", "deepseek-vl2", False, marks=on_request),
    ],
)
def test_stand_in_answers(tmp_path, family, dialect, extended):
    write_standin(tmp_path / "model", family, small=True)
    flags = {"stand_in": True, "load_format": "dummy", "benchmark_tokens": TOKENS}
    with ServerProcess(
        tmp_path, REAL_COMMAND, model=tmp_path / "model", render_side=640, **flags
    ) as server:
        client = server.wait_ready(START_SECONDS).client
        info = client.get("/info").json()
        reply = client.post("/ocr", content=numbered_png(1)).json()
    assert (info["dialect"], info["stand_in"], info["extension"]) == (dialect, True, extended)
    assert bool(info["kernels"]) is extended
    assert not any(kernel["fallback_reason"] for kernel in info["kernels"])
    assert reply["usage"]["output_tokens"] == TOKENS, reply
