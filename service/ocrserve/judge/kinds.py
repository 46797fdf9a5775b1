"""What kind of text a difference lies in, which decides who may be believed about it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import contains, eq

from ocrserve.document import Origin
from ocrserve.judge.passages import Printed, Token, key_of
from ocrserve.similarity import OFF_BASELINE, UNSPACED, letters
from ocrserve.witness import Line

PROSE_WORDS = 4
"""A line with so many plain words is a sentence, whatever symbols it has too."""
SHORTEST_WORD = 4
"""In letters. Anything shorter may be a symbol."""
FOREIGN_SHARE = 0.1
"""Below this, foreign letters are symbols in a text that the line reader knows."""
LEAST_LIKENESS = 0.5
"""Below this, a passage is not a reading of some lines."""
ONE_LETTER_WORDS = frozenset("aàавикся")
"""Common ones, without those that look like a bullet or are usually a variable."""

_PLAIN_WORD = re.compile(rf"[^\W\d_{OFF_BASELINE}{UNSPACED}]{{{SHORTEST_WORD},}}|[{UNSPACED}]{{2}}")
_FOREIGN = re.compile(rf"[^\W\d\0-\u017f{UNSPACED}]")
_SHAPED = re.compile(r"(?!\d)[\u0590-\u109f\u1780-\u17ff]")
_KANA = re.compile("[\u3041-\u30fa]")
_CODE = re.compile(r"\d|\w[@_]\w|://")
_DIGITS = re.compile(rf"[\d{OFF_BASELINE}]+")
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-"))
_FOOTNOTE_MARK = re.compile(rf"(^|.*[a-z]{{{SHORTEST_WORD}}}[.,;]?)\(?\d\d?\W*")
_LIGATURE_START = re.compile(r"f+(?=[fil])|\bT(?=h)")
_TWO_ALPHABETS = re.compile("[a-z][\u0400-\u04ff]|[\u0400-\u04ff][a-z]")
_LOOK_ALIKES = str.maketrans("01iı", "olll")
_WITHOUT_TAILS = str.maketrans("jQy", "iOv")
_LETTER_LIKE_SIGNS = str.maketrans("@$", "os")
_TELLING_CASE = re.compile(r"[a-z][A-Z]|\d ?[A-Z][a-z]\b")
"""As in the units `mW` and `5 Mb`."""
GAP_IN_A_NUMBER = re.compile(r"(?<=\d) (?=\d)(?!\d{3}\b)")
"""Not before three digits, where a space may be printed to group the thousands."""


def is_prose(line: Line) -> bool:
    return len(_PLAIN_WORD.findall(line.text)) >= PROSE_WORDS


def is_foreign(text: str) -> bool:
    """In a script that the line reader lacks. It would read look-alikes, or leave letters out."""
    key = "" if text.isascii() else letters(text)
    return len(_FOREIGN.findall(key)) > FOREIGN_SHARE * len(key)


def is_shaped(text: str) -> bool:
    """In a script whose letters join or reorder, which PDFs often map back to the wrong text."""
    return _SHAPED.search(text) is not None


def hide_a_number(tokens: Sequence[Token], words: Sequence[Printed]) -> bool:
    """Among shaped words, which a PDF may misspell, the two readers have other digits."""
    ours, theirs = key_of(tokens), key_of(words)
    return is_shaped(ours + theirs) and _digits(ours) != _digits(theirs)


def _digits(key: str) -> list[int]:
    return sorted(int(each) for each in key if each.isdecimal())


def runs_leftwards(text: str) -> bool:
    ways = Counter(map(unicodedata.bidirectional, text))
    return ways["R"] + ways["AL"] > ways["L"]


def is_japanese(text: str) -> bool:
    return _KANA.search(text) is not None


def has_plain_word(line: Line) -> bool:
    return _PLAIN_WORD.search(line.text) is not None


def is_code(text: str) -> bool:
    """A number, an identifier or an address: one wrong character changes what it means."""
    return _CODE.search(text) is not None


def is_one_letter(key: str) -> bool:
    """Of an alphabet that has capitals. A bullet, a box to tick or a speck often reads as one."""
    return len(key) == 1 and key.islower()


def is_misread_sign(line: Line, cell: str) -> bool:
    """The line reader takes a sign that stands alone for a letter, such as `$` for `S`."""
    is_a_letter = line.source is Origin.LINE_READER and len(line.text) == 1 and line.text.isalpha()
    return is_a_letter and bool(cell) and not cell[0].isalnum()


def cannot_be_missed(lines: Sequence[Line], key: str) -> bool:
    """The line reader can miss a short word that stands alone, such as one of a row's zeros."""
    return len(key) >= SHORTEST_WORD or all(line.source is Origin.TEXT_LAYER for line in lines)


