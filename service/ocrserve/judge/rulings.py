"""Who wins each difference between the model and the witness."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from rapidfuzz.distance import Indel

from ocrserve.boxes import gap, grown, height, width
from ocrserve.document import BlockType, Box, Origin
from ocrserve.judge import kinds
from ocrserve.judge.alignment import Alignment, Difference
from ocrserve.judge.finder import Finder
from ocrserve.judge.passages import Passage, Printed, key_of, printed_words, with_signs
from ocrserve.judge.placing import DISTINCT, is_distinct
from ocrserve.judge.regions import with_margin
from ocrserve.judge.strips import Strips
from ocrserve.similarity import letters

SURE = 0.9
"""The line reader's score from which its word may replace or dispute the model's."""
LETTERS_PER_SQUARE = 3
"""More than the smallest legible print puts in one square of the ink map."""


class Ruling(Enum):
    KEEP = auto()
    """The witness has no say: the model's text stays, unverified."""
    DOUBT = auto()
    """The model's text stays, with a doubt."""
    DISPUTE = auto()
    """The same, and the page is flagged."""
    MEND = auto()
    """The witness's text is taken."""
    OVERRULE = auto()
    """The same, but it may be wrong too, so the page is flagged."""


@dataclass(frozen=True)
class Case:
    difference: Difference
    ruling: Ruling


@dataclass(frozen=True)
class _Print:
    """What is known of all the lines in a passage's place."""

    keys: set[str]
    formulas: set[str]
    trusted: bool
    exact: bool


def is_sure(word: Printed) -> bool:
    return not word.line.scores or word.line.scores[word.index] >= SURE


def is_exact(words: Sequence[Printed]) -> bool:
    return all(word.line.source is Origin.TEXT_LAYER for word in words)


def whole_lines(words: Sequence[Printed]) -> list[Printed]:
    """Those of these words whose whole line is among them."""
    lines = {word.line: word.line for word in words}
    counts = dict.fromkeys(lines, 0)
    for word in words:
        counts[word.line] += 1
    whole = {key for key, line in lines.items() if counts[key] == len(printed_words(line))}
    return [word for word in words if word.line in whole]


