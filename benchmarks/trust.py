"""Misses and false alarms of the judge, with no engine.

    python -m benchmarks.trust [--pages 48] [--reports 0] [--contents 0] [--html FOLDER]
        [--pdfs FOLDER] [--tables FOLDER] [--answers FOLDER] [--scans FOLDER] [--sweep]

Pages with known text are judged as they are and as degraded scans: with their right answer, and
with each fault planted in it. Chromium typesets the generated pages, and prints those of `--html`.
A page of `--pdfs` takes its right answer from its own text, so only its scan is a test of the
witness too. A page of `--tables` takes its tables from their labels instead. `--answers` holds a
model's recorded answers, as NAME.PAGE.txt beside NAME.pdf. `--scans` holds real scans, whose
labelled lines are their answers, as NAME.csv beside NAME.jpg. Faults are planted in those answers
of both kinds that are `ok`.
"""

import argparse
import importlib
import pkgutil
import random
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from operator import truediv
from pathlib import Path

import cv2

import ocrserve.judge
from benchmarks.drafts.recorded import Recorded, recorded_in
from benchmarks.trust_data.contents import CONTENTS
from benchmarks.trust_data.faults import FAULTS, LOOSE_SIGN, SIGN
from benchmarks.trust_data.neighbours import neighbours
from benchmarks.trust_data.pages import KnownPage, generate, scan
from benchmarks.trust_data.planting import NUMBER
from benchmarks.trust_data.printouts import printouts
from benchmarks.trust_data.public import from_table_labels, from_text_layers
from benchmarks.trust_data.recorded import outcomes, plain_letters
from benchmarks.trust_data.reports import REPORTS
from benchmarks.trust_data.scans import labelled_rows, labelled_scans
from benchmarks.trust_data.texts import UNKNOWN_TO_THE_LINE_READER
from ocrserve.dialects import DIALECTS
from ocrserve.document import Block, BlockType, Box
from ocrserve.ingest import Source, Target, surveying, views
from ocrserve.ingest.geometry import Turn
from ocrserve.judge import Finding, Verdict, judge, transcribe, visible_text, with_boxes
from ocrserve.lines import read_lines
from ocrserve.options import Mode
from ocrserve.similarity import letters
from ocrserve.table import cells_of
from ocrserve.witness import Witness

DIALECT = DIALECTS["DeepseekOCR2ForCausalLM"]
BOX_ERROR = 0.004
"""How far a right answer's boxes are moved at random, as a model's are."""
RIGHT, FAST = "right answer", "mode=fast, its tables"
RULES = {True: "DeepSeek's rules", False: "granite's rules"}
"""By whether the model counts as stronger than the line reader."""


@dataclass(frozen=True)
class Sample:
    kind: str
    page: KnownPage
    witness: Witness


Tally = dict[tuple[str, str], Counter[str]]


def witness_of(path: Path, number: int) -> tuple[Witness, Turn]:
    """And the turn that straightened the page."""
    cv2.setNumThreads(0)
    target = Target(DIALECT.render_side)
    survey = surveying.survey(Source(path), number, target, 0, None, False, True)
    lines = list(survey.lines)
    for part in survey.parts:
        view = survey.only_view or views.view(survey.drawing, part)
        lines += () if view.unread is None else read_lines(view.unread, view.slice.box)
    return survey.witness(lines), survey.drawing.tilt


def samples_of(page: KnownPage) -> list[Sample]:
    with tempfile.NamedTemporaryFile(suffix=".jpg") as file:
        scan(page, Path(file.name))
        scanned, tilt = witness_of(Path(file.name), 1)
    across, down = map(truediv, tilt.before, tilt.after)

    def straightened(box: Box) -> Box:
        left, top, right, bottom = (edge - 0.5 for edge in box)
        return 0.5 + left * across, 0.5 + top * down, 0.5 + right * across, 0.5 + bottom * down

    on_scan = replace(page, blocks=tuple(with_boxes(page.blocks, straightened)))
    script = "scan, other script" if page.language in UNKNOWN_TO_THE_LINE_READER else "scan"
    origin = f" ({page.origin})" if page.origin else ""
    return [
        Sample(f"born-digital{origin}", page, witness_of(page.path, page.number)[0]),
        Sample(f"{script}{origin}", on_scan, scanned),
    ]


