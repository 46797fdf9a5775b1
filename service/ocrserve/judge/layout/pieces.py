"""Lines on a plane where text always runs to the right and lines follow downwards."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import compress
from statistics import median_high, median_low

from ocrserve.boxes import centre, holds, union
from ocrserve.document import Box, Origin
from ocrserve.similarity import UNSPACED
from ocrserve.witness import UPWARDS, Line

# Distances in this package are in ems: multiples of the type's size.
ASCENT, X_HEIGHT, DESCENT = 0.74, 0.53, 0.21
LONG = 9
"""A narrow newspaper column is this wide."""
MAX_LEADING = 1.3
"""The white between a paragraph's lines, when they are double-spaced."""
MIN_GUTTER = 0.5
"""White that is narrower parts words, and not columns or cells."""
MIN_ENTRIES = 3
"""Fewer entries stand in line by chance."""
MAX_HANG = 2
"""From a clause's or a heading's number to its text."""
SLACK = 2
"""A line ended early if the next word would have fitted with this much to spare."""
DROP_CAP = 2
NEARLY_AS_WIDE = 0.8
HEADING_SIZE = 1.2
"""Type is plainly of another size if it is this many times larger or smaller."""
NEIGHBOURS = 64
"""How many of the following lines are searched for the one underneath."""
MAX_TURNED_WORDS = 4
MIN_SLOPES = 3
MAX_SPARE = 0.4
"""Of a tilted line's box, at most this share is empty above it, and as much below."""
TINY = 1e-6

MARKER = re.compile(
    r"(?P<bullet>[•◦▪▫●○■□‣⁃►▸➢\uf0a7\uf0b7])"
    r"|(?P<number>\d{1,3}[.)])|\(?[a-z]\)|[a-z]\.|\(\w{1,4}\)|\[\d{1,3}\]|\d{1,2}(\.\d{1,2})+\."
)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_NUMBER = re.compile(r"[-−+±\d\s.,%()]+")
_LETTER = re.compile(r"[^\W\d_]")
_FULL_HEIGHT = re.compile(rf"[{UNSPACED}\u0370-\u1fff\uac00-\ud7af]")
_ASCENDS = re.compile(r"[^acegmnopqrsuvwxyz\W]|[(\[/?!%&'\"]")
_DESCENDS = re.compile(r"[gjpqyçQ(\[@|]")


class Direction(Enum):
    RIGHT = auto()
    LEFT = auto()
    DOWN = auto()
    UP = auto()


@dataclass(eq=False, slots=True)
class Piece:
    line: Line
    left: float
    top: float
    right: float
    bottom: float
    """With `top`, the type's full height, whichever letters the line happens to have."""
    wraps_to: "Piece | None" = None
    """The line underneath, if this one's sentence seems to go on there."""
    wrapped: bool = False
    """Another line wraps to this one."""
    is_marker: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_marker = bool(MARKER.fullmatch(self.line.text))

    @property
    def size(self) -> float:
        size = self.bottom - self.top
        return size if size > TINY else TINY

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def long(self) -> bool:
        return self.width >= LONG * self.size

    @property
    def is_formula(self) -> bool:
        """TeX also sets a table's plain numbers in a mathematical font."""
        return self.line.maths and not _NUMBER.fullmatch(self.line.text)

    def would_fit(self, room: float) -> bool:
        """Its first word, in the room that the line above has left."""
        words = self.line.words
        word = self.width * len(words[0].text) / len(self.line.text) if words else 0
        return word + SLACK * self.size < room


Row = list[Piece]
"""Pieces on one baseline, in reading order."""
Plane = Callable[[Box], Box]
"""Takes a box from the page to the plane."""


