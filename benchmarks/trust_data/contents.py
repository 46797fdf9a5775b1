"""Tables of contents, with dots that lead from each entry to its page number."""

import random
from html import escape

from benchmarks.trust_data.pages import FONTS, Design
from benchmarks.trust_data.texts import Writer

ENTRIES, SECTIONS = 20, 3
FULL_LINE = 100
"""In dots. A letter is about as wide as two."""


def _html(language: str, rng: random.Random) -> str:
    write = Writer(language, rng)
    dot = rng.choice([".", ".", ". ", "·" if language == "Chinese" else "."])
    is_full = rng.random() < 0.7

    def entry(index: int) -> str:
        title = f"{index // SECTIONS + 1}.{index % SECTIONS + 1} {write.phrase(1, 4)}"
        room = FULL_LINE - 2 * len(title) if is_full else rng.randint(8, 30)
        space, dots = rng.choice(["", " "]), dot * max(room // len(dot), 4)
        return f"<p>{escape(title)}{space}{dots}{space}{rng.randint(1, 120)}</p>"

    font = f'{rng.randint(11, 15)}px/{rng.choice([1.2, 1.5, 1.9])} "{rng.choice(FONTS)}"'
    return f"""<!doctype html><style>
        body {{ margin: 0; padding: 60px; font: {font} }} p {{ margin: 0; white-space: nowrap }}
        </style><body><h1>{escape(write.phrase(1, 2))}</h1>{"".join(map(entry, range(ENTRIES)))}"""


CONTENTS = Design("--contents", ("English", "German", "Chinese", "English", "French"), _html)
