"""Starts one engine on a GPU, with decoder graphs, and saves what it decodes: FOLDER RESULT.

The engine runs in this process, so that bursts can be counted, switched off and broken.
"""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

from PIL import Image

import ocrserve_vllm

IMAGE_PROMPT = "<image>\n<|grounding|>Convert the document to markdown."
# Enough to cross two pages of the cache, and no whole number of bursts.
NEW_TOKENS = 150
# The fused step takes up to 4 pages. Three are padded to a graph of 4, and six to one of 8.
BATCHES = (1, 3, 6)
# Seeded weights seldom loop, so this only shows that the ban leaves a burst's tokens alone.
BAN = {"ocrserve_ban": {"size": 2, "window": 90}}


def start(folder, **changes):
    from vllm import LLM

    ocrserve_vllm.register()
    arguments = {
        "dtype": "float16",  # It rounds eight times finer than bfloat16, so ties are rarer.
        "max_model_len": 2048,
        "max_num_batched_tokens": 2048,
        "max_num_seqs": 8,
        "block_size": 64,
        "kv_cache_memory_bytes": 2**26,
        "gpu_memory_utilization": 0.02,
        "limit_mm_per_prompt": {"image": 1},
        "enable_prefix_caching": False,
        "mm_processor_cache_gb": 0,
        "kernel_config": {"enable_jit_warmup": False},
        "compilation_config": {
            "mode": 0,
            "cudagraph_mode": "FULL_DECODE_ONLY",
            "cudagraph_capture_sizes": [1, 2, 4, 8],
        },
        "scheduler_cls": "ocrserve_vllm.decode.burst_scheduler.BurstScheduler",
        "worker_cls": "ocrserve_vllm.decode.burst_worker.BurstWorker",
        "worker_extension_cls": "ocrserve_vllm.worker.KernelReport",
    }
    return LLM(folder, **arguments | changes)


def loss(odds, best, token):
    """How much less likely `token` is than the best."""
    return odds[best].logprob - odds[token].logprob if token in odds else 99.0


class Decoder:
    def __init__(self, engine):
        self.engine = engine
        self.prompt = engine.get_tokenizer().encode(IMAGE_PROMPT)
        self.steps = Counter()

    def write(self, pages, written=(), **sampling):
        """For each page, its output after `written`. Every page has another length and shade."""
        from vllm import SamplingParams

        prompts = [
            {
                "prompt_token_ids": [*self.prompt, *range(1000, 1000 + 11 * page), *written],
                "multi_modal_data": {"image": Image.new("L", (64, 64), 40 * page)},
            }
            for page in pages
        ]
        params = SamplingParams(
            temperature=0, ignore_eos=True, max_tokens=NEW_TOKENS - len(written), **sampling
        )
        results = self.engine.generate(prompts, params, use_tqdm=False)
        return [result.outputs[0] for result in results]

    def run(self, pages, **sampling):
        """The pages' tokens, and how many steps of a burst ran on which kernels."""
        self.steps.clear()
        tokens = [list(output.token_ids) for output in self.write(pages, **sampling)]
        return {"tokens": tokens, "burst_steps": dict(self.steps)}

    def departures(self, page, reference):
        """Wherever the page, read alone, leaves `reference`: how much less likely its token is."""
        wanted, done, losses = list(reference.token_ids), 0, []
        while done < NEW_TOKENS:
            (output,) = self.write([page], wanted[:done])
            for token in output.token_ids:
                odds, best = reference.logprobs[done], wanted[done]
                done += 1
                if token != best:
                    losses.append(loss(odds, best, token))
                    break
        return losses


def main(folder, result):
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    from ocrserve_vllm.decode import burst_worker
    from ocrserve_vllm.decode.burst_scheduler import BurstScheduler

    decoder = Decoder(start(folder))
    next_tokens = burst_worker.BurstRunner._next_tokens

    def counted(runner, *arguments):
        tokens = next_tokens(runner, *arguments)
        decoder.steps["fused" if runner.model_state._in_fused_graph else "vllm"] += 1
        return tokens

    burst_worker.BurstRunner._next_tokens = counted
    report = {"kernels": decoder.engine.collective_rpc("ocrserve_kernels")[0]}
    cases = {str(size): (range(size), {}) for size in BATCHES}
    cases["banned"] = (range(2), {"extra_args": BAN})
    for name, (pages, sampling) in cases.items():
        bursts = decoder.run(pages, **sampling)
        with mock.patch.object(BurstScheduler, "most_requests", 0):
            report[name] = {"bursts": bursts, "single": decoder.run(pages, **sampling)}

    # Six pages are too many for the fused step, and log-probabilities rule out bursts.
    decoder.steps.clear()
    references = decoder.write(range(max(BATCHES)), logprobs=5)
    report["reference_burst_steps"] = dict(decoder.steps)
    report["departures"] = [decoder.departures(page, references[page]) for page in (0, 3, 5)]
    report["departures_burst_steps"] = dict(decoder.steps)
    with mock.patch.object(burst_worker, "prepare_pos_seq_lens", lambda *_: None):
        report["stuck_positions"] = decoder.run([0]) | {
            "departures": decoder.departures(0, references[0])
        }
    Path(result).write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
