"""The CPU time that `mode=fast` spends on a page: drawing it, the line reader, and the layout.

python benchmarks/line_fast.py FILE...
"""

import argparse
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from ocrserve.ingest import Source, Target, pages, surveying, views
from ocrserve.judge import transcribe
from ocrserve.lines import read_lines
from ocrserve.pipeline.service import WITNESS_SIDE
from ocrserve.settings import Settings


class Cost(NamedTuple):
    seconds: float
    by_line_reader: bool
    """The page has writing that is not the PDF's own text."""


def cost_of(source: Source, number: int) -> Cost:
    started, by_line_reader = time.process_time(), False
    survey = surveying.survey(source, number, Target(WITNESS_SIDE), model_input=False)
    lines = survey.lines
    for box in survey.parts:
        view = survey.only_view or views.view(survey.drawing, box)
        if view.unread is not None:
            lines += read_lines(view.unread, view.slice.box)
            by_line_reader = True
    transcribe(survey.witness(lines), survey.links)
    return Cost(time.process_time() - started, by_line_reader)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="+", type=Path)
    pages.prepare_worker(Settings().max_megapixels * 1_000_000)
    costs: list[Cost] = []
    for source in map(Source, parser.parse_args().files):
        count = pages.inspect(source).page_count
        own = [cost_of(source, number + 1) for number in range(count)]
        costs += own
        each = [cost.seconds for cost in own]
        print(f"{source.path.name}: median {median(each):.2f} s a page, at most {max(each):.2f} s")
    for name, by_line_reader in (("the text layer alone", False), ("the line reader", True)):
        if each := [cost.seconds for cost in costs if cost.by_line_reader == by_line_reader]:
            middle, high, worst = np.percentile(each, (50, 90, 100))
            print(f"{len(each)} pages by {name}: median {middle:.3f} s, ", end="")
            print(f"90th percentile {high:.3f} s, at most {worst:.3f} s")


if __name__ == "__main__":
    main()
