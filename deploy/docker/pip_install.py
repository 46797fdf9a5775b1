"""`pip install ARGUMENTS` into a vendor's image, leaving its engine and its pins as they are.

Such images break some of their own pins: vllm-ascend's has NumPy 1 beside an OpenCV that asks
for NumPy 2. pip would mend that by replacing one of them, so it is shown those packages
without the pins that they already lack.
"""

import os
import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

# Built for the device, or compiled against each other.
ENGINE = re.compile(r"(torch|vllm|triton).*|transformers|tokenizers|numpy")


def installed() -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    for distribution in metadata.distributions():
        try:
            Version(distribution.version or "")
        except InvalidVersion:  # Some of Ubuntu's own packages.
            continue
        # The first on the path is the one that is imported.
        found.setdefault(canonicalize_name(distribution.name), distribution)
    return found


def requirements(distribution: metadata.Distribution) -> list[Requirement]:
    parsed = []
    for text in distribution.requires or ():
        try:
            parsed.append(Requirement(text))
        except InvalidRequirement:
            continue
    return parsed


def applies(requirement: Requirement) -> bool:
    return requirement.marker is None or requirement.marker.evaluate({"extra": ""})


def is_met(requirement: Requirement, base: dict[str, metadata.Distribution]) -> bool:
    present = base.get(canonicalize_name(requirement.name))
    return present is not None and requirement.specifier.contains(present.version, prereleases=True)


def write_stand_in(folder: Path, real: metadata.Distribution, kept: list[Requirement]) -> None:
    """Metadata that pip finds before the real package's, and that asks only for `kept`."""
    lines = ["Metadata-Version: 2.1", f"Name: {real.name}", f"Version: {real.version}"]
    lines += [f"Provides-Extra: {name}" for name in real.metadata.get_all("Provides-Extra") or ()]
    lines += [f"Requires-Dist: {requirement}" for requirement in kept]
    info = folder / f"{canonicalize_name(real.name).replace('-', '_')}-{real.version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("\n".join(lines) + "\n")


def describe_base(folder: Path) -> Path:
    """Writes the stand-ins, and returns a file of constraints."""
    base = installed()
    constraints = set()
    for name, distribution in base.items():
        declared = requirements(distribution)
        kept = [each for each in declared if not applies(each) or is_met(each, base)]
        constraints |= {f"{e.name}{e.specifier}" for e in kept if applies(e) and e.specifier}
        if kept != declared:
            write_stand_in(folder, distribution, kept)
        if kept != declared or ENGINE.fullmatch(name):
            constraints.add(f"{name}=={distribution.version}")
    path = folder / "constraints.txt"
    path.write_text("\n".join(sorted(constraints)))
    return path


def main(arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        constraints = describe_base(Path(folder))
        search_path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-m", "pip", "install", f"--constraint={constraints}"]
        return subprocess.call([*command, *arguments], env=os.environ | {"PYTHONPATH": search_path})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
