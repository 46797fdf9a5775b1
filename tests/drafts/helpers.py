from ocrserve.document import Origin
from ocrserve.witness import Line


def line(text, box):
    return Line(text, (), box, Origin.TEXT_LAYER)
