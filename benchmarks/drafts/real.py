"""Drafts on real weights and real pages: steps, pages per second, and how many answers differ.

    python -m benchmarks.drafts.real FILE... [--model FOLDER]

On NVIDIA one engine serves every side. Elsewhere drafts change its configuration, so two start.
"""

import argparse
import hashlib
import json
import tempfile
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.drafts.service import run_as_served, serving
from ocrserve import logs
from ocrserve.dialects import DIALECTS
from ocrserve.engine.base import Chunk, Generation
from ocrserve.engine.preflight import CPU_MODEL
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.host import detect_device
from ocrserve.settings import Settings
from ocrserve_vllm.idefics3_tiles import PageTiles

FILES_AT_ONCE, FEW_AT_ONCE = 32, 8
WARM_UP_FILES = 2


def overview(image: Any) -> np.ndarray:
    if isinstance(image, PageTiles):
        return image.pixels[-1, 0]
    return np.asarray(getattr(image, "global_view", image))


class RecordingEngine(VllmEngine):
    answers: dict[str, str]
    """The raw answer for each picture."""
    steps: dict[str, int]
    """For each answer that ended. vLLM does not say what it accepted of a loop that is stopped."""

    async def generate(self, generation: Generation) -> AsyncGenerator[Chunk, None]:
        pixels = overview(generation.image)
        key = hashlib.sha1(pixels[::4, ::4].tobytes(), usedforsecurity=False).hexdigest()
        text, tokens = "", 0
        async with aclosing(super().generate(generation)) as chunks:
            async for chunk in chunks:
                self.answers[key] = text = text + chunk.text
                tokens += chunk.tokens
                if chunk.finish:
                    self.steps[key] = tokens - chunk.accepted
                yield chunk


def differing(one: dict[str, str], other: dict[str, str]) -> int:
    """A loop is stopped at the end of a chunk, so only the common length is compared."""
    return sum(not (one[k].startswith(other[k]) or other[k].startswith(one[k])) for k in one)


def cpu_seconds() -> float:
    """Of this process and its children: on a busy host it says more than the clock."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def measure(arguments: argparse.Namespace, scratch: Path) -> None:
    files, runs, answers, steps = [path.read_bytes() for path in arguments.files], {}, {}, {}
    plain, drafted = ("plain", False, FILES_AT_ONCE), ("drafted", True, FILES_AT_ONCE)
    on_cuda = detect_device() == "cuda"
    engines: list[Any] = (
        [[plain, drafted, ("few", False, FEW_AT_ONCE)]] if on_cuda else [[plain], [drafted]]
    )
    for sides in engines:
        settings = Settings(
            model=arguments.model,
            drafts=drafted in sides,
            known_image=False,
            max_retries=0,
            engine_args=arguments.engine_args,
            data_dir=scratch / sides[0][0],
        )
        engine = RecordingEngine(settings, tuple(DIALECTS))
        engine.answers, engine.steps = {}, {}
        async with serving(settings, engine) as service:
            if on_cuda:
                await service.post(files[:WARM_UP_FILES])
            for name, is_drafted, at_once in sides:
                service.set_drafts(is_drafted)
                answers[name] = engine.answers = {}
                steps[name] = engine.steps = {}
                before = cpu_seconds()
                runs[name] = await service.post(files, at_once)
                runs[name]["cpu_seconds"] = round(cpu_seconds() - before, 1)
                print(f"measured {name}: {json.dumps(runs[name])}", flush=True)
    ended = steps["plain"].keys() & steps["drafted"].keys()
    many, few = (sum(steps[name][key] for key in ended) for name in ("plain", "drafted"))
    print(f"Steps of the {len(ended)} answers that ended: {many} over {few} is {many / few:.2f}")
    for measured in ("seconds", "cpu_seconds"):
        ratio = runs["plain"][measured] / runs["drafted"][measured]
        print(f"{measured}, plain over drafted: {ratio:.2f}")
    for name, label in (("drafted", "with drafts"), ("few", "in smaller batches, without drafts")):
        if name in answers:
            count = differing(answers["plain"], answers[name])
            print(f"Answers that differ {label}: {count} of {len(answers['plain'])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--model", default=CPU_MODEL)
    parser.add_argument("--engine-args", type=json.loads, default={}, help="JSON, for every side")
    logs.configure("text", "info")
    with tempfile.TemporaryDirectory() as scratch:
        run_as_served(measure(parser.parse_args(), Path(scratch)))


if __name__ == "__main__":
    main()
