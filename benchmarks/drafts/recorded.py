"""A folder of recorded answers: NAME.pdf, and NAME.PAGE.txt for each page, counted from 1."""

from pathlib import Path
from typing import NamedTuple

ANSWER_KEY = "recorded_answer"
"""In a request's extra arguments: which of the answers the engine is to give."""


class Recorded(NamedTuple):
    pdf: Path
    number: int
    answer: str


def recorded_in(folder: Path) -> list[Recorded]:
    pages = []
    for file in sorted(folder.glob("*.*.txt")):
        name, _, number = file.stem.rpartition(".")
        pages.append(Recorded(folder / f"{name}.pdf", int(number), file.read_text()))
    return pages


def answered_in(folder: Path) -> list[Recorded]:
    """An empty answer has nothing to draft, though it is a fault for the judge to find."""
    return [page for page in recorded_in(folder) if page.answer]
