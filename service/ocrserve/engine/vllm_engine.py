"""The engine protocol on vLLM's AsyncLLMEngine."""

import asyncio
import contextvars
import logging
import threading
import uuid
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import aclosing
from functools import lru_cache
from typing import Any, TypeVar

from ocrserve.engine import drafts, preflight, progress
from ocrserve.engine.base import Chunk, EngineInfo, Generation, Kernel
from ocrserve.engine.detokenizer import Detokenizer, is_context_free, token_texts
from ocrserve.engine.launch import launch, with_flags
from ocrserve.engine.releases import installed_release
from ocrserve.engine.tuning import tune
from ocrserve.errors import EngineFailed, PageError
from ocrserve.host import versions
from ocrserve.settings import Settings
from ocrserve.witness import Line
from ocrserve.workers.chain import Calls, Chain
from ocrserve_vllm.idefics3_tiles import TILE_SIDE
from ocrserve_vllm.prompts import with_one_bos

SAMPLING_SEED = 0
"""A retry that samples gives the same text each time."""
PROMPTS_KEPT = 16

log = logging.getLogger(__name__)
T = TypeVar("T")


async def _in_daemon_thread(function: Callable[..., T], *args: Any) -> T:
    """A pool's thread would hold the process open if it is stopped while the model loads."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(function(*args))
        except Exception as error:
            result.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=[run], name=function.__name__, daemon=True).start()
    return await asyncio.wrap_future(result)


def _chunk(output: Any, detokenizer: Detokenizer | None) -> Chunk:
    completion = output.outputs[0]
    if completion.finish_reason not in (None, "stop", "length"):
        raise RuntimeError(f"the reading ended with {completion.finish_reason}")
    chosen = [
        options[token]
        for token, options in zip(completion.token_ids, completion.logprobs or (), strict=False)
    ]
    drafted, accepted = drafts.counts(completion)
    text = completion.text
    if detokenizer:
        text = detokenizer.feed(completion.token_ids, completion.finish_reason)
    return Chunk(
        text=text,
        tokens=len(completion.token_ids),
        prompt_tokens=len(output.prompt_token_ids or ()),
        logprobs=tuple((len(token.decoded_token or ""), token.logprob) for token in chosen),
        finish=completion.finish_reason,
        drafted=drafted,
        accepted=accepted,
    )


def _tiles_as_the_workers_do(model: Any) -> bool:
    """Another checkpoint of granite's architecture, or the user, may ask for other tiles."""
    return model.architecture == preflight.OCR2 or (
        model.architecture == preflight.IDEFICS3
        and model.hf_config.vision_config.image_size == TILE_SIDE
        and not model.multimodal_config.mm_processor_kwargs
    )


def prompt_tokens(tokenizer: Any, generation: Generation) -> list[int]:
    """With exactly one BOS, whether or not the tokenizer's post-processor would add one."""
    if generation.chat:  # The template writes all the special tokens that its model expects.
        content = [{"type": "image"}, {"type": "text", "text": generation.prompt}]
        text = tokenizer.apply_chat_template(
            [{"role": "user", "content": content}], tokenize=False, add_generation_prompt=True
        )
        return tokenizer.encode(text, add_special_tokens=False)
    tokens = tokenizer.encode(generation.prompt, add_special_tokens=False)
    return with_one_bos(tokens, tokenizer.bos_token_id)


