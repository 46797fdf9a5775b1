"""Prints pip constraints that keep an environment's engine, and every pin that it now meets."""

import re
from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

# Built for the device, or compiled against each other.
ENGINE = re.compile(r"(torch|vllm|triton).*|transformers|tokenizers|numpy")


def constraints(distributions: Iterable[metadata.Distribution]) -> list[str]:
    versions: dict[str, Version] = {}
    declared: list[str] = []
    for distribution in distributions:
        name = canonicalize_name(distribution.metadata.get("Name") or "")
        if not name or name in versions:  # The first on the path is the one that is imported.
            continue
        try:
            versions[name] = Version(distribution.version)
        except InvalidVersion:
            continue
        declared += distribution.requires or ()

    lines = {f"{name}=={version}" for name, version in versions.items() if ENGINE.fullmatch(name)}
    for text in declared:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        name, pin = canonicalize_name(requirement.name), requirement.specifier
        applies = requirement.marker is None or requirement.marker.evaluate({"extra": ""})
        # Vendors' images break some of their own pins; demanding those would fail every build.
        if pin and applies and name in versions and pin.contains(versions[name], prereleases=True):
            lines.add(f"{name}{pin}")
    return sorted(lines)


if __name__ == "__main__":
    print("\n".join(constraints(metadata.distributions())))