def by_direction(lines: Iterable[Line], aspect: float) -> dict[Direction, list[Line]]:
    """The direction with most text comes first, and takes the lines too short to have one."""
    groups: dict[Direction | None, list[Line]] = {}
    for line in lines:
        groups.setdefault(_direction(line, aspect), []).append(line)
    short = groups.pop(None, [])
    if level := groups.get(Direction.RIGHT):
        left, _, right, _ = union(line.box for line in level)
        for way in (Direction.DOWN, Direction.UP):
            turned = groups.get(way, [])
            if len(turned) < len(level) and not _is_a_sideways_part(turned, level):
                # A few turned words amid level text are the headings of a table or a chart.
                inside = [
                    left < centre(t.box)[0] < right and len(t.words) <= MAX_TURNED_WORDS
                    for t in turned
                ]
                level += compress(turned, inside)
                groups[way] = [
                    line for line, taken in zip(turned, inside, strict=True) if not taken
                ]
    weights = {
        way: sum(len(line.text) for line in group) for way, group in groups.items() if way and group
    }
    ordered = {way: groups[way] for way in sorted(weights, key=lambda way: -weights[way])}
    main = next(iter(ordered), Direction.RIGHT)
    vertical = main is Direction.DOWN and any(_FULL_HEIGHT.match(x.text) for x in ordered[main])
    for line in short:
        # A book in columns of Chinese or Japanese still has level page numbers.
        way = Direction.RIGHT if vertical and line.text.isdecimal() else main
        ordered.setdefault(way, []).append(line)
    return {_script_direction(way, group): group for way, group in ordered.items()}


def _is_a_sideways_part(turned: Sequence[Line], level: Sequence[Line]) -> bool:
    """Such as a wide table: it has a place to itself, and is more than one row of headings."""
    if len(bands_of(Piece(line, *line.box) for line in turned)) < MIN_ENTRIES:
        return False
    box = union(line.box for line in turned)
    return not any(holds(box, line.box) for line in level)


def _direction(line: Line, aspect: float) -> Direction | None:
    left, top, right, bottom = line.box
    if line.turn:
        return Direction.UP if line.turn == UPWARDS else Direction.DOWN
    if (right - left) * aspect >= 2 * (bottom - top):
        return Direction.RIGHT
    if len(line.text) < 2 or (len(line.text) <= 3 and len(line.words) < 2):
        return None
    if (right - left) * aspect >= bottom - top:
        return Direction.RIGHT
    first, last = (line.words[0].box, line.words[-1].box) if line.words else (None, None)
    return Direction.DOWN if first and last and last[1] > first[1] else Direction.UP


def _script_direction(way: Direction, lines: list[Line]) -> Direction:
    text = "".join(line.text for line in lines)
    backwards = len(_RIGHT_TO_LEFT.findall(text))
    mostly = backwards and 2 * backwards > len(_LETTER.findall(text))
    return Direction.LEFT if way is Direction.RIGHT and mostly else way


def pieces_of(lines: Sequence[Line], direction: Direction, aspect: float) -> list[Piece]:
    """From the top down."""
    pieces = [Piece(line, *turned(line.box, direction, aspect)) for line in lines]
    if direction is Direction.RIGHT:
        scanned = [piece for piece in pieces if piece.line.source is Origin.LINE_READER]
        _straighten(scanned, aspect)
        for piece in scanned:
            _to_full_height(piece)
        for piece in pieces:
            if piece.line.source is Origin.TEXT_LAYER:
                _to_usual_height(piece)
    body = body_size(pieces)
    for piece in pieces:
        if not any(map(str.isalnum, piece.line.text)) and piece.size < body:
            piece.top, piece.bottom = piece.middle - body / 2, piece.middle + body / 2
        elif piece.size > DROP_CAP * body:
            _to_one_line(piece, pieces, body, aspect)
    pieces.sort(key=lambda piece: piece.top)
    _link_wrapped(pieces)
    return pieces


def turned(box: Box, direction: Direction, aspect: float) -> Box:
    left, top, right, bottom = box[0] * aspect, box[1], box[2] * aspect, box[3]
    match direction:
        case Direction.RIGHT:
            return left, top, right, bottom
        case Direction.LEFT:
            return -right, top, -left, bottom
        case Direction.DOWN:
            return top, -right, bottom, -left
        case Direction.UP:
            return -bottom, left, -top, right


def _straighten(pieces: list[Piece], aspect: float) -> None:
    """Even half a degree of tilt moves a row's far end by half a line."""
    slopes = {}
    for piece in pieces:
        words = piece.line.words
        if len(words) > 1 and words[0].box and words[-1].box:
            (x0, y0), (x1, y1) = centre(words[0].box), centre(words[-1].box)
            if x1 > x0:
                slopes[piece] = (y1 - y0) / (x1 - x0) / aspect
    if len(slopes) < MIN_SLOPES:
        return
    slope = weighted_median((slope, piece.width) for piece, slope in slopes.items())
    for piece in pieces:
        spare = min(abs(slopes.get(piece, 0)) * piece.width / 2, piece.size * MAX_SPARE)
        down, across = (
            -slope * (piece.left + piece.right - aspect) / 2,
            slope * (piece.middle - 0.5),
        )
        piece.top, piece.bottom = piece.top + down + spare, piece.bottom + down - spare
        piece.left, piece.right = piece.left + across, piece.right + across


