"""How long a start takes, from a new process to a ready engine: ocrserve against stock vLLM.

Both sides first start together, which fills their caches. Then they take turns, and are compared.
Stock is vLLM's async engine at its defaults, without our plugin and without an HTTP server. With
real weights, each side also reads the known image.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import psutil

# vLLM 0.30's own SAM kernel does not compile on Triton 3.6 without the second.
STOCK_ENVIRONMENT = {"OCRSERVE_EXTENSION": "0", "TRITON_ALLOW_NON_CONSTEXPR_GLOBALS": "1"}
READY = {"stock": "Stock is ready", "ours": "Ready: "}
STOP_SECONDS = 30


async def start_stock(options: argparse.Namespace) -> None:
    from vllm import AsyncEngineArgs, AsyncLLMEngine, SamplingParams

    engine = AsyncLLMEngine.from_engine_args(AsyncEngineArgs(options.model, **options.engine_args))
    if not options.stand_in:
        from ocrserve.dialects import DIALECTS
        from ocrserve.engine.base import Generation
        from ocrserve.engine.vllm_engine import prompt_tokens
        from ocrserve.options import Mode
        from ocrserve.pipeline import known_image, startup

        dialect = DIALECTS[engine.model_config.architecture]
        asked = Generation(dialect.prompt(Mode.LAYOUT), known_image.draw(), dialect.chat)
        prompt = {
            "prompt_token_ids": prompt_tokens(engine.renderer.tokenizer, asked),
            "multi_modal_data": {"image": asked.image},
        }
        sampling = SamplingParams(temperature=0, max_tokens=startup.MAX_TOKENS)
        async for _ in engine.generate(prompt, sampling, "known-image"):
            pass
    print(READY["stock"], flush=True)
    await asyncio.Event().wait()


def our_command(options: argparse.Namespace, scratch: str) -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return [
        *(sys.executable, "-m", "ocrserve", "serve", f"--port={port}", f"--data-dir={scratch}"),
        *(f"--model={options.model}", f"--engine-args={json.dumps(options.engine_args)}"),
        *(["--stand-in"] if options.stand_in else []),
    ]


def family_of(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def cpu_seconds(process: psutil.Process) -> float:
    """With its descendants, living or ended."""
    total = 0.0
    for member in family_of(process):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def stop(process: psutil.Process) -> None:
    family = family_of(process)
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    psutil.wait_procs(family, timeout=STOP_SECONDS)


def measure(options: argparse.Namespace, side: str) -> dict[str, float]:
    """Wall-clock and processor seconds until the side says that it is ready."""
    with tempfile.TemporaryDirectory() as scratch:
        command, environment = our_command(options, scratch), os.environ
        if side == "stock":
            command = [sys.executable, __file__, *sys.argv[1:], "--be-stock"]
            environment = os.environ | STOCK_ENVIRONMENT
        began, lines = time.perf_counter(), []
        process = psutil.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        try:
            for line in process.stdout:
                lines.append(line.decode(errors="replace"))
                if '"Starting: ' in lines[-1]:
                    print(lines[-1], end="", file=sys.stderr)
                if READY[side] in lines[-1]:
                    seconds, busy = time.perf_counter() - began, cpu_seconds(process)
                    return {"seconds": round(seconds, 1), "cpu_seconds": round(busy, 1)}
            raise SystemExit(f"{side} did not start:\n{''.join(lines)}")
        finally:
            stop(process)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a hub name or a folder")
    parser.add_argument("--stand-in", action="store_true", help="the weights cannot read")
    parser.add_argument("--engine-args", type=json.loads, default={}, help="JSON, for both sides")
    parser.add_argument("--rounds", type=int, default=1, help="how often each side is timed")
    parser.add_argument("--warm", action="store_true", help="the caches are already full")
    parser.add_argument("--be-stock", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be_stock:
        return asyncio.run(start_stock(options))
    if not options.warm:
        with ThreadPoolExecutor() as pool:
            first = dict(zip(READY, pool.map(partial(measure, options), READY), strict=True))
        print(json.dumps({"first_start_together": first}), flush=True)
    for _ in range(options.rounds):
        ours = measure(options, "ours")
        print(json.dumps({"ours": ours}), flush=True)
        stock = measure(options, "stock")
        ratios = {name: round(ours[name] / stock[name], 2) for name in ours}
        print(json.dumps({"stock": stock, "ours_over_stock": ratios}), flush=True)
    return None


if __name__ == "__main__":
    main()
