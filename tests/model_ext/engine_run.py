"""Starts one engine on a stand-in and saves first-token log-probabilities: FOLDER RESULT [TP].

A process of its own, since the extension is switched on or off when vLLM loads its plugins.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path

import ocrserve_vllm
from benchmarks import encoder_pair as pair
from ocrserve.engine.releases import installed_release
from ocrserve_vllm.preprocess import engine_input
from tests.model_ext.faults import FAULTS
from tests.model_ext.subjects import DEVICE, PAGES, SHAPE, forbid_tf32

PROMPT = "<image>\n<|grounding|>Convert the document to markdown."
NEW_TOKENS = 8


def resize_stock_encoder():
    """vLLM's class has the published sizes written in."""
    from vllm.model_executor.models import deepseek_ocr2 as stock

    sam, flow = stock.ImageEncoderViT, stock.build_qwen2_decoder_as_encoder
    stock.ImageEncoderViT = lambda **sizes: sam(**sizes | pair.stock_sam_sizes(SHAPE))
    stock.build_qwen2_decoder_as_encoder = partial(flow, **pair.stock_flow_sizes(SHAPE))


def read(engine, images):
    from vllm import SamplingParams

    outputs = engine.generate(
        [{"prompt": PROMPT, "multi_modal_data": {"image": image}} for image in images],
        SamplingParams(temperature=0, max_tokens=NEW_TOKENS, logprobs=5),
        use_tqdm=False,
    )
    return [
        {
            "prompt": output.prompt_token_ids,
            "text": output.outputs[0].text,
            "top": {token: entry.logprob for token, entry in output.outputs[0].logprobs[0].items()},
        }
        for output in outputs
    ]


def main(folder, result, ranks="1"):
    extension, ranks = ocrserve_vllm.is_enabled(), int(ranks)
    # In this process, where the sizes and the faults can reach the model.
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0" if ranks == 1 else "1"
    forbid_tf32()
    if not extension:
        os.environ.update(pair.STOCK_ENVIRONMENT)
        resize_stock_encoder()
    from vllm import LLM

    ocrserve_vllm.releases.correct_tokenizer_class()
    engine = LLM(
        folder,
        dtype="float32",
        tensor_parallel_size=ranks,
        max_model_len=2048,
        max_num_batched_tokens=4096,
        max_num_seqs=4,
        kv_cache_memory_bytes=2**27,
        gpu_memory_utilization=0.1,
        enforce_eager=DEVICE == "cpu",  # on a GPU, the encoder's graphs but not the decoder's
        compilation_config={"mode": 0, "cudagraph_mode": "NONE"},
        skip_mm_profiling=DEVICE == "cpu",
        enable_prefix_caching=False,
        mm_processor_cache_gb=0,
        worker_extension_cls="ocrserve_vllm.worker.KernelReport",
        **installed_release(DEVICE).cuda_args,
    )
    images = list(PAGES.values())
    if extension:  # one batch of ready-made views and an ordinary image
        images = [images[0], *map(engine_input, images[1:])]
    report = {
        "kernels": engine.collective_rpc("ocrserve_kernels")[0],
        "pages": read(engine, images),
    }
    if extension and ranks == 1:
        (encoder,) = engine.apply_model(lambda model: model.encoder)
        for fault in FAULTS:
            with fault(encoder):
                report[fault.__name__] = read(engine, [PAGES[2]])[0]
    Path(result).write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
