"""What the line reader costs its accelerator, and whether it reads there as it does on the CPU.

python benchmarks/line_device.py {cuda,ascend} PICTURE...
"""

import argparse
import time
from collections import Counter

import numpy as np
from PIL import Image

from ocrserve.boxes import WHOLE_PAGE
from ocrserve.lines import stages
from ocrserve.lines.device import Networks

REPEATS = 8
"""Copies of the page in one batch, as when pages queue for the device."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("device")
    parser.add_argument("pictures", nargs="+")
    arguments = parser.parse_args()
    started = time.perf_counter()
    networks = Networks(arguments.device)
    networks.warm_up()
    print(f"Loaded in {time.perf_counter() - started:.1f} s")
    for path in arguments.pictures:
        pixels = np.array(Image.open(path).convert("L"))
        framed = stages.frame(pixels)
        assert framed, f"{path} is blank."
        started = time.perf_counter()
        odds, *_ = networks.detect([framed.image] * REPEATS)
        detecting = (time.perf_counter() - started) / REPEATS
        page = stages.cut(pixels, framed.showing(odds))
        assert page, f"No line was found in {path}."
        started = time.perf_counter()
        steps = networks.recognise(page.strips.images() * REPEATS)[: len(page.places)]
        recognising = (time.perf_counter() - started) / REPEATS
        ours = stages.assemble(page, stages.end_to_end(steps), pixels.shape, WHOLE_PAGE)
        started = time.process_time()
        theirs = stages.read_lines(pixels)
        on_cpu = time.process_time() - started
        same = Counter(line.text for line in ours) & Counter(line.text for line in theirs)
        print(
            f"{path}: detection {detecting * 1000:.1f} ms, recognition {recognising * 1000:.1f} ms;"
            f" {same.total()} of {len(theirs)} lines as on the CPU, which took {on_cpu:.1f} s"
        )


if __name__ == "__main__":
    main()
