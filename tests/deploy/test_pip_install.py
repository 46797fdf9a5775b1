"""A real pip, offline, in an environment with the contradictions of the Ascend image."""

import os
import shutil
import subprocess
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import packaging
import pytest

from tests.deploy.tools import ROOT

BASE = {
    ("torch", "2.10.0+cpu"): [],
    ("numpy", "1.26.4"): [],
    ("opencv", "5.0"): ["numpy>=2"],
    ("fastapi", "0.123.10"): [],
    ("pillow", "11.0"): [],
    ("vllm", "0.30.0+empty"): ["torch==2.13.0", "fastapi>=0.133", "opencv>=4.13", "triton"],
    ("vllm_ascend", "0.30.0"): ["fastapi<0.124", 'pillow<12; extra == "test"'],
}
INDEX = {
    ("torch", "2.13.0"): [],
    ("numpy", "2.3"): [],
    ("opencv", "4.11"): ["numpy"],
    ("fastapi", "0.136"): [],
    ("pillow", "12.0"): [],
    ("service", "1"): ["opencv", "fastapi", "pillow>=12", "vllm"],
}


def describe(name, version, requirements):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    return "\n".join(lines + [f"Requires-Dist: {each}" for each in requirements])


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    venv.create(folder, with_pip=True)
    [site] = folder.glob("lib/python*/site-packages")
    shutil.copytree(Path(packaging.__file__).parent, site / "packaging")
    for (name, version), requirements in BASE.items():
        info = site / f"{name}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(describe(name, version, requirements))
        (info / "RECORD").write_text(f"{info.name}/METADATA,,\n{info.name}/RECORD,,\n")
    for (name, version), requirements in INDEX.items():
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{info}/METADATA", describe(name, version, requirements))
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")

    def install(requirement):
        script = [folder / "bin/python", ROOT / "deploy/docker/pip_install.py"]
        command = [*script, "--no-index", f"--find-links={folder}", requirement]
        env = {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        return result, {(d.name, d.version) for d in metadata.distributions(path=[str(site)])}

    return install


def test_only_what_nothing_pins_is_replaced(image):
    result, after = image("service")
    assert result.returncode == 0, result.stderr
    assert set(BASE) - after == {("pillow", "11.0")}
    assert {("service", "1"), ("pillow", "12.0")} <= after


@pytest.mark.parametrize("requirement", ["torch>=2.13", "numpy>=2", "fastapi>=0.133"])
def test_a_dependency_that_would_change_the_base_fails_the_build(image, requirement):
    result, after = image(requirement)
    assert "ResolutionImpossible" in result.stderr
    assert result.returncode != 0
    assert set(BASE) - after <= {("pillow", "11.0")}
