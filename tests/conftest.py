import faulthandler
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Triton reads this as it is first imported.
if not Path("/dev/nvidiactl").exists():
    os.environ.setdefault("TRITON_INTERPRET", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


def crash_log(config, worker):
    (folder := config.rootpath / ".pytest_cache").mkdir(exist_ok=True)
    return folder / f"crash-{worker}.log"


def pytest_sessionstart(session):
    if worker := getattr(session.config, "workerinput", None):
        log = crash_log(session.config, worker["workerid"])
        faulthandler.enable(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC))


@pytest.hookimpl(optionalhook=True)
def pytest_handlecrashitem(report):
    """The traceback goes with the failure, and not far above it among the other tests' dots."""
    log = crash_log(report.node.config, report.node.gateway.id)
    report.longrepr += f"\n{log.read_text() or 'It left no traceback: it exited or was killed.'}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, engines start first and one at a time, and each file stays together."""
    items.sort(key=lambda item: item.get_closest_marker("engine") is None)
    for item in items:
        file = f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(
            pytest.mark.xdist_group("engine" if item.get_closest_marker("engine") else file)
        )


@pytest.fixture(scope="session")
def corpus():
    """A folder of real-world files that is not distributed with the project."""
    folder = Path(os.environ.get("OCR_TEST_CORPUS", CORPUS))
    if not folder.is_dir():
        pytest.skip("no corpus of real files; OCR_TEST_CORPUS names one")
    return folder
