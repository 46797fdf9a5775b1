"""The event loop's time a page on real pages and recorded answers, at a GPU's pace, with no GPU.

    python -m benchmarks.drafts.event_loop FOLDER [--every N]

FOLDER is as for `replay`. The whole service runs, with vLLM's front end, its engine process and
the scheduler and settings of a GPU. Only the model's steps are replaced, by `reciting`.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.drafts.recorded import ANSWER_KEY, Recorded
from benchmarks.drafts.recorded_pages import every_nth_pdf, key_of, keyed, post_files
from benchmarks.drafts.replay import answer_tokens, deepseek_tokenizer
from benchmarks.drafts.service import run_as_served, serving
from ocrserve import logs
from ocrserve.dialects import DIALECTS
from ocrserve.engine import drafts, tuning
from ocrserve.engine.base import EngineInfo, Generation
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.pipeline import service as pipeline_service
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.settings import Settings
from ocrserve_vllm.standin import write_standin

AS_ON_A_GPU = {
    "scheduler_cls": "benchmarks.drafts.reciting.RecitingScheduler",
    "worker_extension_cls": "benchmarks.drafts.reciting.RecitingWorker",
    "stream_interval": tuning.GPU_STREAM_INTERVAL,
    "max_num_seqs": tuning.MAX_WINDOW,
}


class RecitingEngine(VllmEngine):
    answer_of: dict[int, int]

    def _sampling(self, generation: Generation) -> Any:
        sampling = super()._sampling(generation)
        sampling.extra_args = {ANSWER_KEY: self.answer_of[key_of(generation.image)]}
        return sampling


def as_on_a_gpu(tuned: tuning.Tuning, device: str) -> tuning.Tuning:
    return replace(tuned, engine_args=tuned.engine_args | AS_ON_A_GPU)


async def unchecked(engine: Supervisor, info: EngineInfo) -> EngineInfo:
    """There is no model whose answer drafts could change."""
    engine.drafting = True
    return info


async def measure(pages: Sequence[Recorded], scratch: Path) -> None:
    model, tokenizer = scratch / "stand-in", deepseek_tokenizer()
    write_standin(model, small=True, weights=True)
    tokenizer.save(str(model / "tokenizer.json"))
    settings = Settings(
        model=str(model),
        stand_in=True,
        drafts=True,
        known_image=False,
        max_retries=0,
        data_dir=scratch / "data",
    )
    engine = RecitingEngine(settings, tuple(DIALECTS))
    async with serving(settings, engine) as service:
        by_key = await keyed(service, pages)
        engine.answer_of = {key: index for index, key in enumerate(by_key)}
        answers = answer_tokens(tokenizer, [page.answer for page in by_key.values()])
        await engine._llm.collective_rpc("recite", args=(answers,))
        runs = await post_files(service, list(by_key.values()), scratch)
        for name, run in runs.items():
            print(f"{name}: {json.dumps(run)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth PDF")
    arguments = parser.parse_args()
    pages = every_nth_pdf(arguments.folder, arguments.every)
    logs.configure("text", "warning")
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(drafts, "with_drafts", as_on_a_gpu),
        patch.object(pipeline_service, "start_drafts", unchecked),
    ):
        run_as_served(measure(pages, Path(scratch)))


if __name__ == "__main__":
    main()
