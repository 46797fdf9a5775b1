"""Holds a model's reading against the page's witness, and mends it. Pure: no I/O and no engine."""

from ocrserve.judge.annotating import with_boxes
from ocrserve.judge.fast import transcribe
from ocrserve.judge.passages import visible_text
from ocrserve.judge.trial import judge, locate
from ocrserve.judge.verdict import Finding, Verdict

__all__ = [
    "Finding",
    "Verdict",
    "judge",
    "locate",
    "transcribe",
    "visible_text",
    "with_boxes",
]