class VllmEngine:
    def __init__(self, settings: Settings, architectures: Collection[str]) -> None:
        self._settings = settings
        self._architectures = architectures
        self._llm: Any = None
        self._drafter: drafts.Drafter
        self._prompt_tokens = lru_cache(PROMPTS_KEPT)(self._encode)

    async def start(self) -> EngineInfo:
        settings = await _in_daemon_thread(with_flags, self._settings)
        progress.enter(progress.Stage.PREFLIGHT)
        plan = await _in_daemon_thread(preflight.plan, settings, self._architectures)
        max_num_seqs = settings.engine_args.get("max_num_seqs")
        self._drafter = await _in_daemon_thread(drafts.Drafter, settings, plan)
        tuning = self._drafter.tune(
            tune(plan.device, plan.architecture, plan.extension, max_num_seqs)
        )
        log.info("Loading %s on %s; this takes a minute or more", plan.model, plan.device)
        self._llm = await _in_daemon_thread(launch, settings, plan, tuning, self._architectures)
        await self._drafter.start(self._llm)
        if is_context_free(tokenizer := self._llm.renderer.tokenizer):
            await _in_daemon_thread(token_texts, tokenizer.backend_tokenizer)
        info = await self._describe(plan)
        if tuning.can_ban and not info.can_ban:
            log.warning("These engine arguments rule out the n-gram ban, which ends short loops")
        return info

    async def _describe(self, plan: preflight.Plan) -> EngineInfo:
        """From the engine as it started: the user's arguments and vLLM itself overrule tuning."""
        config = self._llm.vllm_config
        model, parallel = config.model_config, config.parallel_config
        reports = await self._llm.collective_rpc("ocrserve_kernels") if plan.extension else []
        kernels = tuple(dict.fromkeys(Kernel(**kernel) for report in reports for kernel in report))
        can_ban = installed_release(plan.device).ban_processor in (model.logits_processors or ())
        if plan.extension and not can_ban:
            can_ban = any(await self._llm.collective_rpc("ocrserve_sampler_bans"))
        # granite-docling has kernels of ours only on a CPU.
        extension = bool(kernels) or (plan.extension and model.architecture == preflight.IDEFICS3)
        return EngineInfo(
            model=plan.model,
            architecture=model.architecture,
            device=plan.device,
            dtype=str(model.dtype).removeprefix("torch."),
            page_window=config.scheduler_config.max_num_seqs * parallel.data_parallel_size,
            extension=extension,
            takes_views=extension and _tiles_as_the_workers_do(model),
            can_ban=can_ban,
            kernels=kernels,
            versions=versions(),
            tensor_parallel_size=parallel.tensor_parallel_size,
            max_model_len=model.max_model_len,
            drafts=self._drafter.active,
            drafts_fallback_reason=self._drafter.fallback_reason,
        )

    @property
    def alive(self) -> bool:
        return self._llm is None or not self._llm.errored

    async def generate(self, generation: Generation) -> AsyncGenerator[Chunk, None]:
        request_id, renderer = uuid.uuid4().hex, self._llm.renderer
        lines = drafts.lines_at_hand(generation.draft)
        try:
            request = Chain(self._request(generation, lines or (), request_id))
            prompt, sampling = await asyncio.wrap_future(request)
            detokenizer = None if sampling.detokenize else Detokenizer(renderer.tokenizer)
            with self._drafter.revising(generation.draft if lines is None else None, request_id):
                async with aclosing(self._llm.generate(prompt, sampling, request_id)) as outputs:
                    async for output in outputs:
                        yield _chunk(output, detokenizer)
        except Exception as error:
            if not self.alive:
                raise EngineFailed("The engine died.") from error
            cause = error.__cause__ or error
            # Only the type: vLLM's messages can quote the prompt.
            log.error("The engine refused a page: %s", type(cause).__name__)
            reason = str(cause).partition("\n")[0]
            raise PageError(
                "engine_refused",
                f"The model could not take this page ({reason}). Send it again, or as a PNG.",
            ) from error

    async def close(self) -> None:
        if self._llm is not None:
            # Left running, vLLM's reader would log the orderly end of its engine as a crash.
            if self._llm.output_handler is not None:
                self._llm.output_handler.cancel()
            await _in_daemon_thread(self._llm.shutdown)
            from vllm import envs

            envs.disable_envs_cache()  # The next engine may have other settings.

    def _encode(self, prompt: str, chat: bool) -> list[int]:
        return prompt_tokens(self._llm.renderer.tokenizer, Generation(prompt, None, chat))

    def _request(
        self, generation: Generation, lines: Sequence[Line], request_id: str
    ) -> Calls[tuple[Any, Any]]:
        """The rendered prompt and its sampling."""
        renderer = self._llm.renderer
        # vLLM's input processing is safe only on this thread of its own.
        (prompt,) = yield renderer._mm_executor.submit(
            lambda: renderer.render_cmpl([self._prompt(generation, request_id)])
        )
        sampling = self._sampling(generation)
        if script := (yield from self._drafter.arguments(generation.draft, lines, request_id)):
            sampling.extra_args = (sampling.extra_args or {}) | script
        return prompt, sampling

    def _prompt(self, generation: Generation, request_id: str) -> dict[str, Any]:
        return {
            "prompt_token_ids": list(self._prompt_tokens(generation.prompt, generation.chat)),
            "multi_modal_data": {"image": generation.image},
            "multi_modal_uuids": {"image": [request_id]},  # Or vLLM would hash the pixels.
            "mm_processor_kwargs": dict(generation.processor_args),
        }

    def _sampling(self, generation: Generation) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        extra, tokenizer = None, self._llm.renderer.tokenizer
        if ban := generation.ban:
            encoded = [tokenizer.encode(text, add_special_tokens=False) for text in ban.exempt]
            exempt = [ids[0] for ids in encoded if len(ids) == 1]
            extra = {"ocrserve_ban": {"size": ban.size, "window": ban.window, "exempt": exempt}}
        return SamplingParams(
            temperature=generation.temperature,
            seed=SAMPLING_SEED if generation.temperature else None,
            repetition_penalty=generation.repetition_penalty,
            max_tokens=generation.max_tokens,
            ignore_eos=generation.ignore_eos,
            logprobs=0 if generation.logprobs else None,
            # A token's probability comes with that token's own text.
            detokenize=generation.logprobs or not is_context_free(tokenizer),
            skip_special_tokens=False,
            spaces_between_special_tokens=False,
            output_kind=RequestOutputKind.DELTA,
            extra_args=extra,
            skip_clone=True,
        )
