"""Who wins each difference between the model and the witness."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rapidfuzz.distance import Indel

from ocrserve.judge import kinds
from ocrserve.judge.alignment import Alignment, Difference
from ocrserve.judge.extras import Extras
from ocrserve.judge.formulas import are_spelt, parted
from ocrserve.judge.numbers import misread
from ocrserve.judge.passages import (
    Passage,
    Printed,
    Token,
    is_exact,
    is_sure,
    key_of,
    printed_text,
    printed_words,
)
from ocrserve.judge.placing import DISTINCT, is_distinct
from ocrserve.judge.verdict import Ruling
from ocrserve.similarity import is_value


@dataclass(frozen=True)
class Case:
    difference: Difference
    ruling: Ruling


def whole_lines(words: Sequence[Printed]) -> list[Printed]:
    """Those of these words whose whole line is among them."""
    lines = {word.line: word.line for word in words}
    counts = dict.fromkeys(lines, 0)
    for word in words:
        counts[word.line] += 1
    whole = {key for key, line in lines.items() if counts[key] == len(printed_words(line))}
    return [word for word in words if word.line in whole]


def _legible(words: Sequence[Printed]) -> list[Printed]:
    return [word for word in words if word.line.trusted]


def _without_specks(difference: Difference) -> Difference:
    """Illegible marks beside a number do not excuse its digits."""
    legible = _legible(difference.words)
    has_specks = 0 < len(legible) < len(difference.words)
    is_one_text = has_specks and kinds.differ_in_digits(difference.tokens, legible)
    return replace(difference, words=legible) if is_one_text else difference


def _lacks_legible_print(difference: Difference) -> bool:
    """A number that the line reader is sure of, or a whole line beyond the model's text."""
    if is_exact(difference.words):
        return False
    tokens, words = difference.tokens, _legible(difference.words)
    numbers = (w for w in words if is_sure(w) and kinds.is_code(w.text) and len(w.key) > 1)
    is_longer = len(key_of(words)) - len(key_of(tokens)) >= kinds.SHORTEST_WORD
    return (is_longer and bool(whole_lines(words))) or kinds.lack_a_word(tokens, numbers)


