"""The outside programs that these tests run; .ci/deploy-tools installs them."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).resolve().parents[2]
DEVICES = ("ascend", "cuda", "cpu")
PATIENCE_SECONDS = 240


def tool(name):
    folder = Path(os.environ.get("OCRSERVE_TOOLS_DIR") or ROOT / ".tools").resolve() / "bin"
    found = shutil.which(name, path=folder) or shutil.which(name)
    if not found:
        pytest.skip(f"{name} is not installed; .ci/deploy-tools installs it")
    return found


def attempt(name, *arguments, **options):
    command = [tool(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT} | options)


def run(name, *arguments, **options):
    result = attempt(name, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextmanager
def daemon(name, *arguments, folder):
    """Runs a server; yields `wait(condition)`, which fails with the log if the server dies."""
    log = folder / f"{name}.log"
    with log.open("w") as output:
        process = subprocess.Popen([tool(name), *arguments], stdout=output, stderr=output)

    def wait(condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            try:
                if result := condition():
                    return result
            except httpx.HTTPError:
                pass
            time.sleep(0.2)
        pytest.fail(f"{name} did not get there:\n{log.read_text()[-3000:]}")

    try:
        yield wait
    finally:
        process.kill()
        process.wait()
