"""Check versions, weights, engine arguments and fonts, and try our networks on this device."""

import argparse
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from ocrserve import logs
from ocrserve.cli.checks import FAILED, CheckResult, CheckResults, Checks
from ocrserve.cli.flags import add_settings, settings_from
from ocrserve.cli.report import SETTINGS, DoctorReport
from ocrserve.errors import StartupError


def _findings(check: Callable[[], CheckResults]) -> CheckResults:
    try:
        yield from check()
    except StartupError as error:
        yield CheckResult(FAILED, str(error))
    except Exception as error:  # A broken install is what this command is for.
        yield CheckResult(FAILED, f"{type(error).__name__}: {error}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report",
        type=Path,
        metavar="FILE",
        help="Also write all that is found as JSON, without secrets, to send with a bug report.",
    )
    add_settings(parser)


def run(arguments: argparse.Namespace, rest: list[str]) -> int:
    given = [f"{name}={value}" for name, value in vars(arguments).items()]
    report = DoctorReport(arguments.report, [*given, *rest])
    try:
        settings = settings_from(arguments, rest)
    except StartupError as error:
        refusal = asdict(CheckResult(FAILED, str(error)))
        report.write(ok=False, checks=[{"name": "settings", "findings": [refusal]}])
        raise
    logs.configure("text", settings.log_level if "log_level" in arguments else "error")
    report.write(settings={name: getattr(settings, name) for name in SETTINGS})
    failed = False
    for name, check in Checks(settings).all().items():
        report.write(ok=False, running=name)
        began, findings = time.monotonic(), []
        for finding in _findings(check):
            print(f"{finding.verdict:8}{name:9}{finding.text}", flush=True)
            failed |= finding.verdict == FAILED
            findings.append(asdict(finding))
        seconds = round(time.monotonic() - began, 3)
        report.content["checks"].append({"name": name, "seconds": seconds, "findings": findings})
    report.write(ok=not failed, running=None)
    return int(failed)
