"""Speculative decoding: where it is on, how vLLM is set up for it, and how scripts reach it."""

import asyncio
import functools
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ocrserve.engine.base import Draft
from ocrserve.engine.preflight import OCR2, Plan
from ocrserve.engine.tuning import SMALL_ARCHITECTURES, Tuning, is_hopper, uncompiled_graphs
from ocrserve.settings import Device, Settings
from ocrserve.witness import Line
from ocrserve.workers.chain import Calls
from ocrserve_vllm import releases
from ocrserve_vllm.drafts.script import DRAFT_KEY, MOST_DRAFTED, ScriptEncoder

FASTER_FOR: Mapping[Device, Collection[str]] = {
    "cuda": {OCR2, *SMALL_ARCHITECTURES},
    "cpu": SMALL_ARCHITECTURES,
}
"""The models for which drafts were measured to be faster, and so are on by default."""

WORKER = {"worker_extension_cls": "ocrserve_vllm.drafts.worker.DraftingWorker"}
_ON_THE_DEVICE = {"scheduler_cls": "ocrserve_vllm.drafts.scheduler.DraftScheduler"}
_FROM_THE_HOST = {
    # The plugin replaces this proposer's drafts with its own, and puts the ban back.
    "speculative_config": {
        "method": "ngram",
        "num_speculative_tokens": MOST_DRAFTED,
        "prompt_lookup_max": 1,
    },
    "logits_processors": None,
    "per_request_spec_decode_metrics": "summary",
}
_OWN_ARGUMENTS = {*WORKER, *_ON_THE_DEVICE, *_FROM_THE_HOST, "spec_method", "async_scheduling"}

log = logging.getLogger(__name__)


def with_drafts(tuning: Tuning, device: Device) -> Tuning:
    # On NVIDIA a round is a graph of its own, so torch.compile would mostly slow the start.
    on_the_device = _ON_THE_DEVICE | uncompiled_graphs(tuning.page_window)
    arguments = WORKER | (on_the_device if device == "cuda" else _FROM_THE_HOST)
    return replace(tuning, engine_args=tuning.engine_args | arguments)


def _is_default(settings: Settings, plan: Plan) -> bool:
    return (
        plan.architecture in FASTER_FOR.get(plan.device, ())
        and settings.engine_args.get("tensor_parallel_size", settings.tensor_parallel_size) == 1
        # Past its end an answer repeats itself, so drafts would flatter the figures.
        and settings.benchmark_tokens is None
        and (plan.device != "cuda" or is_hopper())
    )


def _obstacle(settings: Settings, plan: Plan) -> str | None:
    if not plan.extension:
        return "they need the extension"
    if releases.installed() != releases.FUSED_DECODE:
        return f"they need vLLM {releases.FUSED_DECODE}"
    if taken := sorted(_OWN_ARGUMENTS & settings.engine_args.keys()):
        return f"they do not work with --{taken[0].replace('_', '-')}"
    return None


def lines_at_hand(draft: Draft | None) -> Sequence[Line] | None:
    """None while they are still being read."""
    if draft is None or draft.lines is None:
        return ()
    return draft.lines.result() if draft.lines.done() else None


class Drafter:
    """The engine's side of drafting. While it is off, it changes nothing."""

    def __init__(self, settings: Settings, plan: Plan) -> None:
        wanted = _is_default(settings, plan) if settings.drafts is None else settings.drafts
        obstacle = _obstacle(settings, plan) if wanted else None
        self.active = wanted and not obstacle
        self.fallback_reason = obstacle if settings.drafts else None
        self._device, self._was_asked_for = plan.device, bool(settings.drafts)
        self._llm: Any = None
        self._encoder: ScriptEncoder
        self._writers = ThreadPoolExecutor(thread_name_prefix="scripts")
        """One thread could not tokenise scripts as fast as a GPU takes pages."""

    def tune(self, tuning: Tuning) -> Tuning:
        return with_drafts(tuning, self._device) if self.active else tuning

    async def start(self, llm: Any) -> None:
        if not self.active:
            return
        self._llm, tokenizer = llm, llm.renderer.tokenizer.backend_tokenizer
        self._encoder = await asyncio.to_thread(lambda: ScriptEncoder(tokenizer.to_str()))
        numbers = self._encoder.number_tokens()
        _keep_counts_in_merged_outputs()
        refusals = await llm.collective_rpc("ocrserve_start_drafts", args=(numbers,))
        for reason, is_failure in filter(None, refusals):
            self.active = False
            self.fallback_reason = reason if is_failure or self._was_asked_for else None

    def arguments(
        self, draft: Draft | None, lines: Sequence[Line], key: str
    ) -> Calls[dict[str, Any]]:
        """The request's extra arguments."""
        if draft is None or not self.active:
            return {}
        script = yield self._writers.submit(self._pack, draft, lines)
        return {DRAFT_KEY: {"key": key, "script": script}}

    @contextmanager
    def revising(self, draft: Draft | None, key: str) -> Iterator[None]:
        """Sends a better script after the request, once the draft's lines have come."""
        task = asyncio.create_task(self._revise(draft, key)) if draft and self.active else None
        try:
            yield
        finally:
            if task:
                task.cancel()

    def _pack(self, draft: Draft, lines: Sequence[Line]) -> bytes:
        try:
            return self._encoder.pack(draft.script(lines))
        except Exception as error:  # A page is read without its script all the same.
            log.warning("A page could not be drafted: %s", type(error).__name__)
            return b""

    async def _revise(self, draft: Draft, key: str) -> None:
        assert draft.lines is not None
        if not (lines := await asyncio.shield(draft.lines)):
            return  # The first script was written from none too.
        packed = await asyncio.wrap_future(self._writers.submit(self._pack, draft, lines))
        try:
            await self._llm.collective_rpc("ocrserve_revise_script", args=(key, packed))
        except Exception as error:  # If the engine has died, the request itself reports it.
            log.warning("A script did not reach the engine: %s", type(error).__name__)


@functools.cache
def _keep_counts_in_merged_outputs() -> None:
    """A busy event loop gets several outputs as one, and vLLM's merging drops the counts."""
    from vllm.outputs import RequestOutput

    merge = RequestOutput.add

    def add(earlier: Any, later: Any, aggregate: bool) -> None:
        merge(earlier, later, aggregate)
        earlier.outputs[0].spec_decode_metrics = later.outputs[0].spec_decode_metrics

    RequestOutput.add = add


def counts(completion: Any) -> tuple[int, int]:
    """The tokens that were drafted, and those accepted. They come with a request's last output."""
    if (found := getattr(completion, "spec_decode_metrics", None)) is None:
        return 0, 0
    return found.num_draft_tokens, sum(each * steps for each, steps in enumerate(found.histogram))