def text_of(blocks: Iterable[Block]) -> tuple[str, list[str], list[tuple[int, int, str]]]:
    """What must be right: the letters in order, each number and sign, and each cell's place."""
    body = [b for b in blocks if b.type not in (BlockType.HEADER, BlockType.FOOTER)]
    text = " ".join(f"{block.marker or ''} {visible_text([block])}" for block in body)
    cells = [(c.row, c.column, letters(c.text)) for b in body for c in cells_of(b) if c.text]
    numbers = re.findall(rf"\d+(?:[.,]\d+)+|{SIGN.pattern}|{LOOSE_SIGN.pattern}", text)
    return letters(text), numbers, cells


def outcome(verdict: Verdict, page: KnownPage) -> str:
    if verdict.flagged:
        return "partial"
    if text_of(verdict.blocks) == text_of(page.blocks):
        return "right"
    if Finding.UNVERIFIED in verdict.findings:
        return "unverified"
    return "wrong, marked" if any(block.doubts for block in verdict.blocks) else "wrong"


def trials(sample: Sample, repeats: int) -> Iterator[tuple[str, list[Block], bool]]:
    """Each answer, and whether it is from a model that is stronger than the line reader."""
    page = sample.page
    rng = random.Random(f"{page.path.name} {page.number}")

    def as_written(blocks: Iterable[Block], boxes: bool) -> list[Block]:
        def moved(box: Box) -> Box:
            left, top, right, bottom = (edge + rng.uniform(-1, 1) * BOX_ERROR for edge in box)
            return left, top, right, bottom

        return [replace(b, boxes=tuple(map(moved, b.boxes)) * boxes) for b in blocks]

    for stronger, boxes in product((True, False), repeat=2):
        yield RIGHT, as_written(page.blocks, boxes), stronger
    for fault, repeat in product(FAULTS, range(repeats)):
        if (planted := fault(page, rng)) and text_of(planted) != text_of(page.blocks):
            name = fault.__name__.replace("_", " ")
            yield name, as_written(planted, boxes=repeat % 4 < 3), rng.random() < 0.5


def tally(samples: Iterable[Sample], repeats: int) -> Tally:
    counts: Tally = defaultdict(Counter)
    for sample in samples:
        if sample.page.origin != "--pdfs":  # Their right answer is that of `mode=fast`.
            fast = transcribe(sample.witness).blocks
            is_right = neighbours(fast) == neighbours(sample.page.blocks)
            counts[sample.kind, FAST]["right" if is_right else "wrong"] += 1
        for name, blocks, stronger in trials(sample, repeats):
            verdict = judge(blocks, sample.witness, stronger)
            if name == RIGHT:
                name += f", {RULES[stronger]}"
                counts[sample.kind, name].update(f"+{f}" for f in verdict.findings)
                changed = text_of(verdict.blocks) != text_of(sample.page.blocks)
                counts[sample.kind, name]["+changed"] += changed
            counts[sample.kind, name][outcome(verdict, sample.page)] += 1
    return counts


def report(counts: Tally) -> None:
    columns = ("right", "partial", "unverified", "wrong, marked", "wrong")
    print(f"{'pages':24}{'answer':32}{'n':>6}", *(f"{column:>13}" for column in columns))
    for (kind, name), count in sorted(counts.items(), key=lambda item: item[0][0]):
        total = sum(count[column] for column in columns)
        alarms = [f"{key[1:]} {n}" for key, n in count.items() if key[0] == "+" and n]
        shares = (f"{count[column] / total:13.1%}" for column in columns)
        print(f"{kind:24}{name:32}{total:6}", *shares, ", ".join(alarms))


def sweep(samples: Sequence[Sample], repeats: int) -> None:
    """What each of the judge's thresholds buys: the same figures at half and at twice its value."""

    def summary() -> str:
        missed = alarms = worse = 0
        for (_, name), count in tally(samples, repeats).items():
            if name.startswith(RIGHT):
                alarms, worse = alarms + count["partial"], worse + count["+changed"]
            elif name != FAST:
                missed += count["wrong"] + count["wrong, marked"]
        return f"{missed:5} missed {alarms:4} false alarms {worse:4} made worse"

    found = pkgutil.iter_modules(ocrserve.judge.__path__, "ocrserve.judge.")
    modules = [importlib.import_module(module.name) for module in found if not module.ispkg]
    thresholds = {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if name.isupper() and name[0] != "_" and type(value) in (int, float)
    }
    print(f"{'as they are':32}{summary()}")
    for (name, value), factor in product(thresholds.items(), (0.5, 2)):
        owners = [module for module in modules if name in vars(module)]
        for trial in (type(value)(value * factor), value):
            for module in owners:
                setattr(module, name, trial)
            if trial != value:
                print(f"{f'{name} = {trial:g}':32}{summary()}")


