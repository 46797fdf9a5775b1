"""Reads many pages on a GPU in single steps, and with drafts: FOLDER RESULT."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from tests.model_ext.decode_run import IMAGE_PROMPT, loss, start

PAGES, NEW_TOKENS = 192, 200


def main(folder, result):
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    from vllm import SamplingParams

    from ocrserve.engine.drafts import WORKER, counts
    from ocrserve_vllm.drafts.script import DRAFT_KEY, START
    from ocrserve_vllm.drafts.verifier import Verifier

    engine = start(
        folder,
        max_num_seqs=PAGES,
        max_num_batched_tokens=8192,
        kv_cache_memory_bytes=2**29,
        scheduler_cls="ocrserve_vllm.drafts.scheduler.DraftScheduler",
        **WORKER,
    )
    assert engine.collective_rpc("ocrserve_start_drafts", args=([],)) == [None]
    prompt = engine.get_tokenizer().encode(IMAGE_PROMPT)

    def read(samplings):
        pixels = np.random.default_rng(0).integers(0, 256, (PAGES, 4, 4), np.uint8)
        prompts = [
            {
                "prompt_token_ids": [*prompt, *range(1000, 1000 + page % 64)],
                "multi_modal_data": {"image": Image.fromarray(pixels[page]).resize((64, 64))},
            }
            for page in range(PAGES)
        ]
        fixed = {"temperature": 0, "ignore_eos": True, "max_tokens": NEW_TOKENS}
        params = [SamplingParams(**fixed, **sampling) for sampling in samplings]
        return [each.outputs[0] for each in engine.generate(prompts, params, use_tqdm=False)]

    references = read([{"logprobs": 5}] * PAGES)
    scripts = (np.array([START, *each.token_ids], np.int32).tobytes() for each in references)
    with mock.patch.object(
        Verifier, "set_batch", autospec=True, side_effect=Verifier.set_batch
    ) as set_batch:
        drafted = read(
            {"extra_args": {DRAFT_KEY: {"key": str(page), "script": script}}}
            for page, script in enumerate(scripts)
        )
    departures = []
    for wanted, got in zip(references, drafted, strict=True):
        steps = zip(wanted.logprobs, wanted.token_ids, got.token_ids, strict=True)
        departures += [round(loss(*step), 3) for step in steps if step[1] != step[2]][:1]
    report = {
        "pages": PAGES,
        "largest_batch": max(len(call.args[1]) for call in set_batch.call_args_list),
        "accepted": sum(counts(each)[1] for each in drafted),
        "first_departures": sorted(departures),
    }
    Path(result).write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