def lacks_a_character(ours: str, theirs: str) -> bool:
    """The line reader skips a drop cap, a point or a raised digit, or reads `cl` as `d`."""
    measure = plain if letters(ours) == letters(theirs) else letters
    return len(measure(ours)) - len(measure(theirs)) == 1


def lacks_a_tail(ours: str, theirs: str) -> bool:
    """An underline, or the edge of a line's box, takes it from the line reader's letter."""
    bare = ours.translate(_WITHOUT_TAILS)
    return len(ours) == len(theirs) and all(map(contains, zip(ours, bare, strict=True), theirs))


def lacks_a_footnote_mark(ours: str, theirs: str) -> bool:
    """The line reader skips small raised digits."""
    marked = _FOOTNOTE_MARK.fullmatch(unicodedata.normalize("NFKC", ours))
    return marked is not None and letters(marked[1]) == letters(theirs)


def has_faded(ours: str, theirs: str) -> bool:
    """A comma fades to a point, and a point to a gap between digits, as in `7 42`."""
    if plain(ours) == plain(theirs):
        return False
    ours, theirs = ours.replace(",", "."), theirs.replace(",", ".")
    parts = GAP_IN_A_NUMBER.split(theirs)
    return bool(re.fullmatch("[-.:]?".join(re.escape(plain(p)) for p in parts), plain(ours)))


def prints_as(ours: str, theirs: str) -> bool:
    """A PDF's text can be wrong and still print as the model's word.

    It may have only a ligature's last letter, `I` for `l`, or Cyrillic for Latin of the same shape.
    """
    if is_code(ours) or is_code(theirs):
        return False
    if len(theirs) < len(ours):
        return letters(_LIGATURE_START.sub("", ours)) == letters(_LIGATURE_START.sub("", theirs))
    if len(theirs) > len(ours) or not _PLAIN_WORD.search(ours):
        return False
    differing = {pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]}
    return differing == {("l", "I")} or bool(_TWO_ALPHABETS.search(theirs))


def differ_in_case(ours: str, theirs: str, before: str) -> bool:
    """A word in small capitals may be given all in capitals, by the model or by the PDF."""
    one, other = (re.sub(r"[\W_]", "", plain(text)) for text in (ours, theirs))
    is_telling = any(_TELLING_CASE.search(before + text) for text in (ours, theirs))
    is_in_capitals = (one.isupper() or other.isupper()) and not is_telling
    return one != other and one.lower() == other.lower() and not is_in_capitals


def look_alike(tokens: Sequence[Token], words: Sequence[Printed]) -> bool:
    """They differ only in accents, or in characters that many typefaces draw alike."""
    return any(map(eq, _outlines(tokens), _outlines(words)))


def lack_a_word(tokens: Sequence[Token], words: Iterable[Printed]) -> bool:
    """One of the words is nowhere among the tokens, not even as a look-alike."""
    ours = _outlines(tokens)
    return any(not any(map(contains, ours, _outlines([word]))) for word in words)


def is_another_number(tokens: Sequence[Token], words: Sequence[Printed]) -> bool:
    """Not a lone digit, which may be a speck, nor the same number with one digit skipped."""
    ours, theirs = key_of(tokens), key_of(words)
    differs = ours != theirs and not lacks_a_character(ours, theirs)
    is_one_text = differ_in_digits(tokens, words) or _differ_in_a_digit(ours, theirs)
    return len(theirs) > 1 and differs and is_one_text


def _differ_in_a_digit(ours: str, theirs: str) -> bool:
    """And otherwise only in look-alikes, of which the line reader is never sure."""
    pairs = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ()
    differing = "".join(a + b for a, b in pairs if _outline(a) != _outline(b))
    return differing.isdigit()


def differ_in_digits(tokens: Sequence[Token], words: Sequence[Printed]) -> bool:
    """And in nothing else, so that they are surely one text. No formula is among them."""
    ours, theirs = (
        [letters(_DIGITS.sub("0", each.text)) for each in side] for side in (tokens, words)
    )
    return ours == theirs and not any(token.maths for token in tokens)


def _outlines(words: Sequence[Token | Printed]) -> tuple[str, str]:
    """Without their signs, and with the letters that those look like."""
    with_signs = "".join(word.text for word in words).translate(_LETTER_LIKE_SIGNS)
    return _outline(key_of(words)), _outline(letters(with_signs))


def _outline(key: str) -> str:
    bare = "".join(unicodedata.normalize("NFD", letter)[0] for letter in key)
    return bare.translate(_LOOK_ALIKES)


def plain(text: str) -> str:
    """Without spaces, and with one kind of dash."""
    return "".join(unicodedata.normalize("NFKC", text).translate(_DASHES).split())
