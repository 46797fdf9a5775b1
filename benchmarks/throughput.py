"""Pages per second: stock vLLM and ocrserve, one after the other on whatever device is here.

    python benchmarks/throughput.py [--json] [--only-verify]

An accelerator runs a full-size stand-in of DeepSeek-OCR-2, and a CPU runs granite-docling.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ocrserve.engine.preflight import CPU_MODEL
from ocrserve.engine.tuning import has_native_bf16
from ocrserve.host import detect_device
from ocrserve_vllm.standin import write_standin

ROOT = Path(__file__).resolve().parents[1]
A4 = [595, 842]
ACCELERATOR = {"pages": 384, "stock_pages": 384, "tokens": 1000, "page_size": A4}
CPU = {"pages": 4, "stock_pages": 4, "tokens": 1000, "page_size": A4}
# With default settings, a CPU without bf16 takes minutes over even this slip of paper.
SLIP = {"pages": 1, "stock_pages": 1, "tokens": 64, "page_size": [256, 120], "render_side": 1024}
SIDES = ("stock", "instructed", "ours")

# Each ratio: its label, our rate, the baseline's rate, and its target.
RATIOS = {
    "instructed": ("POST /ocr, against DeepSeek's instructions", "service", "instructed", 4.5),
    "stock_best": ("POST /ocr, against stock at its best", "service", "preprocessed", 2.0),
    "decoder": ("decoder, watched, 3% banned, against bare", "decoder", "bare_decoder", 0.9),
    "alone": ("one page alone, against stock without the ban", "alone", "stock_alone", 1.3),
    "instructed_alone": ("one page alone, against the instructions", "alone", "ban_alone", 1.3),
    "rotation": ("scans through POST /ocr, against rotate=0", "scans", "unrotated", 0.95),
    "verify": ("born-digital, against verify=false", "service", "unverified", 0.95),
    "verify_scans": ("scans, against verify=false", "scans", "scans_unverified", 0.65),
    "defaults": ("POST /ocr, against default settings", "service", "defaults", 1.3),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", help="hub name or folder; default: see above")
    parser.add_argument("--pages", type=int, help="pages through POST /ocr")
    parser.add_argument("--stock-pages", type=int, help="pages in the runs of a bare engine")
    parser.add_argument("--tokens", type=int, help="output tokens a page")
    parser.add_argument("--page-size", type=int, nargs=2, help="width and height in points")
    parser.add_argument("--render-side", type=int, help="on a CPU, a page's longest side in pixels")
    parser.add_argument("--engine-args", type=json.loads, default={}, help="JSON, for every side")
    parser.add_argument("--sides", nargs="+", choices=SIDES, help="run only these")
    parser.add_argument(
        "--together", action="store_true", help="start both stock engines at once, to save time"
    )
    parser.add_argument(
        "--only-verify", action="store_true", help="measure only what verifying costs our side"
    )
    parser.add_argument("--json", action="store_true", help="end with a JSON object")
    arguments = parser.parse_args()
    arguments.device = detect_device()
    sizes = ACCELERATOR if arguments.device != "cpu" else CPU if has_native_bf16() else SLIP
    for name, value in sizes.items():
        setattr(arguments, name, getattr(arguments, name) or value)
    return arguments


def start_engines(children: dict[Path, subprocess.Popen]) -> None:
    """Return once each child has made its file, or has died."""
    for child in children.values():
        child.stdin.write(b"start\n")
        child.stdin.flush()
    while any(child.poll() is None and not ready.exists() for ready, child in children.items()):
        time.sleep(0.5)


def measure(arguments: argparse.Namespace, scratch: Path) -> tuple[dict, list[str]]:
    """What the sides found, and the sides that failed."""
    on_cpu = arguments.device == "cpu"
    usual = SIDES[::2] if on_cpu else SIDES
    sides = ["ours"] if arguments.only_verify else arguments.sides or usual
    model = arguments.model or (CPU_MODEL if on_cpu else str(scratch / "stand-in"))
    if Path(model).exists():
        model = str(Path(model).resolve())
    found, failed = {}, []
    with ExitStack() as stack:
        # All import at once; each then waits for the device.
        children = {}
        for side in sides:
            job = vars(arguments) | {"model": model, "side": side, "out": str(scratch / side)}
            module = "benchmarks.sides." + ("ours" if side == "ours" else "stock")
            command = [sys.executable, "-m", module, json.dumps(job)]
            child = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=sys.stderr)
            stack.callback(child.kill)
            children[side] = child
        if not (arguments.model or on_cpu):
            write_standin(Path(model), weights=True)
        early = [side for side in sides if arguments.together and side != "ours"]
        start_engines({scratch / f"{side}.ready": children[side] for side in early})
        for side, child in children.items():
            child.communicate(b"measure\n" if side in early else b"start\nmeasure\n")
            if child.returncode:
                failed.append(side)
            if (scratch / side).exists():
                found |= json.loads((scratch / side).read_text())
    return found, failed


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        found, failed = measure(arguments, Path(scratch))
    rates = {name: run["pages"] / run["seconds"] for name, run in found.items() if "pages" in run}
    ratios = {}
    print(f"{'pages/s':48}{'baseline':>10}{'ours':>10}{'ratio':>8}{'target':>8}")
    for name, (label, ours, baseline, target) in RATIOS.items():
        if ours in rates and baseline in rates:
            ratios[name] = ratio = rates[ours] / rates[baseline]
            print(f"{label:48}{rates[baseline]:10.3g}{rates[ours]:10.3g}{ratio:8.2f}{target:8.2f}")
    if reading := found.get("scans", {}).get("line_reader"):
        print(
            "On {device}, the line reader read {read} of the scans' {printed} lines, "
            "{exact} of them without a wrong character.".format(**reading)
        )
    for side in failed:
        print(f"The {side} side failed; its log is above.")
    if arguments.json:
        speedup = ratios.get("defaults", ratios.get("instructed"))
        summary = {"speedup": speedup, "ratios": ratios, "pages_per_second": rates}
        print(json.dumps(summary | {"settings": vars(arguments), "runs": found, "failed": failed}))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
