"""The CPU time that `mode=fast` spends on a page: drawing it, the line reader, and the layout.

python benchmarks/line_fast.py FILE...
"""

import argparse
import time
from pathlib import Path
from statistics import median

from ocrserve.boxes import holds
from ocrserve.ingest import Source, Target, pages, surveying, views
from ocrserve.judge import transcribe
from ocrserve.lines import read_lines
from ocrserve.pipeline.service import WITNESS_SIDE
from ocrserve.settings import Settings
from ocrserve.witness import Witness


def seconds_for(source: Source, number: int) -> float:
    started = time.process_time()
    survey = surveying.survey(source, number, Target(WITNESS_SIDE), model_input=False)
    for box in survey.parts:
        view = survey.only_view or views.view(survey.drawing, box)
        lines = tuple(line for line in survey.lines if holds(box, line.box))
        if view.unread is not None:
            lines += read_lines(view.unread, view.slice.box)
        transcribe(Witness(lines, survey.ink, survey.aspect, box), survey.links)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="+", type=Path)
    pages.prepare_worker(Settings().max_megapixels * 1_000_000)
    for source in map(Source, parser.parse_args().files):
        count = pages.inspect(source).page_count
        each = [seconds_for(source, number + 1) for number in range(count)]
        print(f"{source.path.name}: median {median(each):.2f} s a page, at most {max(each):.2f} s")


if __name__ == "__main__":
    main()
