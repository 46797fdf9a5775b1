"""The vision encoder's time per page: vLLM's own against ours, on whatever device is here.

    python benchmarks/encoder.py [--json]

Both sides get the same seeded weights, and pages that are already preprocessed and on the device.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path

import torch

# Run as a script, Python would look for the `benchmarks` package inside this folder.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import encoder_pair as pair
from benchmarks.encoder_meter import Meter, find_device
from benchmarks.encoder_parts import compare_parts, page_flop
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.ops import compute_dtype
from ocrserve_vllm.standin.config import SMALL_ENCODER

PAGE_SIZES = {0: (543, 768), 2: (1536, 768), 4: (1536, 1536), 6: pair.A4}
ACCELERATOR_BATCH = 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=("cpu", "cuda", "npu"), default=find_device())
    parser.add_argument("--dtype", choices=("bfloat16", "float16", "float32"), default="bfloat16")
    parser.add_argument(
        "--tiles",
        type=int,
        choices=PAGE_SIZES,
        help="6, an A4 page; or 0 on a CPU that emulates the dtype, where A4 takes vLLM very long",
    )
    parser.add_argument("--batch", type=int, help="pages in the batched run: 8, or none on a CPU")
    parser.add_argument("--small", action="store_true", help="a reduced encoder, as a smoke test")
    parser.add_argument("--json", action="store_true", help="end with the figures as one object")
    return parser.parse_args()


def measure(meter: Meter, model: torch.nn.Module, single, batched, batch: int) -> dict:
    milliseconds, working_bytes = meter.time_and_memory(single)
    weight_bytes = sum(weight.nbytes for weight in model.parameters())
    result = {"ms": milliseconds, "peak_mib": (weight_bytes + working_bytes) / 2**20}
    if batch > 1:
        result["batched_ms"] = meter.milliseconds(batched) / batch
    return result


def measure_ours(meter, encoder, pages) -> dict:
    inputs = (pair.our_inputs(some, meter.device) for some in (pages[:1], pages))
    return measure(meter, encoder, *(partial(encoder, *each) for each in inputs), len(pages))


def measure_stock(meter, shape, weights, pages, dtype) -> dict:
    model = pair.stock_encoder(shape, weights, meter.device, dtype)
    inputs = (pair.stock_inputs(some, meter.device, dtype) for some in (pages[:1], pages))
    calls = (partial(model.embed_multimodal, **each) for each in inputs)
    return measure(meter, model, *calls, len(pages))


@torch.inference_mode()
def run(args: argparse.Namespace) -> dict:
    meter, dtype = Meter(args.device), getattr(torch, args.dtype)
    our_dtype = compute_dtype(torch.device(args.device), dtype)
    emulated = our_dtype != dtype
    tiles = args.tiles if args.tiles is not None else 0 if emulated else 6
    batch = args.batch or (1 if args.device == "cpu" else ACCELERATOR_BATCH)
    shape = SMALL_ENCODER if args.small else EncoderShape()
    pages = [pair.draw_page(PAGE_SIZES[tiles], seed) for seed in range(batch)]
    weights = pair.encoder_weights(shape, args.device)

    encoder = pair.our_encoder(shape, weights, args.device, dtype)
    held_before = meter.held_bytes()
    checks = encoder.prepare()
    graph_mib = (meter.held_bytes() - held_before) / 2**20
    ours = measure_ours(meter, encoder, pages)
    ours["peak_mib"] += graph_mib
    stock = measure_stock(meter, shape, weights, pages, dtype)
    limit_ms = page_flop(shape, tiles) / meter.matmul_flops(our_dtype) * 1000
    result = {
        "device": meter.name(),
        "dtype": args.dtype,
        "tiles": tiles,
        "batch": batch,
        "small": args.small,
        "kernels": {check.op: check.backend for check in checks},
        "stock": stock,
        "ours": ours,
        "speedup": stock["ms"] / ours["ms"],
        "limit_ms": limit_ms,
        "share_of_limit": limit_ms / ours.get("batched_ms", ours["ms"]),
        "parts": compare_parts(meter, encoder, tiles),
    }
    if batch > 1:
        result["batched_speedup"] = stock["batched_ms"] / ours["batched_ms"]
    if emulated:  # most of the gain is then the format, so show what remains without it
        result["stock_float32"] = measure_stock(meter, shape, weights, pages[:1], our_dtype)
        result["speedup_over_float32"] = result["stock_float32"]["ms"] / ours["ms"]
    return result


def print_table(result: dict) -> None:
    stock, ours = result["stock"], result["ours"]
    rows = {"page, one at a time (ms)": (stock["ms"], ours["ms"])}
    if "batched_ms" in ours:
        rows[f"page, in batches of {result['batch']} (ms)"] = (
            stock["batched_ms"],
            ours["batched_ms"],
        )
    rows["peak memory with weights (MiB)"] = stock["peak_mib"], ours["peak_mib"]
    if wide := result.get("stock_float32"):
        rows["page, baseline in float32 (ms)"] = wide["ms"], ours["ms"]
        rows["peak memory, baseline in float32"] = wide["peak_mib"], ours["peak_mib"]
    for name, part in result["parts"].items():
        rows[f"{name} (ms)"] = part["baseline_ms"], part["ours_ms"]

    print(f"{result['device']}, {result['dtype']}, {result['tiles']} tiles a page, seeded weights")
    print(", ".join(f"{op}={backend}" for op, backend in result["kernels"].items()))
    print(f"{'':42}{'baseline':>12}{'ours':>12}{'ratio':>9}")
    for name, (baseline, own) in rows.items():
        print(f"{name:42}{baseline:12.3f}{own:12.3f}{baseline / own:8.2f}x")
    print(
        f"At this device's matrix-product rate a page would take {result['limit_ms']:.1f} ms; "
        f"ours reaches {result['share_of_limit']:.0%} of that."
    )


if __name__ == "__main__":
    arguments = parse_arguments()
    figures = run(arguments)
    print_table(figures)
    if arguments.json:
        print(json.dumps(figures))
