"""The steps from a reading and its witness to a verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ocrserve.document import Block, Box, Link, Origin
from ocrserve.judge.alignment import Alignment
from ocrserve.judge.annotating import annotate
from ocrserve.judge.directions import as_read
from ocrserve.judge.labels import join_labels, report_parted_values
from ocrserve.judge.layout import reading_order
from ocrserve.judge.mending import Mender
from ocrserve.judge.moving import with_cells_moved
from ocrserve.judge.omissions import recover
from ocrserve.judge.passages import key_of
from ocrserve.judge.repeats import without_repeats
from ocrserve.judge.rulings import Arbiter
from ocrserve.judge.structure import dispute_tables
from ocrserve.judge.verdict import Finding, Verdict
from ocrserve.witness import Witness


def judge(
    blocks: Sequence[Block],
    witness: Witness,
    model_is_stronger: bool,
    links: Sequence[Link] = (),
    words: bool = True,
    empty_tables: Sequence[Box] = (),
) -> Verdict:
    """`model_is_stronger` than the line reader, which then never replaces its words.

    `empty_tables` are where it announced a table, and wrote no cell.
    """
    verdict = Verdict()
    alignment = with_cells_moved(_align(blocks, witness), verdict)
    alignment = _realigned(alignment, without_repeats(alignment, verdict))
    verdict.confirmed = len(key_of(alignment.matches))
    mender = Mender(alignment, Arbiter(alignment, model_is_stronger), verdict)
    alignment = _realigned(alignment, recover(mender.mend(), alignment, verdict))
    alignment = _realigned(alignment, join_labels(alignment))
    report_parted_values(alignment, verdict)
    mended = dispute_tables(alignment, empty_tables, verdict)
    verdict.blocks = annotate(mended, alignment, links, words)
    verdict.verified_by = _verifier(alignment)
    if verdict.verified_by is None and any(passage.tokens for passage in alignment.passages):
        verdict.findings.add(Finding.UNVERIFIED)
        if mender.invented:
            verdict.findings.add(Finding.INVENTED)
    if mender.replaced > verdict.confirmed:
        verdict.findings.add(Finding.MISMATCH)
    return verdict


def locate(
    blocks: Sequence[Block], witness: Witness, links: Sequence[Link] = (), words: bool = True
) -> Verdict:
    """The blocks as they were read, with only their words' places from the witness."""
    return Verdict(annotate(blocks, _align(blocks, witness), links, words))


def _align(blocks: Sequence[Block], witness: Witness) -> Alignment:
    lines = as_read(reading_order(witness.lines, witness.aspect), blocks)
    return Alignment(blocks, replace(witness, lines=tuple(lines)))


def _realigned(alignment: Alignment, blocks: list[Block]) -> Alignment:
    return alignment if blocks == list(alignment.blocks) else Alignment(blocks, alignment.witness)


def _verifier(alignment: Alignment) -> Origin | None:
    """The witness that most of the text was held against. Formulas count for neither side."""
    arbiter = Arbiter(alignment, model_is_stronger=True)
    shares: Counter[Origin | None] = Counter()
    for pair in alignment.pairs():
        tokens, words = pair.tokens, pair.words
        if length := sum(len(token.key) for token in tokens if not token.maths):
            vouched = words and arbiter.vouches(tokens[0].passage, words)
            shares[words[0].line.source if vouched else None] += length
    unverified = shares.pop(None, 0)
    return shares.most_common(1)[0][0] if shares.total() > unverified else None
