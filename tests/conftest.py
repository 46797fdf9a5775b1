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
