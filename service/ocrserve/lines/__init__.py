"""The line reader: it finds and reads the lines of print in a picture, without the model."""

from ocrserve.lines.reader import LineReader
from ocrserve.lines.stages import read_lines

__all__ = ["LineReader", "read_lines"]
