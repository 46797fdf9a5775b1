"""Whether text that only the model has is doubled or invented, or was missed by the witness."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from ocrserve.boxes import gap, grown, height, on_one_baseline, width
from ocrserve.document import BlockType, Box, Origin
from ocrserve.judge import kinds
from ocrserve.judge.alignment import Alignment, Difference
from ocrserve.judge.finder import Finder
from ocrserve.judge.passages import (
    SURE,
    Passage,
    is_exact,
    is_sure,
    key_of,
    printed_words,
    with_signs,
)
from ocrserve.judge.placing import DISTINCT, is_distinct
from ocrserve.judge.regions import with_margin
from ocrserve.judge.strips import Strips
from ocrserve.judge.verdict import Ruling
from ocrserve.similarity import letters, likeness
from ocrserve.witness import Line

LETTERS_PER_SQUARE = 3
"""More than the smallest legible print puts in one square of the ink map."""


@dataclass(frozen=True)
class _Print:
    """What is known of all the lines in a passage's place."""

    keys: set[str]
    formulas: set[str]
    exact: bool
    illegible_room: int


def _has_words(line: Line, key: str) -> bool:
    """Some of its words, side by side, have exactly these letters."""
    words = printed_words(line)
    edges, text = {0, *accumulate(len(word.key) for word in words)}, key_of(words)
    return any(text.startswith(key, start) and start + len(key) in edges for start in edges)


