"""The line reader's errors, and the misses and false alarms of each rule that decides its trust.

    python benchmarks/line_reader.py [--seed N]

A miss is a line in a script that the reader lacks, or in a hand, of which it trusts a wrong
reading. A false alarm is a line of its own that it does not find, or does not trust in full.
"""

import argparse
import re
import sys
import time
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from rapidfuzz.distance import Levenshtein

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.line_pages import QUALITIES, Sample, samples
from ocrserve.boxes import WHOLE_PAGE, holds
from ocrserve.lines import stages, trust
from ocrserve.lines.models import Steps

NEVER, ALWAYS = re.compile("(?!)"), re.compile("")
CHANGES = {
    "without the test for unread ink": {"MAX_UNREAD": 10**6},
    "with half as much unread ink allowed": {"MAX_UNREAD": trust.MAX_UNREAD / 2},
    "with twice as much": {"MAX_UNREAD": trust.MAX_UNREAD * 2},
    "without the least confidence": {"MIN_ODDS": 0},
    "with 0.95 as the least confidence": {"MIN_ODDS": 0.95},
    "without the allowance for one doubt": {"ONE_DOUBT": 0},
    "without the rest of the page": {"FAILED_SHARE": 1},
    "without a higher bar on a poor page": {"SURE_ODDS": trust.MIN_ODDS + 1e-6},
    "without the test for look-alikes": {"_PROSE": ALWAYS},
    "without the test for Vietnamese": {"_VIETNAMESE": NEVER},
}


class Seen(NamedTuple):
    sample: Sample
    page: stages.Cut
    steps: Steps


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def score(pages: list[Seen]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for sample, page, steps in pages:
        lines = stages.assemble(page, steps, sample.pixels.shape, WHOLE_PAGE)
        along = int(sample.kind.endswith("vertical"))
        for printed in sample.lines:
            parts = [line for line in lines if holds(printed.box, line.box)]
            parts.sort(key=lambda line: line.box[along])
            truth = plain(printed.text)
            if not printed.readable:
                counts["foreign"] += 1
                counts["misses"] += any(p.trusted and plain(p.text) not in truth for p in parts)
                continue
            counts["own"] += 1
            if parts and all(part.trusted for part in parts):
                counts["characters"] += len(truth)
                read = plain(" ".join(part.text for part in parts))
                counts["errors"] += Levenshtein.distance(read, truth)
            else:
                counts["alarms"] += 1
    return counts


def report(label: str, counts: Counter[str]) -> None:
    misses, alarms = "{misses}/{foreign}".format_map(counts), "{alarms}/{own}".format_map(counts)
    print(f"{label:40}{misses:>10}{alarms:>14}{counts['errors'] / counts['characters']:18.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=1, help="the rules were tuned on seed 0")
    pages, seconds = [], 0.0
    for sample in samples(parser.parse_args().seed):
        started = time.process_time()
        page = stages.detect_and_cut(sample.pixels)
        assert page, f"No line was found on a {sample.quality} page of {sample.kind}."
        pages.append(Seen(sample, page, stages.recognise(page.strips)))
        seconds += time.process_time() - started
    print(f"{len(pages)} pages, {seconds / len(pages):.2f} s of CPU each")
    print(f"{'':40}{'misses':>10}{'false alarms':>14}{'wrong characters':>18}")
    for quality in QUALITIES:
        report(quality, score([page for page in pages if page.sample.quality == quality]))
    report("vertical", score([page for page in pages if page.sample.kind.endswith("vertical")]))
    report("print", score([page for page in pages if "hand" not in page.sample.kind]))
    report("all", score(pages))
    for label, values in CHANGES.items():
        with patch.multiple(trust, **values):
            report(label, score(pages))


if __name__ == "__main__":
    main()
