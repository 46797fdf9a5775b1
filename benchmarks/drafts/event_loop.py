"""The event loop's time a page on real pages and recorded answers, at a GPU's pace, with no GPU.

    python -m benchmarks.drafts.event_loop FOLDER [--every N]

FOLDER is as for `replay`. The whole service runs, with vLLM's front end, its engine process and
the scheduler and settings of a GPU. Only the model's steps are replaced, by `reciting`.
"""

import argparse
import json
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pypdfium2

from benchmarks.drafts.recorded import ANSWER_KEY, Recorded, answered_in
from benchmarks.drafts.replay import deepseek_tokenizer
from benchmarks.drafts.service import Service, run_as_served, serving
from ocrserve import logs
from ocrserve.dialects import DIALECTS
from ocrserve.engine import drafts, tuning
from ocrserve.engine.base import EngineInfo, Generation
from ocrserve.engine.vllm_engine import VllmEngine
from ocrserve.ingest import Source
from ocrserve.pipeline import service as pipeline_service
from ocrserve.pipeline.supervisor import Supervisor
from ocrserve.settings import Settings
from ocrserve_vllm.preprocess import PageViews
from ocrserve_vllm.standin import write_standin
from ocrserve_vllm.standin.tokenizer import EOS_ID

AS_ON_A_GPU = {
    "scheduler_cls": "benchmarks.drafts.reciting.RecitingScheduler",
    "worker_extension_cls": "benchmarks.drafts.reciting.RecitingWorker",
    "stream_interval": tuning.GPU_STREAM_INTERVAL,
    "max_num_seqs": tuning.MAX_WINDOW,
}
FILES_AT_ONCE = (1, 32)
WARM_UP_FILES = 4
KEY_STRIDE = 16


def key_of(views: PageViews) -> int:
    """From few pixels, since this too is on the event loop's clock."""
    return zlib.crc32(views.global_view[::KEY_STRIDE, ::KEY_STRIDE, 0].tobytes())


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


async def keyed(service: Service, pages: Sequence[Recorded]) -> dict[int, Recorded]:
    """An answer is to a whole page, so blank pages and those read in parts are left out."""
    ingestor, found = service.pipeline.ingestor, {}
    for page in pages:
        survey = await ingestor.survey(Source(page.pdf), page.number, service.pipeline.target)
        if len(survey.parts) == 1:
            view = await ingestor.view(survey, survey.parts[0])
            found.setdefault(key_of(view.slice.image), page)
    return found


def documents(pages: Sequence[Recorded], scratch: Path) -> list[bytes]:
    """Each PDF, with these of its pages alone."""
    made, path = [], scratch / "document.pdf"
    for pdf, own in groupby(pages, attrgetter("pdf")):
        with pypdfium2.PdfDocument(pdf) as source, pypdfium2.PdfDocument.new() as document:
            document.import_pages(source, [page.number - 1 for page in own])
            document.save(path)
        made.append(path.read_bytes())
    return made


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
        texts = [page.answer for page in by_key.values()]
        encoded = tokenizer.encode_batch(texts, add_special_tokens=False)
        await engine._llm.collective_rpc("recite", args=([[*a.ids, EOS_ID] for a in encoded],))
        files = documents(list(by_key.values()), scratch)
        await service.post(files[:WARM_UP_FILES])
        for at_once in FILES_AT_ONCE:
            run = await service.post(files, at_once)
            print(f"{len(files)} files, {at_once} at once: {json.dumps(run)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth PDF")
    arguments = parser.parse_args()
    recorded = answered_in(arguments.folder)
    taken = sorted({page.pdf for page in recorded})[:: arguments.every]
    logs.configure("text", "warning")
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(drafts, "with_drafts", as_on_a_gpu),
        patch.object(pipeline_service, "start_drafts", unchecked),
    ):
        run_as_served(measure([page for page in recorded if page.pdf in taken], Path(scratch)))


if __name__ == "__main__":
    main()