class Arbiter:
    def __init__(self, alignment: Alignment, model_is_stronger: bool) -> None:
        self._alignment, self._witness = alignment, alignment.witness
        self._model_is_stronger = model_is_stronger
        self._foreign = {p for p in alignment.passages if kinds.is_foreign(p.text)}
        self._with_maths = {p for p in alignment.passages if any(t.maths for t in p.tokens)}
        self._prints: dict[Passage, _Print] = {}
        self._spare: dict[Passage, int] = {}

    @cached_property
    def _is_japanese(self) -> bool:
        return any(kinds.is_japanese(passage.text) for passage in self._alignment.passages)

    def vouches(self, passage: Passage, words: Sequence[Printed]) -> bool:
        trusted = all(word.line.trusted for word in words)
        return trusted and (passage not in self._foreign or is_exact(words))

    def cases(self) -> Iterator[Case]:
        for difference in self._alignment.differences:
            yield Case(difference, self._rule(difference))
        signs = Strips((line.box, line) for line in self._witness.lines if not letters(line.text))
        for match in dict.fromkeys(self._alignment.matches.values()):
            tokens, words = match.tokens, match.words
            if tokens[0].key.isalpha() and len(tokens) == 1:
                continue
            passage = tokens[0].passage
            plain = passage is tokens[-1].passage and not any(token.maths for token in tokens)
            lines = self._alignment.lines.get(passage, ())
            if plain and kinds.numbers_differ(tokens, words, is_exact(words), signs, lines):
                difference = Difference(passage, tokens, words, None, None)
                if self.vouches(passage, words) and not kinds.is_shaped(words[0].line.text):
                    yield Case(difference, self._rule_changed(difference))

    def is_unlike(self, passage: Passage) -> bool:
        """The model wrote something else than is printed in this place."""
        lines = self._alignment.lines.get(passage, [])
        if passage.cell or passage in self._with_maths or not lines:
            return False
        ours = key_of(passage.tokens)
        found = key_of(token for token in passage.tokens if token in self._alignment.matches)
        if len(found) >= kinds.LEAST_LIKENESS * len(ours):
            return False
        words = [word for line in lines for word in printed_words(line)]
        theirs = key_of(words)
        return (
            min(len(ours), len(theirs)) >= DISTINCT
            and all(line.trusted and not line.maths for line in lines)
            and self.vouches(passage, words)
            and Indel.normalized_similarity(ours, theirs) < kinds.LEAST_LIKENESS
        )

    def _rule(self, difference: Difference) -> Ruling:
        tokens, words, moved = difference.tokens, difference.words, self._alignment.moved
        if difference.passage.block in self._alignment.broken_tables:
            return Ruling.KEEP
        if moved.issuperset([*tokens, *words]):
            return Ruling.MEND
        if not moved.isdisjoint(words):
            if any(word.line.maths for word in words):
                return Ruling.DISPUTE  # The value may only look like a part of that formula.
            return Ruling.MEND if is_exact(words) else Ruling.OVERRULE
        if not self.vouches(difference.passage, words):
            return Ruling.KEEP
        if self._is_maths(difference):
            lost = any(kinds.is_prose(word.line) for word in whole_lines(words))
            beyond = len(key_of(words)) - len(key_of(tokens)) >= DISTINCT
            return (
                Ruling.KEEP if not (lost and beyond) else Ruling.DISPUTE if tokens else Ruling.MEND
            )
        if not tokens:
            return self._rule_lost(difference)
        if not words or len(key_of(tokens)) > 2 * len(key_of(words)) + DISTINCT:
            return self._rule_extra(difference)
        return self._rule_changed(difference)

    def _is_maths(self, difference: Difference) -> bool:
        """Formulas are the model's alone, and so are the loose symbols that are printed near."""
        tokens, words = difference.tokens, difference.words
        if any(token.maths for token in tokens):
            return True
        keys = [token.key for token in tokens] + [word.key for word in words]
        if tokens and words and min(map(len, keys)) >= kinds.SHORTEST_WORD:
            return False
        near = any(token and token.maths for token in (difference.before, difference.after)) or (
            difference.passage in self._with_maths and bool(whole_lines(words))
        )
        return any(word.line.maths for word in words) or (near and not (tokens and words))

    def _rule_lost(self, difference: Difference) -> Ruling:
        words, key = difference.words, key_of(difference.words)
        # A bullet or a box to tick reads as a letter, and in a font of symbols it is one.
        opens = words[0].index == 0 and (difference.passage.tokens or not is_exact(words))
        if kinds.is_one_letter(key) and opens:
            return Ruling.KEEP
        if is_exact(words):
            scrap = kinds.is_shaped(key) and not (is_distinct(key) or whole_lines(words))
            return Ruling.DOUBT if scrap else Ruling.MEND
        if is_distinct(key) or all(map(is_sure, words)):
            return Ruling.MEND
        return Ruling.DOUBT

    def _rule_changed(self, difference: Difference) -> Ruling:
        tokens, words = difference.tokens, difference.words
        ours = " ".join(token.text for token in tokens)
        theirs = " ".join(word.text for word in words)
        lost_line = len(key_of(words)) > 2 * len(key_of(tokens)) + DISTINCT
        if is_exact(words):
            if kinds.is_shaped(key_of([*tokens, *words])):
                return Ruling.DISPUTE if lost_line else Ruling.DOUBT
            return Ruling.DOUBT if kinds.prints_as(ours, theirs) else Ruling.MEND
        same_letters = key_of(tokens) == key_of(words)
        if kinds.is_foreign(ours):
            return Ruling.KEEP
        if not same_letters and kinds.look_alike(tokens, words):
            return Ruling.DOUBT if kinds.is_code(ours) else Ruling.KEEP
        if lost_line:
            return Ruling.OVERRULE
        if kinds.lacks_a_footnote_mark(ours, theirs) or not all(map(is_sure, words)):
            return Ruling.DOUBT
        grave = kinds.is_code(ours) or kinds.is_code(theirs)
        # In Japanese, the line reader writes the Chinese forms of some characters.
        if self._model_is_stronger or self._is_japanese or kinds.lacks_a_character(ours, theirs):
            return Ruling.DISPUTE if grave else Ruling.DOUBT
        return Ruling.OVERRULE if grave else Ruling.MEND

    def _rule_extra(self, difference: Difference) -> Ruling:
        """Text that only the model has goes if the page has no room for it."""
        passage, tokens = difference.passage, difference.tokens
        key, lines = key_of(tokens), self._alignment.lines.get(passage, [])
        printed = self._print_of(passage)
        if lines and not printed.exact and passage in self._foreign:
            return Ruling.KEEP
        if not printed.trusted:
            # Illegible print may be this text, but only if there is enough of it.
            may_be = (
                passage.cell or not is_distinct(key) or not self._has_no_room(passage, len(key))
            )
            return Ruling.KEEP if may_be else Ruling.DISPUTE
        if key in printed.formulas and not is_distinct(key):
            return Ruling.KEEP  # A limit or an index, which is printed on a line of its own.
        if lines and kinds.is_shaped(key) and not is_distinct(key):
            return Ruling.DOUBT
        if printed.exact and self._between_neighbours(difference):
            return Ruling.MEND
        if passage.cell is None and key in printed.keys:
            return Ruling.MEND  # One of its own lines, a second time.
        # The line reader can skip a word, and its box then covers that word's ink.
        noticeable = printed.exact or is_distinct(key) or len(tokens) == len(passage.tokens)
        if passage.cell is None and noticeable:
            doubled = is_distinct(key) and self._vouched.places(key)
            if doubled or self._has_no_room(passage, len(key)):
                return Ruling.MEND
        if not lines and not self._would_have_seen(passage):
            return Ruling.KEEP
        opens_a_note = not passage.cell and tokens == passage.tokens[:1] and not printed.exact
        may_be_skipped = opens_a_note or (len(tokens) == 1 and self._is_unsure_around(difference))
        if may_be_skipped and kinds.lacks_a_footnote_mark(tokens[0].text, ""):
            return Ruling.DOUBT
        grave = is_distinct(key) or any(kinds.is_code(token.text) for token in tokens)
        return Ruling.DISPUTE if grave and not self._repeats_a_span(passage) else Ruling.DOUBT

    def _print_of(self, passage: Passage) -> _Print:
        if passage not in self._prints:
            lines = self._alignment.lines.get(passage, [])
            self._prints[passage] = _Print(
                {letters(line.text) for line in lines},
                {letters(line.text) for line in lines if line.maths},
                all(line.trusted for line in lines),
                bool(lines) and all(line.source is Origin.TEXT_LAYER for line in lines),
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
        return any(not line.trusted for line in self._alignment.lost_lines)

    @cached_property
    def _vouches_for_most(self) -> bool:
        written = sum(len(key_of(passage.tokens)) for passage in self._alignment.passages)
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

    def _repeats_a_span(self, passage: Passage) -> bool:
        """A model may write a merged cell's label into each place that it covers."""
        key = key_of(passage.tokens)
        return not key.isdigit() and key in self._found_cells

    @cached_property
    def _found_cells(self) -> set[str]:
        return {key_of(p.tokens) for p, lines in self._alignment.lines.items() if p.cell and lines}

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
        lines = (line for line in self._witness.lines if line.trusted)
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
