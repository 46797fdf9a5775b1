"""The baselines: vLLM without our plugin or our settings. Pages are rendered before the clock."""

import os
import time
from itertools import cycle, islice
from typing import Any

from benchmarks.sides.job import (
    A4_PROMPT_TOKENS,
    ALONE_REPEATS,
    WARM_UP_PAGES,
    WARM_UP_TOKENS,
    Job,
    render,
)
from ocrserve.dialects import DIALECTS
from ocrserve.ingest import Source, Target
from ocrserve.ingest.pages import rasterise
from ocrserve.options import Mode

ENVIRONMENT = {
    "OCRSERVE_EXTENSION": "0",
    # vLLM 0.30's own SAM kernel does not compile on Triton 3.6 without it.
    "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS": "1",
}
INSTRUCTED_SCALE = 144 / 72
INSTRUCTED_ARGS = {"enable_prefix_caching": False, "mm_processor_cache_gb": 0}
STOCK_BAN = "vllm.model_executor.models.deepseek_ocr:NGramPerReqLogitsProcessor"
BAN_ARGS = {"ngram_size": 20, "window_size": 50, "whitelist_token_ids": [128821, 128822]}
# These shorten the start, and leave the speed of a running engine as it is.
QUICK_START = {"limit_mm_per_prompt": {"image": 1}, "kernel_config": {"enable_jit_warmup": False}}
QUICK_CPU_START = {"skip_mm_profiling": True, "kv_cache_memory_bytes": 2**30}
SLIP_TOKENS = 256
"""vLLM warms up on a step of the largest size, which takes minutes without bf16."""
CACHE_BYTES_PER_TOKEN = 60 * 1024
INSTRUCTED_IN_FLIGHT = 112
"""Pages arrive so slowly there that the first are finished long before the last are in."""
DISTINCT_PREPROCESSED = 32
"""Each takes 43 MB, so they are reused under new names, which no cache knows."""


class Stock:
    def __init__(self, job: Job, arguments: dict[str, Any], extra_args: Any = None) -> None:
        from vllm import LLM, SamplingParams

        self.job = job
        self.llm = LLM(job.model, **(QUICK_START | arguments | job.engine_args))
        self.dialect = DIALECTS[self.llm.model_config.architecture]
        self.sampling = SamplingParams(
            temperature=0,
            max_tokens=job.tokens,
            ignore_eos=True,
            skip_special_tokens=False,
            extra_args=extra_args,
        )

    def prompts(self, count: int) -> list[dict[str, Any]]:
        return self.prompts_for(render(self.job.document(count), INSTRUCTED_SCALE))

    def prompts_for(self, images: list[Any]) -> list[dict[str, Any]]:
        text = self.dialect.prompt(Mode.LAYOUT)
        if self.dialect.chat:
            content = [{"type": "image"}, {"type": "text", "text": text}]
            text = self.llm.get_tokenizer().apply_chat_template(
                [{"role": "user", "content": content}], tokenize=False, add_generation_prompt=True
            )
        return [
            {
                "prompt": text,
                "multi_modal_data": {"image": image},
                "mm_processor_kwargs": dict(self.dialect.processor_args(max(image.size))),
            }
            for image in images
        ]

    def warm_up(self, prompts: list[Any]) -> None:
        brief = self.sampling.clone()
        brief.max_tokens = WARM_UP_TOKENS
        self.llm.generate(prompts, brief, use_tqdm=False)

    def warm_up_kernels(self) -> None:
        """Triton compiles a variant for odd and even, short and long steps."""
        self.warm_up(self.prompts(WARM_UP_PAGES))
        (prompt,) = self.job.text_prompts(1)
        for length in (1024, 1025):
            self.warm_up([{"prompt_token_ids": prompt[:length]}])
        self.warm_up(text_only(self.job, self.job.stock_pages))

    def run(self, name: str, prompts: list[Any]) -> None:
        with self.job.timed(name, len(prompts)) as notes:
            notes["prompt_tokens"] = self._generate(prompts)

    def run_alone(self, name: str) -> None:
        seconds = []
        for prompt in self.prompts(ALONE_REPEATS):
            started = time.perf_counter()
            self._generate([prompt])
            seconds.append(time.perf_counter() - started)
        self.job.record(name, {"pages": 1, "seconds": min(seconds), "each": seconds})

    def run_preprocessed(self, name: str) -> None:
        from vllm.sampling_params import RequestOutputKind

        count, engine = self.job.stock_pages, self.llm.llm_engine
        distinct = self.llm.renderer.render_cmpl(self.prompts(min(count, DISTINCT_PREPROCESSED)))
        sampling = self.sampling.clone()
        sampling.output_kind = RequestOutputKind.FINAL_ONLY
        with self.job.timed(name, count):
            for index, prompt in enumerate(islice(cycle(distinct), count)):
                renamed = prompt | {"mm_hashes": {"image": [f"{name}-{index}"]}}
                engine.add_request(f"{name}-{index}", renamed, sampling)
            outputs = []
            while engine.has_unfinished_requests():
                outputs += engine.step()
        self.job.check_lengths([len(output.outputs[0].token_ids) for output in outputs])

    def _generate(self, prompts: list[Any]) -> int:
        outputs = self.llm.generate(prompts, self.sampling, use_tqdm=False)
        self.job.check_lengths([len(output.outputs[0].token_ids) for output in outputs])
        return len(outputs[0].prompt_token_ids)


