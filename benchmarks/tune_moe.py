"""Find the best launch settings of vLLM's MoE kernel for this decoder on this NVIDIA card.

python benchmarks/tune_moe.py model_ext/ocrserve_vllm/decode/moe_configs
"""

import argparse
import itertools
import json
import multiprocessing
from pathlib import Path

import torch
import triton

from ocrserve.host import available_cpus

EXPERTS, TOP_K, WIDTH, HIDDEN = 64, 6, 1280, 896
# vLLM takes the entry nearest to a step's tokens: decode steps, then steps with prompts.
TOKENS = (8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 10240)
MOST_SHARED_BYTES = 220 * 1024


def candidates() -> list[dict[str, int]]:
    narrow = itertools.product((16, 32, 64), (64, 128), (128,), (4,), (3, 4), (1,))
    middle = itertools.product((64,), (128, 256), (64,), (4, 8), (3, 4), (1,))
    wide = itertools.product((128,), (128, 256), (64,), (8,), (3, 4), (1, 16))
    names = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K", "num_warps", "num_stages")
    return [
        dict(zip((*names, "GROUP_SIZE_M"), (m, n, k, warps, stages, group), strict=True))
        for m, n, k, warps, stages, group in (*narrow, *middle, *wide)
        if 2 * (m + n) * k * stages <= MOST_SHARED_BYTES
    ]


def suits(config: dict[str, int], tokens: int) -> bool:
    per_expert = max(16, tokens * TOP_K / EXPERTS)
    return min(per_expert / 4, 64) <= config["BLOCK_SIZE_M"] <= 3 * per_expert


class Layer:
    def __init__(self) -> None:
        self.options = {"device": "cuda", "dtype": torch.bfloat16}
        self.inner = torch.randn(EXPERTS, 2 * HIDDEN, WIDTH, **self.options).mul_(WIDTH**-0.5)
        self.outer = torch.randn(EXPERTS, WIDTH, HIDDEN, **self.options).mul_(HIDDEN**-0.5)

    def call(self, tokens: int, config: dict[str, int] | None):
        from vllm.model_executor.layers.fused_moe import fused_experts, override_config

        torch.manual_seed(tokens)
        x = torch.randn(tokens, WIDTH, **self.options)
        shares, chosen = torch.rand(tokens, EXPERTS, device="cuda").topk(TOP_K)
        chosen = chosen.int()

        def run() -> None:
            with override_config(config and config | {"SPLIT_K": 1}):
                fused_experts(x, self.inner, self.outer, shares, chosen)

        return run

    def microseconds(self, tokens: int, config: dict[str, int] | None) -> float:
        run = self.call(tokens, config)
        run()
        return 1000 * triton.testing.do_bench_cudagraph(run, rep=3, return_mode="median")


def compile_all(configs: list[dict[str, int] | None]) -> None:
    layer = Layer()
    for config, tokens in itertools.product(configs, TOKENS):
        if config is None or suits(config, tokens):
            layer.call(tokens, config)()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="where to write vLLM's configuration file")
    parser.add_argument("--workers", type=int, default=min(8, available_cpus()))
    arguments = parser.parse_args()
    configs, workers = [None, *candidates()], arguments.workers
    # The workers fill Triton's cache while this process imports vLLM.
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        done = pool.map_async(compile_all, [configs[index::workers] for index in range(workers)])
        from vllm.model_executor.layers.fused_moe.fused_moe import get_config_file_name

        done.get()

    layer, best = Layer(), {}
    for tokens in TOKENS:
        suited = [config for config in candidates() if suits(config, tokens)]
        times = [layer.microseconds(tokens, config) for config in suited]
        best[tokens] = suited[times.index(min(times))] | {"SPLIT_K": 1}
        default = layer.microseconds(tokens, None)
        print(f"{tokens:6} tokens: {default:7.1f} -> {min(times):7.1f} us  {best[tokens]}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    path = arguments.folder / get_config_file_name(EXPERTS, HIDDEN, None)
    path.write_text(json.dumps(best, indent=2) + "\n")
    print(path)


if __name__ == "__main__":
    main()
