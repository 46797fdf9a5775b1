"""Names that were released here. The judging itself is in `ocrserve.judge`."""

from ocrserve.judge import visible_text
from ocrserve.pipeline.faults import Fault
from ocrserve.similarity import letters

__all__ = ["Fault", "letters", "visible_text"]
