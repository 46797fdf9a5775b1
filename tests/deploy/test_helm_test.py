"""Runs the command of the `helm test` pod against a service on loopback."""

import subprocess
import sys

from ocrserve.pipeline import known_image
from tests.deploy.chart import CLAIM, render
from tests.support.fake_engine import FakeEngine, block
from tests.support.servers import server_thread


def test_it_passes_only_when_the_page_is_read(tmp_path):
    [container] = render(CLAIM)["Pod"]["spec"]["containers"]
    assert container["args"] == ["http://ocr-ocrserve:8000"]
    engine = FakeEngine(lambda generation: block(known_image.TEXT))
    with server_thread(tmp_path, engine, api_keys="second,first") as client:
        command = [sys.executable, *container["command"][1:], str(client.base_url).rstrip("/")]

        def helm_test(**env):
            return subprocess.run(command, env=env, capture_output=True, text=True)

        passed = helm_test(OCRSERVE_API_KEYS="first, second\n")
        refused = helm_test()
        engine.answer = lambda generation: block(known_image.TEXT.replace(" ", "_"))
        misread = helm_test(OCRSERVE_API_KEYS="first")
    unanswered = helm_test()

    assert passed.returncode == 0, passed.stderr
    assert known_image.TEXT in passed.stdout
    for failed, reason in [(refused, "401"), (misread, "misread"), (unanswered, "does not answer")]:
        assert failed.returncode != 0
        assert reason in failed.stderr
