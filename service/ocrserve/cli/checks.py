"""The checks of `ocrserve doctor`. Each imports what it needs, so that it fails alone."""

import asyncio
import ctypes.util
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ocrserve import host
from ocrserve.errors import StartupError
from ocrserve.settings import Settings

OK, WARNING, FAILED = "ok", "warning", "FAILED"
TORCH_DEVICES = {"ascend": "npu", "cuda": "cuda", "cpu": "cpu"}
# Where PDFium looks for the fonts that a PDF names but does not embed.
FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts")
CJK_FONT = re.compile(r"cjk|wqy|sourcehan|uming|ukai|ipa.*gothic|droidsansfallback", re.IGNORECASE)


@dataclass(frozen=True)
class CheckResult:
    verdict: str
    text: str
    details: dict[str, Any] = field(default_factory=dict)


CheckResults = Iterator[CheckResult]


class Checks:
    """In the order of `all()`: the later ones use what the engine's configuration has settled."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._plan: Any = None
        self._dtype: Any = None
        self._graphs = True

    def all(self) -> dict[str, Callable[[], CheckResults]]:
        names = ("versions", "weights", "engine", "fonts", "office", "ops", "encoder", "lines")
        return {name: getattr(self, name) for name in names}

    def versions(self) -> CheckResults:
        from ocrserve.engine.launch import set_environment

        yield CheckResult(OK, ", ".join(map(" ".join, host.versions().items())))
        set_environment(self.settings)  # Before torch is imported; it refuses what serving refuses.
        if host.detect_device() == "cpu" and not ctypes.util.find_library("numa"):
            yield CheckResult(FAILED, "vLLM needs libnuma: run `apt-get install libnuma1`.")

    def weights(self) -> CheckResults:
        from ocrserve.dialects import DIALECTS
        from ocrserve.engine.launch import with_flags
        from ocrserve.engine.preflight import plan

        self.settings = with_flags(self.settings)
        self._plan = found = plan(self.settings, tuple(DIALECTS))
        extension = "with" if found.extension else "without"
        text = f"{found.model}: {found.architecture} on {found.device}, {extension} the extension"
        yield CheckResult(OK, text, asdict(found))

    def engine(self) -> CheckResults:
        from ocrserve.dialects import DIALECTS
        from ocrserve.engine.launch import configure
        from ocrserve.engine.tuning import tune

        if (plan := self._plan) is None:
            yield CheckResult(
                WARNING, "vLLM's arguments are not checked without the model's files."
            )
            return
        tuning = tune(plan.device, plan.architecture, plan.extension)
        model = configure(self.settings, plan, tuning, tuple(DIALECTS)).model_config
        self._dtype, self._graphs = model.dtype, not model.enforce_eager
        yield CheckResult(OK, f"vLLM takes the arguments, and would run in {model.dtype}")

    def fonts(self) -> CheckResults:
        fonts = [path.name for folder in FONT_FOLDERS for path in Path(folder).rglob("*.[ot]t[fc]")]
        if cjk := next(filter(CJK_FONT.search, fonts), None):
            yield CheckResult(OK, f"{len(fonts)} installed, {cjk} among them")
        else:
            loss = "No CJK font, so PDFs that do not embed theirs lose text"
            yield CheckResult(WARNING, f"{loss}: run `apt-get install fonts-noto-cjk`.")

    def office(self) -> CheckResults:
        if self.settings.office:
            from ocrserve.office import problem

            reason = problem()
            yield CheckResult(FAILED if reason else OK, reason or "LibreOffice can run confined")

    def ops(self) -> CheckResults:
        from ocrserve_vllm.ops import check_ops

        device, dtype = self._device_and_dtype()
        for check in check_ops(device.type, dtype):
            verdict, text = OK, f"{check.op} on the reference"
            if check.fallback_reason:
                verdict = WARNING
                text = f"{check.op} fell back to {check.backend}: {check.fallback_reason}"
            elif check.error is not None:
                text = (
                    f"{check.op} on {check.backend}: error {check.error:.1e}, "
                    f"{check.milliseconds:.2f} ms (reference {check.reference_milliseconds:.2f})"
                )
            yield CheckResult(verdict, text, asdict(check))

    def encoder(self) -> CheckResults:
        from ocrserve_vllm.selfcheck import check_encoder

        check = check_encoder(*self._device_and_dtype(), graphs=self._graphs)
        text = f"whole, in {check.dtype}: error {check.error:.1e} against the CPU"
        if check.error <= check.tolerance:
            yield CheckResult(OK, f"{text}, {check.milliseconds:.0f} ms", asdict(check))
        else:
            remedy = "try --no-fused-ops, then another --dtype"
            yield CheckResult(
                FAILED, f"{text}, above {check.tolerance:.0e}: {remedy}.", asdict(check)
            )

    def lines(self) -> CheckResults:
        from ocrserve.ingest import Ingestor
        from ocrserve.lines import LineReader

        reader = LineReader(self.settings, Ingestor(self.settings).submit)

        async def try_its_device() -> None:
            await reader.start(host.detect_device())
            await reader.close()

        asyncio.run(try_its_device())
        details = {"device": reader.device, "fallback_reason": reader.fallback_reason}
        if reader.fallback_reason:
            text = f"The line reader fell back to the CPU: {reader.fallback_reason}"
            yield CheckResult(WARNING, text, details)
        else:
            yield CheckResult(OK, f"the line reader's device is {reader.device}", details)

    def _device_and_dtype(self) -> tuple[Any, Any]:
        import torch

        from ocrserve.engine.launch import import_vllm, serving_dtype
        from ocrserve_vllm.selfcheck import open_device

        if self._dtype is None:
            asked = self.settings.engine_args.get("dtype", "auto")
            with suppress(StartupError):  # The ops can be checked without vLLM.
                import_vllm(self.settings)
                asked = serving_dtype(asked)
            self._dtype = getattr(torch, "bfloat16" if asked == "auto" else asked)
        return open_device(TORCH_DEVICES[host.detect_device()]), self._dtype
