"""The process as its supervisor sees it: signals, exit codes, children and logs."""

import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ocrserve.errors import StartupError
from ocrserve.pipeline import Pipeline
from ocrserve.settings import Settings
from tests.support.documents import numbered_pdf
from tests.support.fake_engine import FakeEngine
from tests.support.raw_http import begin_post, json_reply
from tests.support.servers import PATIENCE, ServerProcess, metric, wait_until

PDF = numbered_pdf([1, 2, 3])


def assert_exit(server, children, succeeded):
    assert (server.process.wait(PATIENCE) == 0) is succeeded
    assert children and not any(map(psutil.Process.is_running, children))


@pytest.mark.parametrize(
    ("fault", "reason"),
    [({"fatal_page": 2}, "died"), ({"seconds_per_page": 600, "stall_timeout": 1}, "wrote nothing")],
)
def test_engine_failure_is_a_503_and_a_failed_exit(tmp_path, fault, reason):
    with ServerProcess(tmp_path, **fault) as server:
        children = server.wait_ready().children()
        reply = server.client.post("/ocr", content=PDF)
        assert (reply.status_code, reply.json()["code"]) == (503, "engine_failed")
        assert reason in reply.json()["detail"] and "retry-after" in reply.headers
        assert_exit(server, children, succeeded=False)
    assert not list(tmp_path.glob("spool/*"))


def test_sigterm_refuses_new_work_and_finishes_what_has_begun(tmp_path):
    with ServerProcess(tmp_path) as server:
        children = server.wait_ready().children()
        uploading = begin_post(server.client, body=PDF[:9], headers={"Content-Length": len(PDF)})
        wait_until(lambda: list(tmp_path.glob("spool/*/*")))
        server.process.terminate()
        wait_until(lambda: server.client.get("/readyz").status_code == 503)
        assert server.client.post("/ocr", content=PDF).json()["code"] == "not_ready"
        uploading.sendall(PDF[9:])
        status, body = json_reply(uploading)
        assert (status, body["usage"]["pages"]) == (200, 3)
        assert_exit(server, children, succeeded=True)


def test_drain_that_runs_out_of_time_tells_its_clients(tmp_path):
    with (
        ServerProcess(tmp_path, seconds_per_page=600, drain_timeout=0.2) as server,
        ThreadPoolExecutor() as pool,
    ):
        children = server.wait_ready().children()
        reply = pool.submit(server.client.post, "/ocr", content=PDF)
        wait_until(lambda: metric(server.client, "ocrserve_pages_running"))
        server.process.terminate()
        assert reply.result().status_code == 503
        assert_exit(server, children, succeeded=True)


def test_logs_are_json_with_the_request_id_and_no_secrets(tmp_path):
    with ServerProcess(tmp_path, api_keys="key-secret", log_level="debug") as server:
        reply = server.wait_ready().client.post(
            "/ocr?password=query-secret",
            files={"file": ("name-secret.pdf", PDF)},
            data={"prompt": "prompt-secret"},
            headers={"X-API-Key": "key-secret"},
        )
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert any(line.get("request_id") == reply.json()["id"] for line in lines)
    assert "-secret" not in server.log and "This is page" not in server.log


@pytest.mark.parametrize(
    "misreading", ["TheĠquickĠbrownĠfox", "Thequickbrownfoxjumpsover", "kq zz"]
)
async def test_misreading_the_known_image_stops_the_start(tmp_path, misreading):
    settings = Settings(spool_dir=tmp_path, ingest_workers=1)
    pipeline = Pipeline(settings, FakeEngine(known_text=misreading))
    async with pipeline.running():
        with pytest.raises(StartupError, match="--stand-in"):
            await pipeline.wait_until_started()
        assert not pipeline.ready
