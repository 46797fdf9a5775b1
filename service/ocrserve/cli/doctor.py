"""Check versions, weights, fonts, and each device op against its reference."""

import argparse
import ctypes.util
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ocrserve.cli.flags import add_settings, settings_from
from ocrserve.errors import StartupError
from ocrserve.host import VLLM_DISTRIBUTIONS, detect_device, installed_version, versions
from ocrserve.settings import Settings

OK, WARNING, FAILED = "ok", "warning", "FAILED"
TORCH_DEVICES = {"ascend": "npu", "cuda": "cuda", "cpu": "cpu"}
# Where PDFium looks for the fonts that a PDF names but does not embed.
FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts")
CJK_FONT = re.compile(r"cjk|wqy|sourcehan|uming|ukai|ipa.*gothic|droidsansfallback", re.IGNORECASE)

Findings = Iterator[tuple[str, str]]


def _versions(_: Settings) -> Findings:
    from ocrserve.engine.preflight import VLLM_RELEASE

    yield OK, ", ".join(f"{name} {version}" for name, version in versions().items())
    vllm = installed_version(*VLLM_DISTRIBUTIONS)
    if vllm and not vllm.startswith(f"{VLLM_RELEASE}."):
        yield WARNING, f"ocrserve is tested with vLLM {VLLM_RELEASE}, not {vllm}."
    if vllm and detect_device() == "cpu" and not ctypes.util.find_library("numa"):
        yield FAILED, "vLLM needs libnuma: run `apt-get install libnuma1`."


def _weights(settings: Settings) -> Findings:
    from ocrserve.dialects import DIALECTS
    from ocrserve.engine.preflight import plan

    found = plan(settings, tuple(DIALECTS))
    extension = "with" if found.extension else "without"
    yield OK, f"{found.model}: {found.architecture} on {found.device}, {extension} the extension"


def _fonts(_: Settings) -> Findings:
    fonts = [path.name for folder in FONT_FOLDERS for path in Path(folder).rglob("*.[ot]t[fc]")]
    if cjk := next(filter(CJK_FONT.search, fonts), None):
        yield OK, f"{len(fonts)} installed, {cjk} among them"
    else:
        remedy = "run `apt-get install fonts-noto-cjk`"
        yield WARNING, f"No CJK font, so PDFs that do not embed theirs lose text: {remedy}."


def _ops(settings: Settings) -> Findings:
    import torch

    from ocrserve_vllm.ops import check_ops

    device = TORCH_DEVICES[detect_device()]
    dtype = settings.engine_args.get("dtype", "float32" if device == "cpu" else "bfloat16")
    for check in check_ops(device, getattr(torch, dtype)):
        if check.fallback_reason:
            yield WARNING, f"{check.op} fell back to {check.backend}: {check.fallback_reason}"
        elif check.error is None:
            yield OK, f"{check.op} on the reference"
        else:
            timing = f"{check.milliseconds:.2f} ms (reference {check.reference_milliseconds:.2f})"
            yield OK, f"{check.op} on {check.backend}: error {check.error:.1e}, {timing}"


CHECKS: dict[str, Callable[[Settings], Findings]] = {
    "versions": _versions,
    "weights": _weights,
    "fonts": _fonts,
    "ops": _ops,
}


def _findings(check: Callable[[Settings], Findings], settings: Settings) -> Findings:
    try:
        yield from check(settings)
    except StartupError as error:
        yield FAILED, str(error)
    except Exception as error:  # A broken install is what this command is for.
        yield FAILED, f"{type(error).__name__}: {error}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)


def run(arguments: argparse.Namespace, rest: list[str]) -> int:
    settings = settings_from(arguments, rest)
    failed = False
    for name, check in CHECKS.items():
        for verdict, text in _findings(check, settings):
            print(f"{verdict:8}{name:9}{text}", flush=True)
            failed |= verdict == FAILED
    return int(failed)
