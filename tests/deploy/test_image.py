import os
import re
import shlex
import subprocess
import sys
from itertools import pairwise

import pytest

from ocrserve.engine.preflight import VLLM_RELEASE
from ocrserve.engine.releases import IMAGES
from tests.deploy.tools import DEVICES, ROOT, run
from tests.support.fake_engine import FakeEngine
from tests.support.servers import server_thread, wait_until

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
STAGES = dict(re.findall(r"^FROM \S+ AS (\w+)\n(.*?)\s*(?=^FROM|\Z)", DOCKERFILE, re.M | re.S))
IMAGE_ENV = dict(pair.split("=") for pair in re.search("^ENV (.*)", DOCKERFILE, re.M)[1].split())


def test_the_linter_finds_nothing():
    assert run("hadolint", "Dockerfile") == ""


def test_the_targets_differ_only_in_their_pinned_base():
    assert len({STAGES[device] for device in DEVICES}) == 1
    assert "\nUSER 1000:1000\n" in STAGES["cpu"]
    for device in DEVICES:
        assert f"FROM ${{{device.upper()}_BASE}} AS {device}\n" in DOCKERFILE
        assert re.search(rf"^ARG {device.upper()}_BASE=\S+:v{VLLM_RELEASE}\.\d", DOCKERFILE, re.M)
        assert f"ARG {device.upper()}_BASE={IMAGES[device]}\n" in DOCKERFILE


@pytest.mark.parametrize(
    ("office", "apt_status", "status", "installs"),
    [("false", 0, 0, False), ("true", 0, 0, True), ("true", 100, 1, False), ("yes", 0, 1, False)],
)
def test_the_build_argument_adds_libreoffice(tmp_path, office, apt_status, status, installs):
    (tmp_path / "apt-get").write_text(f'#!/bin/sh\necho "$@"\nexit {apt_status}\n')
    (tmp_path / "apt-get").chmod(0o755)
    env = {"OFFICE": office, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    script = ["bash", ROOT / "deploy/docker/install_office.sh"]
    result = subprocess.run(script, env=env, capture_output=True, text=True)
    assert (result.returncode, "libreoffice-writer" in result.stdout) == (status, installs)
    assert IMAGE_ENV["OCRSERVE_OFFICE"] == "$OFFICE"


def documented_runs():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        text = page.read_text().replace("\\\n", " ")
        for command in re.findall(r"^\s*(?:\$ |sudo )?(docker run .*ocrserve:.*)", text, re.M):
            yield shlex.split(command)


def test_every_documented_docker_run_mounts_the_weights_where_the_model_is():
    commands = list(documented_runs())
    assert len(commands) >= len(DEVICES)
    for words in commands:
        pairs = list(pairwise(words))
        variables = (value.partition("=") for flag, value in pairs if flag in ("-e", "--env"))
        model = (IMAGE_ENV | {name: value for name, _, value in variables})["OCRSERVE_MODEL"]
        mounts = [value.split(":")[1:] for flag, value in pairs if flag in ("-v", "--volume")]
        assert ([model] if "download" in words else [model, "ro"]) in mounts, shlex.join(words)


@pytest.mark.parametrize(("command", "offline"), [("serve", "1"), ("download", "0")])
def test_the_entry_point_opens_the_hub_only_to_download(tmp_path, command, offline):
    program = tmp_path / "ocrserve"
    program.write_text('#!/bin/sh\nprintf "%s|" $$ "$HF_HUB_OFFLINE" "$@"\n')
    program.chmod(0o755)
    env = IMAGE_ENV | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    entry = ["bash", ROOT / "deploy/docker/entrypoint.sh", command, "a b"]
    with subprocess.Popen(entry, env=env, stdout=subprocess.PIPE, text=True) as process:
        # The same process id, so that signals reach the service.
        assert process.stdout.read() == f"{process.pid}|{offline}|{command}|a b|"


def test_the_health_check_follows_readiness(tmp_path):
    engine = FakeEngine()
    with server_thread(tmp_path, engine) as client:
        command = [sys.executable, ROOT / "deploy/docker/healthcheck.py"]
        env = {"OCRSERVE_PORT": str(client.base_url.port)}
        assert subprocess.call(command, env=env) == 0
        engine.alive = False
        wait_until(lambda: client.get("/readyz").is_error)
        assert subprocess.call(command, env=env) == 1
    assert subprocess.call(command, env=env) == 1
