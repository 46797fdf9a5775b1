"""What a PDF's own text contributes to a straightened page."""

from dataclasses import dataclass, field, replace

import numpy as np

from ocrserve.ingest import soundness
from ocrserve.ingest.drawing import turned
from ocrserve.ingest.geometry import Turn, moved_boxes
from ocrserve.ingest.text_lines import text_lines
from ocrserve.ingest.unread import NO_BOXES, NO_MARKS
from ocrserve.ingest.upright import UprightPage
from ocrserve.witness import Line


@dataclass(frozen=True)
class TypedText:
    lines: tuple[Line, ...] = ()
    explained: np.ndarray = field(default_factory=NO_BOXES.copy)
    """The boxes that the lines cover."""
    ignored: np.ndarray = field(default_factory=NO_MARKS.copy)
    """Watermarks, margin notices and ornaments: a box and a grey level for each glyph."""


def typed_text(page: UprightPage, verdicts: soundness.Verdicts) -> TypedText:
    layer = page.picture.layer
    if layer is None or not layer.shown.any():
        return TypedText()
    along = (layer.glyphs.turn == page.rotation.degrees) & ~layer.microscopic
    ignored = layer.shown & ~along
    if not layer.on_scan and not (layer.shown & along).any():
        ignored &= layer.microscopic  # It is no watermark if it is all that the page has.

    grey = page.ink.full
    if page.tilt.degrees:
        grey = np.asarray(turned(page.picture.image.convert("L"), int(page.rotation.degrees)))
    glyphs, shown = layer.glyphs[along].moved(page.rotation.matrix), layer.shown[along]
    sound = np.zeros(len(glyphs), bool)
    sound[shown] = soundness.sound(glyphs[shown], grey, verdicts)
    maths = soundness.in_fonts(glyphs, soundness.MATHS_FONT)
    # Bullets and the parts of large brackets often have no character, and need none.
    nameless = shown & ~sound & (maths | soundness.is_ornament(glyphs))
    glyphs.text[nameless] = ""
    ignored[along] = nameless
    lines = text_lines(glyphs, shown, sound | nameless, maths, grey)

    boxes = [line.box for line in lines]
    if page.tilt.degrees:
        # A stamp is askew once the scan under it is straight, and its line's box takes in too much.
        lines = tuple(_tilted(line, page.tilt) for line in lines)
        boxes = [word.box for line in lines for word in line.words if word.box]
    marks = layer.marks(ignored)
    marks[:, :4] = moved_boxes(moved_boxes(marks[:, :4], page.rotation.matrix), page.tilt.matrix)
    marks[:, :4] /= page.tilt.after * 2
    return TypedText(lines, np.reshape(boxes, (-1, 4)), marks)


def _tilted(line: Line, tilt: Turn) -> Line:
    words = tuple(replace(word, box=word.box and tilt.forward(word.box)) for word in line.words)
    return replace(line, words=words, box=tilt.forward(line.box))
