"""What a PDF's own text contributes to a straightened page."""

from dataclasses import replace

import numpy as np

from ocrserve.ingest import ligatures, soundness
from ocrserve.ingest.drawing import turned
from ocrserve.ingest.geometry import Turn, moved_boxes
from ocrserve.ingest.text_lines import text_lines
from ocrserve.ingest.unread import Coverage
from ocrserve.ingest.upright import UprightPage
from ocrserve.witness import Line


def typed_text(page: UprightPage) -> tuple[tuple[Line, ...], Coverage]:
    layer = page.picture.layer
    if layer is None or not layer.shown.any():
        return (), Coverage()
    along = (layer.glyphs.turn == page.rotation.degrees) & ~layer.microscopic
    ignored = layer.shown & ~along
    if not layer.on_scan and not (layer.shown & along).any():
        ignored &= layer.microscopic  # It is no watermark if it is all that the page has.

    grey = page.ink.full
    if page.tilt.degrees:
        grey = np.asarray(turned(page.picture.image.convert("L"), int(page.rotation.degrees)))
    glyphs, shown = layer.glyphs[along].moved(page.rotation.matrix), layer.shown[along]
    sound = np.zeros(len(glyphs), bool)
    sound[shown] = soundness.sound(glyphs[shown], grey)
    glyphs.text[sound] = ligatures.spelt_out(glyphs[sound], grey)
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
    marks[:, :4] = _straightened(moved_boxes(marks[:, :4], page.rotation.matrix), page.tilt)
    unsound = _straightened(glyphs.outline[shown & ~sound & ~nameless], page.tilt)
    # Text that was left out as hidden or aslant may still show in part.
    line_art = layer.line_art and bool((layer.shown & (along | ignored)).all())
    return lines, Coverage(np.reshape(boxes, (-1, 4)), marks, unsound, line_art)


def _straightened(boxes: np.ndarray, tilt: Turn) -> np.ndarray:
    return moved_boxes(boxes, tilt.matrix) / (tilt.after * 2)


def _tilted(line: Line, tilt: Turn) -> Line:
    words = tuple(replace(word, box=word.box and tilt.forward(word.box)) for word in line.words)
    return replace(line, words=words, box=tilt.forward(line.box))
