"""A page from its witness alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ocrserve.boxes import area, holds
from ocrserve.document import Block, Box, Doubt, Link, Origin
from ocrserve.judge import kinds
from ocrserve.judge.annotating import with_boxes
from ocrserve.judge.layout import blocks_from
from ocrserve.judge.omissions import report_unread
from ocrserve.judge.passages import is_sure, printed_words
from ocrserve.judge.verdict import Finding, Verdict, are_many
from ocrserve.similarity import letters
from ocrserve.witness import Witness


def transcribe(witness: Witness, links: Sequence[Link] = (), words: bool = True) -> Verdict:
    unread = [line for line in witness.lines if not line.trusted]
    lines = [line for line in witness.lines if line.trusted]
    verdict = Verdict()
    if not witness.complete:
        verdict.findings.add(Finding.UNREAD)
    if sum(area(line.box) for line in unread) > sum(area(line.box) for line in lines):
        # Among writing that it cannot read, the line reader's numbers and scraps would mislead.
        lines = [line for line in lines if line.source is Origin.TEXT_LAYER or kinds.is_prose(line)]
        verdict.findings.add(Finding.UNREAD)
    formulas = [line for line in lines if line.maths and not kinds.is_prose(line)]
    report_unread(unread, witness, verdict)
    # No model has read these either, so even one digit counts. A formula comes out flattened.
    if any(len(letters(o.text)) > 1 or o.text.isdecimal() for o in (*unread, *formulas)):
        verdict.findings.add(Finding.UNREAD)
    scanned = [word for line in lines if line.scores for word in printed_words(line)]
    unsure = {word.box for word in scanned if not is_sure(word)}
    if are_many(len(unsure), sum(len(line.words) for line in lines)):
        verdict.findings.add(Finding.UNREAD)
    laid_out = blocks_from(lines, witness.aspect, rules=witness.rules)
    blocks = (_with_doubts(_with_links(block, links), unsure) for block in laid_out)
    verdict.blocks = with_boxes(b if words or b.links else replace(b, words=()) for b in blocks)
    sources: Counter[Origin] = Counter()
    for line in lines:
        sources[line.source] += len(line.text)
    verdict.verified_by = max(sources, key=sources.__getitem__, default=None)
    return verdict


def _with_doubts(block: Block, unsure: set[Box]) -> Block:
    doubts = [Doubt(word.text, word.text, word.box) for word in block.words if word.box in unsure]
    return replace(block, doubts=tuple(doubts)) if doubts else block


def _with_links(block: Block, links: Sequence[Link]) -> Block:
    found = []
    for link in links:
        under = [word.text for word in block.words if word.box and holds(link.box, word.box)]
        text = next((t for t in (" ".join(under), "".join(under)) if t in block.content), "")
        if text:
            found.append(replace(link, text=text))
    return replace(block, links=tuple(found)) if found else block
