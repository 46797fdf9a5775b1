"""The file that `ocrserve doctor --report` writes: all that it found, and no secret."""

import json
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ocrserve import __version__, host
from ocrserve.errors import StartupError

HIDDEN = "[hidden]"
# Named one by one, so that a new setting or variable stays out until it is known to be safe.
SETTINGS = ("model", "revision", "extension", "fused_ops", "drafts", "line_reader", "office")
VARIABLES = (
    *("ASCEND_RT_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS"),
    *("PYTORCH_NPU_ALLOC_CONF", "TASK_QUEUE_ENABLE", "VLLM_USE_V2_MODEL_RUNNER"),
)
_SECRET_NAME = r"(?:token|keys?|secret|password|database.url|webhook.url)"
_SECRET_VARIABLE = re.compile(rf"{_SECRET_NAME}(_|$)", re.IGNORECASE)
# As a flag, or as a member of the JSON in `--engine-args`.
_SECRET_ARGUMENT = re.compile(rf"{_SECRET_NAME}[\"=: ]+([^\s\"]+)", re.IGNORECASE)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 6  # Hiding a shorter value would also hide ordinary words and numbers.


class DoctorReport:
    """Written again after each change, so that it survives a crash in a driver."""

    def __init__(self, path: Path | None, command_line: Sequence[str]) -> None:
        self._path = path
        words = [*command_line, os.environ.get("OCRSERVE_ENGINE_ARGS", "")]
        values = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
        values += _SECRET_ARGUMENT.findall(" ".join(words))
        parts = {part for value in values for part in (value, *re.split(r"[,\s]+", value))}
        self._secrets = sorted((p for p in parts if len(p) >= _SHORTEST_SECRET), key=len)[::-1]
        self.content: dict[str, Any] = {
            "ocrserve": __version__,
            "python": platform.python_version(),
            "system": platform.platform(),
            "versions": host.versions(),
            "device": host.detect_device(),
            "chips": host.chips(),
            "driver": host.driver_version(),
            "cpus": host.available_cpus(),
            "checks": [],
        }

    def write(self, **changes: Any) -> None:
        self.content |= changes
        if self._path is None:
            return
        environment = {name: os.environ[name] for name in VARIABLES if name in os.environ}
        content = self._cleaned(self.content | {"environment": environment})
        try:
            self._path.write_text(json.dumps(content, indent=2) + "\n")
        except OSError as error:
            raise StartupError(
                f"Cannot write {self._path} ({error.strerror}): give --report another path."
            ) from error

    def _cleaned(self, value: Any) -> Any:
        """A library's error can quote what it was given."""
        if isinstance(value, dict):
            return {name: self._cleaned(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self._cleaned(each) for each in value]
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, HIDDEN)
            return _URL_CREDENTIALS.sub(HIDDEN, value)
        return None if value == float("inf") else value  # JSON has no infinity.
