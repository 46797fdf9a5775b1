"""What kind of text a difference lies in, which decides who may be believed about it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from ocrserve.boxes import centre, on_one_baseline
from ocrserve.document import Origin
from ocrserve.judge.passages import Printed, Token, key_of
from ocrserve.judge.strips import Strips
from ocrserve.similarity import UNSPACED, letters
from ocrserve.witness import Line

PROSE_WORDS = 4
"""A line with so many plain words is a sentence, whatever symbols it has too."""
SHORTEST_WORD = 4
"""In letters. Anything shorter may be a symbol."""
FOREIGN_SHARE = 0.1
"""Below this, foreign letters are symbols in a text that the line reader knows."""
LEAST_LIKENESS = 0.5
"""Below this, a passage is not a reading of some lines."""

_PLAIN_WORD = re.compile(rf"[^\W\d_{UNSPACED}]{{{SHORTEST_WORD},}}|[{UNSPACED}]{{2}}")
_FOREIGN = re.compile(rf"[^\W\d\0-\u017f{UNSPACED}]")
_SHAPED = re.compile(r"(?!\d)[\u0590-\u109f\u1780-\u17ff]")
_KANA = re.compile("[\u3041-\u30fa]")
_CODE = re.compile(r"\d|\w[@_]\w|://")
_NUMBER = re.compile(r"\d+(?:[.,:/]\d+)*")
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-"))
_MINUS = re.compile(r"(?<![\w-])-(?=[$€£¥]?\d)")
_UNITS = re.compile(r"[%$€£¥]")
_FOOTNOTE_MARK = re.compile(rf"(^|.*[a-z]{{{SHORTEST_WORD}}}[.,;]?)\(?\d\d?\W*")
_LIGATURE_START = re.compile(r"f+(?=[fil])|\bT(?=h)")
_TWO_ALPHABETS = re.compile("[a-z][\u0400-\u04ff]|[\u0400-\u04ff][a-z]")
_LOOK_ALIKES = str.maketrans("01iı", "olll")


def is_prose(line: Line) -> bool:
    return len(_PLAIN_WORD.findall(line.text)) >= PROSE_WORDS


def is_foreign(text: str) -> bool:
    """In a script that the line reader lacks. It would read look-alikes, or leave letters out."""
    key = "" if text.isascii() else letters(text)
    return len(_FOREIGN.findall(key)) > FOREIGN_SHARE * len(key)


def is_shaped(text: str) -> bool:
    """In a script whose letters join or reorder, which PDFs often map back to the wrong text."""
    return _SHAPED.search(text) is not None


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


def is_value(key: str) -> bool:
    """Mostly digits."""
    return 2 * sum(map(str.isdigit, key)) >= len(key) > 0


def is_one_letter(key: str) -> bool:
    """Of the Latin alphabet. A bullet, a box to tick or a speck often reads as one."""
    return len(key) == 1 and key.isascii() and key.isalpha()


def is_misread_sign(line: Line, cell: str) -> bool:
    """The line reader takes a sign that stands alone for a letter, such as `$` for `S`."""
    is_a_letter = line.source is Origin.LINE_READER and len(line.text) == 1 and line.text.isalpha()
    return is_a_letter and bool(cell) and not cell[0].isalnum()


def lacks_a_character(ours: str, theirs: str) -> bool:
    """The line reader skips a drop cap, a point or a raised digit, or reads `cl` as `d`."""
    measure = plain if letters(ours) == letters(theirs) else letters
    return len(measure(ours)) - len(measure(theirs)) == 1


def lacks_a_footnote_mark(ours: str, theirs: str) -> bool:
    """The line reader skips small raised digits."""
    marked = _FOOTNOTE_MARK.fullmatch(ours)
    return marked is not None and letters(marked[1]) == letters(theirs)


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


def look_alike(tokens: Sequence[Token], words: Sequence[Printed]) -> bool:
    """They differ only in accents, or in characters that many typefaces draw alike."""
    return _outline(key_of(tokens)) == _outline(key_of(words))


def _outline(key: str) -> str:
    bare = "".join(unicodedata.normalize("NFD", letter)[0] for letter in key)
    return bare.translate(_LOOK_ALIKES)


def plain(text: str) -> str:
    """Without spaces, and with one kind of dash."""
    return "".join(unicodedata.normalize("NFKC", text).translate(_DASHES).split())


def numbers_differ(
    tokens: Sequence[Token],
    words: Sequence[Printed],
    exact: bool,
    signs: Strips[Line],
    own_lines: Sequence[Line],
) -> bool:
    """The same digits can be another number: 1.250 and 12.50, or 45 and -45.

    Unless `exact`, commas count as points and units are not compared: in a scan both are specks.
    `signs` are the lines that have no letters, as a column of dollar signs has not.
    `own_lines` are the passage's, of which the one above may end with the number's sign.
    """
    passage, line = tokens[0].passage, words[0].line
    ours = plain(passage.text[tokens[0].start : tokens[-1].end])
    theirs = plain("".join(word.text for word in line.words[words[0].index : words[-1].index + 1]))
    # Over two lines, a number is a fraction, or has been broken anywhere.
    if words[-1].line is not line or ours == theirs or not _NUMBER.search(ours):
        return False
    if not exact:
        ours, theirs = ours.replace(",", "."), theirs.replace(",", ".")
    if _NUMBER.findall(ours) != _NUMBER.findall(theirs):
        return True
    # A sign may be set close in one reading and stand apart in the other.
    first, last = tokens[0].index, words[-1].index
    pieces = passage.pieces[max(first - 1, 0) : first + len(tokens) + 1]
    around_ours = plain("".join(piece.text for piece in pieces))
    around_theirs = plain(
        "".join(w.text for w in line.words[max(words[0].index - 1, 0) : last + 2])
    )
    apart = (own for own in signs.level_with(line.box) if on_one_baseline(own.box, line.box))
    around_theirs += plain("".join(own.text for own in apart))
    if words[0].index == 0:
        above = (own for own in own_lines if own.words and centre(own.box)[1] < line.box[1])
        if previous := max(above, key=lambda own: own.box[1], default=None):
            around_theirs += "" if letters(end := previous.words[-1].text) else plain(end)
    return any(
        sign not in around
        for text, around in ((ours, around_theirs), (theirs, around_ours))
        for sign in (*_MINUS.findall(text), *(_UNITS.findall(text) if exact else ()))
    )
