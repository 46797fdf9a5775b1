"""The same digits can be another number: 1.250 and 12.50, 45 and -45, or 106 and 10⁶.

Against a PDF's own text, so can the same letters be another code or unit, or have another sign.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from ocrserve.document import Origin
from ocrserve.judge import signs
from ocrserve.judge.alignment import Alignment, Difference
from ocrserve.judge.exponents import as_printed, exponents
from ocrserve.judge.gaps import Gap, Gaps, has_loose_signs, text_of
from ocrserve.judge.kinds import GAP_IN_A_NUMBER, differ_in_case, is_code
from ocrserve.judge.passages import Match, by_line, is_exact, key_of
from ocrserve.judge.signs import Setting, bare, inner

_NUMBER = re.compile(r"(?:(?<![^-+(<>=])\.)?\d+(?:[.,:/]\d+)*")
_SPACED_NUMBERS = re.compile(r"\d (?!\d{3}(?!\d))(?=\d\S)|(?<=\S)\d (?=\d(?!\S))")
"""Not the groups of a thousand, nor lone digits, which may be one number in a form's boxes."""
_COMMAND = re.compile(r"\\[a-z]")


def misread(alignment: Alignment) -> Iterator[Difference]:
    """The matches that must give way to their print, with the loose signs that must too."""
    typed = (line for line in alignment.witness.lines if line.source is Origin.TEXT_LAYER)
    with_signs = {o for o in typed if signs.BESIDE_ANY_WORD.search(o.text) or is_code(o.text)}
    gaps, found = Gaps(alignment), dict[Match, Difference]()
    for passage in alignment.passages:
        for match in dict.fromkeys(filter(None, map(alignment.matches.get, passage.tokens))):
            word, is_number = match.words[0], not key_of(match.tokens).isalpha()
            may_differ = is_number or word.line in with_signs or word.text != match.tokens[0].text
            if may_differ and not _is_identical(match) and _is_plain(match):
                before, after = gaps.around(match)
                if _differs(match, before, after):
                    found[match] = _with_its_signs(match, before, after, found)
    yield from found.values()


def _is_plain(match: Match) -> bool:
    """Over two lines, a number with no hyphen is a fraction, or has been broken anywhere."""
    tokens, words = match.tokens, match.words
    breaks = (one for one, other in pairwise(words) if one.line is not other.line)
    is_whole = all(o.text.endswith("-") for o in breaks) and tokens[0].passage is tokens[-1].passage
    return is_whole and not any(t.is_formula or (t.maths and not t.key.isdigit()) for t in tokens)


def _is_identical(match: Match) -> bool:
    word, *others = match.words
    return not others and _written(match) == word.text and not has_loose_signs(match)


def _written(match: Match) -> str:
    return match.tokens[0].passage.text[match.tokens[0].start : match.tokens[-1].end]


def _printed(match: Match) -> str:
    runs = by_line(match.words)
    return "".join(text_of(run[0].line, range(run[0].index, run[-1].index + 1)) for run in runs)


def _differs(match: Match, before: Gap, after: Gap) -> bool:
    tokens, line, exact = match.tokens, match.words[0].line, is_exact(match.words)
    passage = tokens[0].passage
    printed = Setting(before.printed, _printed(match), after.printed)
    written = Setting(before.written, as_printed(_written(match), printed.text), after.written)
    around = passage.pieces[max(tokens[0].index - 1, 0) : tokens[-1].index + 2]
    in_latex = any(_COMMAND.search(piece.text) for piece in around)
    if exact and not (in_latex or line.maths) and _is_typed_otherwise(match, written, printed):
        return True
    if not (numbers := _NUMBER.findall(bare(written.text))):
        return False
    typed = signs.TYPED_IN_A_CELL if passage.is_a_value and not line.maths else signs.TYPED
    counted = typed if exact else signs.READABLE
    return (
        numbers != _NUMBER.findall(bare(printed.text))
        or not exponents(printed.text) <= exponents(written.text)
        or (not in_latex and printed.has_more_than(written, counted))
        or written.has_more_than(printed, counted)
    )


def _is_typed_otherwise(match: Match, written: Setting, printed: Setting) -> bool:
    """In ways of which only a PDF's own text is certain."""
    first = match.tokens[0]
    before = first.passage.text[max(first.start - len("5 "), 0) : first.start]
    is_unbroken = match.words[0].line is match.words[-1].line
    return (
        (is_unbroken and is_code(printed.text) and inner(written.text) != inner(printed.text))
        or exponents(written.text) != exponents(printed.text)
        or _parts_numbers_otherwise(match)
        or differ_in_case(written.text, printed.text, before)
        or printed.has_more_than(written, signs.BESIDE_ANY_WORD)
    )


def _parts_numbers_otherwise(match: Match) -> bool:
    """As `11/2` and `1 1/2` do."""
    ours, theirs = _written(match), " ".join(word.text for word in match.words)
    joins = len(match.tokens) == 1 and _SPACED_NUMBERS.search(theirs)
    return bool(joins or (len(match.words) == 1 and GAP_IN_A_NUMBER.search(ours)))


def _with_its_signs(
    match: Match, before: Gap, after: Gap, earlier: dict[Match, Difference]
) -> Difference:
    """Within a line, a loose sign is mended together with the word before it."""
    tokens, words = set(match.tokens), match.words
    if before.differs and before.neighbour:
        start = earlier.pop(before.neighbour, before.neighbour)
        tokens, words = {*start.tokens, *tokens}, [*start.words, *words]
    tokens.update(piece for gap in (before, after) if gap.differs for piece in gap.pieces)
    ordered = sorted(tokens, key=lambda token: token.index)
    return Difference(ordered[0].passage, ordered, words, None, None)