def text_only(job: Job, count: int) -> list[dict[str, Any]]:
    return [{"prompt_token_ids": ids} for ids in job.text_prompts(count)]


def accelerator_args(job: Job, pages: int) -> dict[str, Any]:
    if not job.together:
        return INSTRUCTED_ARGS
    # Room for these pages at their full length, and for the unused end of each one's last block.
    cache = pages * (A4_PROMPT_TOKENS + job.tokens + 32) * CACHE_BYTES_PER_TOKEN
    return INSTRUCTED_ARGS | {"kv_cache_memory_bytes": cache, "gpu_memory_utilization": 0.3}


def measure_defaults(job: Job) -> None:
    one_slip = job.stock_pages == 1
    step_size = {"max_num_batched_tokens": SLIP_TOKENS} if one_slip else {}
    stock = Stock(job, QUICK_CPU_START | step_size)
    stock.warm_up([{"prompt_token_ids": job.text_prompts(1)[0][:16]}])
    # The very pixels that the service gives its engine.
    source = Source(job.scratch / "stock.pdf")
    target = Target(job.render_side or stock.dialect.render_side)
    source.path.write_bytes(job.document(job.stock_pages))
    rasters = [rasterise(source, index + 1, target, 0) for index in range(job.stock_pages)]
    stock.run("defaults", stock.prompts_for([raster.slices[0].image for raster in rasters]))


def measure_instructed(job: Job) -> None:
    arguments = accelerator_args(job, min(job.stock_pages, INSTRUCTED_IN_FLIGHT))
    stock = Stock(job, arguments | {"logits_processors": [STOCK_BAN]}, BAN_ARGS)
    stock.warm_up_kernels()
    job.wait_to_measure()
    stock.run_alone("ban_alone")
    stock.run("instructed", stock.prompts(job.stock_pages))


def measure_best(job: Job) -> None:
    stock = Stock(job, accelerator_args(job, job.stock_pages))
    stock.warm_up_kernels()
    job.wait_to_measure()
    stock.run_alone("stock_alone")
    stock.run("bare_decoder", text_only(job, job.stock_pages))
    stock.run_preprocessed("preprocessed")


def main() -> None:
    os.environ.update(ENVIRONMENT)
    job = Job()
    if job.together:  # Or both would write the same compiled files.
        os.environ["VLLM_CACHE_ROOT"] = str(job.scratch / f"{job.side}-cache")
    if job.on_cpu:
        job.wait_for_device()
        return measure_defaults(job)
    from vllm import LLM  # noqa: F401 (imported while another side starts)

    job.wait_for_device()
    return measure_instructed(job) if job.side == "instructed" else measure_best(job)


if __name__ == "__main__":
    main()