class Extras:
    def __init__(self, alignment: Alignment, foreign: Container[Passage]) -> None:
        """`foreign` passages are in a script that the line reader lacks."""
        self._alignment, self._witness, self._foreign = alignment, alignment.witness, foreign
        self._prints: dict[Passage, _Print] = {}
        self._spare: dict[Passage, int] = {}

    def rule(self, difference: Difference) -> Ruling:
        """Text that only the model has goes if the page has no room for it."""
        passage, tokens = difference.passage, difference.tokens
        key, lines = key_of(tokens), self._alignment.lines.get(passage, [])
        printed = self._print_of(passage)
        if lines and not printed.exact and passage in self._foreign:
            return Ruling.KEEP
        if printed.illegible_room:
            return Ruling.KEEP  # Illegible print may be this text, unless the text outgrows it.
        if key in printed.formulas and not is_distinct(key):
            return Ruling.KEEP  # A limit or an index, which is printed on a line of its own.
        if lines and kinds.is_shaped(key) and not is_distinct(key):
            return Ruling.DOUBT
        if printed.exact and self._between_neighbours(difference):
            return Ruling.MEND
        if passage.cell is None and (self._is_a_copy(difference) or self._is_taken(passage)):
            return Ruling.MEND  # One of its own lines, a second time.
        # The line reader can skip a word, and its box then covers that word's ink.
        noticeable = printed.exact or is_distinct(key) or len(tokens) == len(passage.tokens)
        if passage.cell is None and noticeable:
            doubled = is_distinct(key) and self._vouched.places(key)
            if doubled or self._has_no_room(passage, len(key)):
                return Ruling.MEND
        if not lines and not self._would_have_seen(passage):
            return Ruling.KEEP
        is_typed = printed.exact or self._is_typed
        opens_a_note = not passage.cell and tokens == passage.tokens[:1] and not is_typed
        may_be_skipped = opens_a_note or (len(tokens) == 1 and self._is_unsure_around(difference))
        if may_be_skipped and kinds.lacks_a_footnote_mark(tokens[0].text, ""):
            return Ruling.DOUBT
        is_unprinted = is_distinct(key) or (printed.exact and not kinds.is_one_letter(key))
        grave = is_unprinted or any(kinds.is_code(token.text) for token in tokens)
        if (passage.block, key) in self._typed_cells and (lines or len(key) == 1):
            return Ruling.DISPUTE  # A label or an X that belongs to another row.
        return Ruling.DISPUTE if grave else Ruling.DOUBT

    def outgrows_illegible_print(self, difference: Difference) -> bool:
        """The model has a sentence more here than the lines that cannot be read could hold."""
        passage = difference.passage
        extra = len(key_of(difference.tokens)) - len(key_of(difference.words)) - DISTINCT
        if passage.cell or extra < 0:
            return False
        return 0 < self._print_of(passage).illegible_room < extra and self._would_have_seen(passage)

    def outgrows_the_page(self, difference: Difference) -> bool:
        """A formula matches no print, but it cannot have more letters than all of the page.

        The line reader misses much of a matrix, so the ink in its box must be too little as well.
        """
        length, witness = len(key_of(difference.tokens)), self._witness
        if not witness.complete or length <= self._room_on_page:
            return False
        boxes = [with_margin(box, witness) for box in difference.passage.boxes] or [witness.area]
        return LETTERS_PER_SQUARE * witness.ink.count(boxes) < length

    @cached_property
    def _is_typed(self) -> bool:
        return all(line.source is Origin.TEXT_LAYER for line in self._witness.lines)

    @cached_property
    def _room_on_page(self) -> int:
        return sum(line.most_characters(self._witness.aspect) for line in self._witness.lines)

    def _is_a_copy(self, difference: Difference) -> bool:
        """It is printed twice after all if the line reader missed or misread the other."""
        passage, key = difference.passage, key_of(difference.tokens)
        return (
            key in self._print_of(passage).keys
            and kinds.cannot_be_missed(self._alignment.lines[passage], key)
            and all(likeness(key, other) < kinds.LEAST_LIKENESS for other in self._misread[passage])
        )

    @cached_property
    def _misread(self) -> dict[Passage, list[str]]:
        """The line reader's text that the model seems to have left out."""
        keys = defaultdict(list)
        for each in self._alignment.differences:
            if not (each.tokens or is_exact(each.words)):
                keys[each.passage].append(key_of(each.words))
        return keys

    def _is_taken(self, passage: Passage) -> bool:
        """All that it says is printed in its box, and another block has that already."""
        if self._alignment.lines.get(passage):
            return False
        return any(
            _has_words(line, key_of(passage.tokens))
            for box in passage.boxes
            for line in self._placed.level_with(box)
            if on_one_baseline(box, line.box) and not gap(box, line.box)
        )

    @cached_property
    def _placed(self) -> Strips[Line]:
        return Strips((line.box, line) for own in self._alignment.lines.values() for line in own)

    @cached_property
    def _typed_cells(self) -> set[tuple[int, str]]:
        """Each line that the PDF's text has in a cell, with its table's block."""
        return {
            (passage.block, letters(line.text))
            for passage, lines in self._alignment.lines.items()
            for line in lines
            if passage.cell and line.source is Origin.TEXT_LAYER
        }

    def _print_of(self, passage: Passage) -> _Print:
        if passage not in self._prints:
            lines = self._alignment.lines.get(passage, [])
            self._prints[passage] = _Print(
                {letters(line.text) for line in lines},
                {letters(line.text) for line in lines if line.maths},
                bool(lines) and all(line.source is Origin.TEXT_LAYER for line in lines),
                self._alignment.illegible_room(passage),
            )
        return self._prints[passage]

    def _would_have_seen(self, passage: Passage) -> bool:
        """The witness leaves out what runs sideways, and is no guide where it reads little."""
        aspect = self._witness.aspect
        sideways = not passage.cell and any(width(b) * aspect < height(b) for b in passage.boxes)
        elsewhere = not passage.boxes and self._has_unread_lines
        return self._witness.complete and self._vouches_for_most and not (sideways or elsewhere)

    @cached_property
    def _has_unread_lines(self) -> bool:
        return any(not (line.trusted or line.maths) for line in self._alignment.lost_lines)

    @cached_property
    def _vouches_for_most(self) -> bool:
        """Text on bare paper does not count, or enough invention would excuse itself."""
        lines, written = self._alignment.lines, 0
        for passage in self._alignment.passages:
            length = len(key_of(passage.tokens))
            if passage.cell or lines.get(passage) or not self._has_no_room(passage, length):
                written += length
        return 2 * len(self._vouched_letters) > written

    def _between_neighbours(self, difference: Difference) -> bool:
        if not (difference.before and difference.after):
            return False
        one = self._alignment.matches[difference.before].words[-1]
        other = self._alignment.matches[difference.after].words[0]
        return one.line is other.line and other.index == one.index + 1

    def _is_unsure_around(self, difference: Difference) -> bool:
        """The line reader may have skipped a mark here, as its score for a neighbour then says."""
        matches, scores = self._alignment.matches, [1.0]
        if difference.before:
            word = matches[difference.before].words[-1]
            scores += word.line.scores[word.index : with_signs([word]).stop]
        if difference.after:
            word = matches[difference.after].words[0]
            scores += word.line.scores[with_signs([word]).start : word.index + 1]
        return min(scores) < SURE

    @cached_property
    def _vouched_letters(self) -> str:
        matches = dict.fromkeys(self._alignment.matches.values())
        ordered = sorted(matches, key=lambda match: match.tokens[0].offset)
        return "".join(key_of(match.words) for match in ordered if match.words[0].line.trusted)

    @cached_property
    def _vouched(self) -> Finder:
        return Finder(self._vouched_letters)

    def _has_no_room(self, passage: Passage, length: int) -> bool:
        boxes = [with_margin(box, self._witness) for box in passage.boxes]
        if passage not in self._spare:
            near = (o for box in boxes for o in self._explained.level_with(box) if not gap(o, box))
            self._spare[passage] = self._spare_ink(boxes, list(near))
        if LETTERS_PER_SQUARE * self._spare[passage] >= length:
            return False
        if boxes and self._vouched_letters:
            return True
        # With no witness to say what is where, this may be real text in the wrong box.
        return LETTERS_PER_SQUARE * self._spare_on_page < length

    @cached_property
    def _explained(self) -> Strips[Box]:
        """Without a word that was misread, and so may be all that some block says."""
        loose = (each.words for each in self._alignment.differences if not each.tokens)
        misread = {word.line for words in loose for word in words if not is_sure(word)}
        lines = (line for line in self._witness.lines if line.trusted and line not in misread)
        figures = (b for b in self._alignment.blocks if b.type is BlockType.FIGURE)
        boxes = [
            *(grown(line.box, height(line.box) / 4, height(line.box) / 4) for line in lines),
            *(box for block in figures for box in block.boxes),
        ]
        return Strips((box, box) for box in boxes)

    @cached_property
    def _spare_on_page(self) -> int:
        inked = [
            with_margin(box, self._witness)
            for block in self._alignment.blocks
            for box in block.boxes
            if self._witness.ink.count([box])
        ]
        area = self._witness.area
        return self._spare_ink([area], [*self._explained.level_with(area), *inked])

    def _spare_ink(self, boxes: list[Box], explained: list[Box]) -> int:
        return self._witness.ink.count([*boxes, *explained]) - self._witness.ink.count(explained)