def judge_recorded(page: Recorded, repeats: int, seed: int) -> tuple[Verdict, float, Tally]:
    witness, _ = witness_of(page.pdf, page.number)
    judging = partial(judge, witness=witness, model_is_stronger=DIALECT.outreads_line_reader)
    parsed = DIALECT.parse(page.answer, Mode.LAYOUT)
    started = time.process_time()
    verdict = judging(parsed.blocks, empty_tables=parsed.empty_tables)
    seconds = time.process_time() - started
    counts: Tally = defaultdict(Counter)
    for name, result in outcomes(page.pdf, page.number, verdict, judging, repeats, seed):
        counts[f"recorded, {verdict.verified_by}", name][result] += 1
    return verdict, seconds, counts


def report_recorded(results: Sequence[tuple[Verdict, float, Tally]]) -> None:
    verdicts, seconds, tallies = zip(*results, strict=True)
    counts = Counter(str(finding) for verdict in verdicts for finding in verdict.findings)
    flagged = sum(verdict.flagged for verdict in verdicts)
    print(f"{len(results)} recorded answers: {flagged} partial, {dict(counts)}")
    print(f"judging took {sum(seconds) / len(results) * 1000:.0f} ms of CPU a page")
    report(summed(tallies))


def judge_scan(path: Path, repeats: int, seed: int) -> Tally:
    """Labels leave out stamps and notes, so text that the judge adds is not held against it."""
    witness, tilt = witness_of(path, 1)
    blocks = labelled_rows(path, tilt)
    counts: Tally = defaultdict(Counter)
    for stronger, rules in RULES.items():
        judging = partial(judge, witness=witness, model_is_stronger=stronger)
        verdict, kind = judging(blocks), f"real, {rules}"
        harmed = plain_letters(blocks) - plain_letters(verdict.blocks)
        counts[kind, RIGHT]["partial" if verdict.flagged else "wrong" if harmed else "right"] += 1
        for name, result in outcomes(path, 1, verdict, judging, repeats, seed):
            counts[kind, name][result] += 1
    fast, numbers = transcribe(witness), Counter(NUMBER.findall(visible_text(blocks)))
    lost = numbers - Counter(NUMBER.findall(visible_text(fast.blocks)))
    result = "partial" if fast.flagged else "wrong" if lost else "right"
    counts["real, mode=fast", "its numbers"][result] += 1
    return counts


def summed(tallies: Iterable[Tally]) -> Tally:
    total: Tally = defaultdict(Counter)
    for key, count in (item for each in tallies for item in each.items()):
        total[key] += count
    return total


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pages", type=int, default=48, help="generated pages")
    parser.add_argument("--reports", type=int, default=0, help="generated pages of tight tables")
    parser.add_argument("--contents", type=int, default=0, help="generated tables of contents")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=4, help="of each fault on each page")
    parser.add_argument("--html", type=Path, help="a folder with a folder for each HTML manual")
    parser.add_argument("--printouts", type=int, default=120, help="pages printed from --html")
    parser.add_argument("--pdfs", type=Path, help="a folder of born-digital PDFs")
    parser.add_argument("--tables", type=Path, help="a folder of PDFs with ICDAR 2013's labels")
    parser.add_argument("--answers", type=Path, help="a folder of recorded DeepSeek answers")
    parser.add_argument("--scans", type=Path, help="a folder of scans with SROIE's labels")
    parser.add_argument("--sweep", action="store_true", help="vary each threshold")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        known = list(generate(arguments.pages, Path(folder), arguments.seed))
        known += generate(arguments.reports, Path(folder), arguments.seed, REPORTS)
        known += generate(arguments.contents, Path(folder), arguments.seed, CONTENTS)
        if arguments.html:
            known += printouts(arguments.html, arguments.printouts, Path(folder), arguments.seed)
        known += from_text_layers(arguments.pdfs) if arguments.pdfs else ()
        known += from_table_labels(arguments.tables) if arguments.tables else ()
        with ProcessPoolExecutor(arguments.workers) as pool:
            samples = [sample for pair in pool.map(samples_of, known) for sample in pair]
            judging = partial(tally, repeats=arguments.repeats)
            report(summed(pool.map(judging, ([sample] for sample in samples))))
            if arguments.answers:
                answers = recorded_in(arguments.answers)
                each = partial(judge_recorded, repeats=arguments.repeats, seed=arguments.seed)
                report_recorded(list(pool.map(each, answers)))
            if arguments.scans:
                one = partial(judge_scan, repeats=arguments.repeats, seed=arguments.seed)
                report(summed(pool.map(one, labelled_scans(arguments.scans))))
    if arguments.sweep:
        sweep(samples, arguments.repeats)


if __name__ == "__main__":
    main()