def _to_full_height(piece: Piece) -> None:
    """A box that is tight to the ink lacks the ascenders or descenders that its text lacks."""
    text = piece.line.text
    if _FULL_HEIGHT.search(text) or not any(map(str.isalnum, text)):
        return
    above = ASCENT if _ASCENDS.search(text) else X_HEIGHT
    below = DESCENT if _DESCENDS.search(text) else DESCENT / 2 if "," in text else 0
    em = piece.size / (above + below)
    piece.top -= (ASCENT - above) * em
    piece.bottom += (DESCENT - below) * em


def _to_usual_height(piece: Piece) -> None:
    """A superscript or one large sign makes a line's box taller than its type."""
    boxes = [word.box for word in piece.line.words if word.box]
    if len(boxes) > 1 and piece.width > piece.size:
        piece.top = median_high(box[1] for box in boxes)
        piece.bottom = median_low(box[3] for box in boxes)


def _to_one_line(piece: Piece, pieces: list[Piece], body: float, aspect: float) -> None:
    """A column's turned heading joins the row at its foot, and a drop cap the one at its head."""
    if len(piece.line.text) > 1:
        if piece.width < DROP_CAP * body and _direction(piece.line, aspect) is not Direction.RIGHT:
            piece.top = piece.bottom - body
    elif piece.line.text.isupper():
        beside = [p for p in pieces if abs(p.left - piece.right) < body and p.long]
        if beside := [p for p in beside if piece.top < p.middle < piece.bottom]:
            piece.top, piece.bottom = min((p.top, p.bottom) for p in beside)


def body_size(pieces: Sequence[Piece]) -> float:
    """The size of the median character."""
    return weighted_median((piece.size, len(piece.line.text)) for piece in pieces)


def weighted_median(values: Iterable[tuple[float, float]]) -> float:
    ordered = sorted(values)
    remaining = sum(weight for _, weight in ordered) / 2
    for value, weight in ordered:
        remaining -= weight
        if remaining <= 0:
            return value
    return TINY


def _link_wrapped(pieces: list[Piece]) -> None:
    tops = [piece.top for piece in pieces]
    for piece in pieces:
        if not piece.long:
            continue
        start = bisect_left(tops, piece.middle)
        for below in pieces[start : start + NEIGHBOURS]:
            if below.top > piece.bottom + MAX_LEADING * piece.size:
                break
            if below is not piece and below.left < piece.right and below.right > piece.left:
                if _goes_on(piece, below):
                    piece.wraps_to, below.wrapped = below, True
                break


def _goes_on(piece: Piece, below: Piece) -> bool:
    text = below.line.text
    if piece.width < NEARLY_AS_WIDE * below.width or not text[:1].isalpha():
        return False
    if text[0].islower():
        return not MARKER.fullmatch(text.split()[0])
    # Without small letters to go by, only lines of one length are a sign of running text.
    flush = abs(piece.right - below.right) < piece.size
    caseless = not text[0].isupper() or text.isupper()
    return caseless and (piece.wrapped or flush)


def rows_of(pieces: Iterable[Piece]) -> list[Row]:
    rows: list[Row] = []
    for piece in sorted(pieces, key=lambda piece: piece.middle):
        if rows and level(rows[-1][0], piece):
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return [sorted(row, key=lambda piece: piece.left) for row in rows]


def level(one: Piece, other: Piece) -> bool:
    shared = min(one.bottom, other.bottom) - max(one.top, other.top)
    return shared > min(one.size, other.size) / 2


def bands_of(pieces: Iterable[Piece]) -> list[list[Piece]]:
    """The groups between which a level cut can be made, from the top down."""
    bands: list[list[Piece]] = []
    reached = 0.0
    # Tightly set lines overlap a little, so only their middle halves count.
    for piece in sorted(pieces, key=lambda piece: piece.top + piece.size / 4):
        if not bands or piece.top + piece.size / 4 > reached:
            bands.append([])
            reached = piece.top
        bands[-1].append(piece)
        reached = max(reached, piece.bottom - piece.size / 4)
    return bands


def gap_between(above: Iterable[Piece], below: Iterable[Piece]) -> float:
    return min(piece.top for piece in below) - max(piece.bottom for piece in above)