class Arbiter:
    def __init__(self, alignment: Alignment, model_is_stronger: bool) -> None:
        self._alignment = alignment
        self._model_is_stronger = model_is_stronger
        self._foreign = {p for p in alignment.passages if kinds.is_foreign(p.text)}
        self._extras = Extras(alignment, self._foreign)

    @cached_property
    def _is_japanese(self) -> bool:
        return any(kinds.is_japanese(passage.text) for passage in self._alignment.passages)

    @cached_property
    def _unprinted(self) -> dict[str, Difference]:
        """What only the model has, by its letters."""
        return {key_of(each.tokens): each for each in self._alignment.differences if not each.words}

    def vouches(self, passage: Passage, words: Sequence[Printed]) -> bool:
        trusted = all(word.line.trusted for word in words)
        return trusted and (passage not in self._foreign or is_exact(words))

    def cases(self) -> Iterator[Case]:
        for difference in self._alignment.differences:
            yield from map(self._case, parted(_without_specks(difference)))
        for difference in misread(self._alignment):
            if self.vouches(difference.passage, difference.words):
                yield Case(difference, self._rule_changed(difference))

    def is_unlike(self, passage: Passage) -> bool:
        """The model wrote something else than is printed in this place."""
        if passage.cell or passage.has_formula:
            return False
        ours = key_of(passage.tokens)
        found = key_of(token for token in passage.tokens if token in self._alignment.matches)
        if len(found) >= kinds.LEAST_LIKENESS * len(ours):
            return False
        lines = self._alignment.lines_of([passage])
        words = [word for line in lines for word in printed_words(line)]
        theirs = key_of(words)
        return (
            min(len(ours), len(theirs)) >= DISTINCT
            and all(line.trusted and not line.maths for line in lines)
            and self.vouches(passage, words)
            and Indel.normalized_similarity(ours, theirs) < kinds.LEAST_LIKENESS
        )

    def _case(self, difference: Difference) -> Case:
        """A faint word excuses itself, but not what either reader has beside it."""
        ruling = self._rule(difference)
        if ruling in (Ruling.KEEP, Ruling.DOUBT) and self._differs_beyond_faint_print(difference):
            return Case(replace(difference, words=_legible(difference.words)), Ruling.DISPUTE)
        if ruling is Ruling.DOUBT and kinds.hide_a_number(difference.tokens, difference.words):
            ruling = Ruling.DISPUTE
        return Case(difference, ruling)

    def _differs_beyond_faint_print(self, difference: Difference) -> bool:
        passage = difference.passage
        has_no_say = passage in self._foreign or passage.block in self._alignment.broken_tables
        differs = not has_no_say and (
            _lacks_legible_print(difference) or self._extras.outgrows_illegible_print(difference)
        )
        return differs and not self._is_maths(difference)

    def _rule(self, difference: Difference) -> Ruling:
        tokens, words = difference.tokens, difference.words
        if difference.passage.block in self._alignment.broken_tables:
            return Ruling.KEEP
        if not self.vouches(difference.passage, words):
            return Ruling.DISPUTE if self._lacks_typed_prose(words) else Ruling.KEEP
        if self._is_misread_before_a_mark(difference):
            return Ruling.DISPUTE
        if self._is_maths(difference):
            return self._rule_maths(difference)
        if not tokens:
            return self._rule_lost(difference)
        if not words or len(key_of(tokens)) > 2 * len(key_of(words)) + DISTINCT:
            return self._extras.rule(difference)
        return self._rule_changed(difference)

    def _is_misread_before_a_mark(self, difference: Difference) -> bool:
        """The witness may have the mark as a plain letter, and would then join it to the word."""
        tokens, words = difference.tokens, difference.words
        if not (tokens and words and tokens[-1].maths) or any(t.is_formula for t in tokens):
            return False
        ours = key_of(token for token in tokens if not token.maths)
        is_certain = is_exact(words) or (is_value(ours) and all(map(is_sure, words)))
        theirs = key_of(words)
        differs = ours not in theirs or (is_exact(words) and len(theirs) > len(key_of(tokens)))
        return is_certain and differs and not any(w.line.maths for w in words)

    def _is_maths(self, difference: Difference) -> bool:
        """Formulas are the model's alone, and so are the loose symbols that are printed near."""
        tokens, words = difference.tokens, difference.words
        if any(token.maths for token in tokens):
            return True
        both: list[Token | Printed] = [*tokens, *words]
        if tokens and words:
            long = all(len(each.key) >= kinds.SHORTEST_WORD or are_spelt([each]) for each in both)
            if long or kinds.differ_in_digits(tokens, words):
                return False
        elif are_spelt(words) and self._lacks_typed_prose(words):
            return False
        near = any(
            token and token.is_formula for token in (difference.before, difference.after)
        ) or (difference.passage.has_formula and bool(whole_lines(words)))
        return any(word.line.maths for word in words) or (near and not (tokens and words))

    def _rule_maths(self, difference: Difference) -> Ruling:
        """Only words count, which were lost or added among the formulas."""
        tokens, words = difference.tokens, difference.words
        if self._extras.outgrows_the_page(difference):
            return Ruling.DISPUTE
        lines = {word.line for word in whole_lines(words)}
        beyond = len(key_of(words)) - len(key_of(tokens)) >= DISTINCT
        if beyond and any(map(kinds.is_prose, lines)):
            return Ruling.DISPUTE if tokens else Ruling.MEND
        if self._alignment.leftovers.lack_a_word_in(printed_text(list(filter(is_sure, words)))):
            return Ruling.DISPUTE
        printed = key_of(words)
        extra = [t for t in tokens if not t.maths and t.key not in printed]
        if not is_distinct(key_of(extra)):
            return Ruling.KEEP
        if not words and not any(token.maths for token in tokens):
            return self._extras.rule(difference)
        ruling = self._extras.rule(replace(difference, tokens=extra, words=[]))
        return Ruling.DISPUTE if ruling is Ruling.MEND else ruling

    def _lacks_typed_prose(self, words: Sequence[Printed]) -> bool:
        typed = printed_text([word for word in words if is_exact([word])])
        return self._alignment.leftovers.lack_a_word_in(typed)

    def _rule_lost(self, difference: Difference) -> Ruling:
        words, key = difference.words, key_of(difference.words)
        # A bullet or a box to tick reads as a letter, and in a font of symbols it is one.
        opens = words[0].index == 0 and (difference.passage.tokens or not is_exact(words))
        is_text = is_exact(words) and not difference.passage.has_formula
        is_a_word = is_text and key in kinds.ONE_LETTER_WORDS
        if kinds.is_one_letter(key) and opens and not is_a_word:
            return Ruling.KEEP
        # To add what the model has in another place, and keeps there, would double it.
        if (other := self._unprinted.get(key)) and (stays := self._rule(other)) is not Ruling.MEND:
            return Ruling.DOUBT if stays is Ruling.KEEP else stays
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
        same_letters = key_of(tokens) == key_of(words)
        if is_exact(words):
            if kinds.is_shaped(key_of([*tokens, *words])):
                return Ruling.DISPUTE if lost_line else Ruling.DOUBT
            is_misspelt = not same_letters and kinds.prints_as(ours, theirs)
            return Ruling.DOUBT if is_misspelt else Ruling.MEND
        if kinds.is_foreign(ours):
            return Ruling.KEEP
        if not same_letters and kinds.look_alike(tokens, words):
            # A reader that wavers between `I` and `1` does not disagree with either.
            return Ruling.DOUBT if kinds.is_code(ours) and all(map(is_sure, words)) else Ruling.KEEP
        if lost_line:
            return Ruling.OVERRULE
        if kinds.lacks_a_footnote_mark(ours, theirs) or kinds.has_faded(ours, theirs):
            return Ruling.DOUBT
        if not all(map(is_sure, words)):
            # Faded digits mislead the model too, so neither reading can be called right.
            return Ruling.DISPUTE if kinds.is_another_number(tokens, words) else Ruling.DOUBT
        grave = kinds.is_code(ours) or kinds.is_code(theirs)
        is_lacking = kinds.lacks_a_character(ours, theirs) or kinds.lacks_a_tail(ours, theirs)
        # In Japanese, the line reader writes the Chinese forms of some characters.
        if self._model_is_stronger or self._is_japanese or is_lacking:
            return Ruling.DISPUTE if grave else Ruling.DOUBT
        return Ruling.OVERRULE if grave else Ruling.MEND
