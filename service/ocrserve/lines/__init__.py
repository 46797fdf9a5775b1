"""The line reader: it finds and reads the lines of print in a picture, without the model."""

from ocrserve.lines.stages import read_lines
from ocrserve.lines.reader import LineReader

__all__ = ["LineReader", "read_lines"]
