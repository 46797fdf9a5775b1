"""Pages of a report: tight tables, often two alike, whose headings wrap, span and repeat."""

import random
from collections.abc import Callable
from html import escape

from benchmarks.trust_data.pages import FONTS, Design
from benchmarks.trust_data.texts import Writer

FIRST_YEAR = 2019
NO_VALUE = ("", "–", "n/a")


def _html(language: str, rng: random.Random) -> str:
    write = Writer(language, rng)
    rule = rng.choice(["border: 1px solid", "border-bottom: 1px solid #888", "", ""])
    values, heights = rng.choice(["end", "center"]), ["top", "middle", "bottom"]
    return f"""<!doctype html><style>
        body {{ margin: 0; padding: 60px }}
        body {{ font: {rng.randint(10, 13)}px/1.25 "{rng.choice(FONTS)}" }}
        table {{ width: {rng.choice([50, 70, 85, 100])}%; border-collapse: collapse }}
        td, th {{ padding: {rng.randint(1, 4)}px {rng.choice([3, 4, 5, 8])}px; {rule} }}
        th {{ text-align: {rng.choice([values, "center"])}; vertical-align: {rng.choice(heights)} }}
        td {{ vertical-align: {rng.choice(heights)} }} td[colspan] {{ font-weight: bold }}
        td + td {{ text-align: {values}; white-space: nowrap }}
        </style><body><h1>{escape(write.phrase(2, 3))}</h1><p>{escape(write.paragraph())}</p>
        {_tables(write, rng)}<p>{escape(write.paragraph())}</p>"""


def _tables(write: Writer, rng: random.Random) -> str:
    years = range(FIRST_YEAR, FIRST_YEAR + rng.randint(2, 3))
    groups = [rng.choice([str(year)] * 3 + [escape(write.phrase(1, 2))]) for year in years]
    units = rng.choices(["", " (%)", " (n)"], k=rng.randint(1, 3))
    measures = [escape(write.phrase(1, 3)) + unit for unit in units]
    head = _head(escape(write.phrase(1, 2)), groups, measures, nested=rng.random() < 0.5)
    columns = rng.choices(_kinds_of_value(rng), k=len(measures)) * len(groups)
    labels = [escape(write.phrase(1, 4)) for _ in range(rng.randint(3, 8))]

    def row(label: str) -> str:
        values = (rng.choice(NO_VALUE) if rng.random() < 0.07 else value() for value in columns)
        cells = "".join(f"<td>{text}</td>" for text in (label, *values))
        subheading = f"<tr><td colspan={len(columns) + 1}>{escape(write.phrase(1, 2))}</td></tr>"
        return subheading * (rng.random() < 0.1) + f"<tr>{cells}</tr>"

    return "".join(
        f"<p>Table {number + 1}. {escape(write.phrase(3, 6))}</p>"
        f"<table>{head}{''.join(map(row, labels))}</table>"
        for number in range(rng.choice([1, 2, 2]))
    )


def _head(corner: str, groups: list[str], measures: list[str], nested: bool) -> str:
    if not nested:
        flat = "".join(f"<th>{measure} {group}</th>" for group in groups for measure in measures)
        return f"<tr><th>{corner}</th>{flat}</tr>"
    upper = "".join(f"<th colspan={len(measures)}>{group}</th>" for group in groups)
    lower = "".join(f"<th>{measure}</th>" for measure in measures * len(groups))
    return f"<tr><th rowspan=2>{corner}</th>{upper}</tr><tr>{lower}</tr>"


def _kinds_of_value(rng: random.Random) -> list[Callable[[], str]]:
    return [
        lambda: f"{rng.uniform(0, 100):.1f}",
        lambda: f"{rng.randint(0, 30_000):,}",
        lambda: f"{rng.randint(10, 99)} ({rng.uniform(0, 50):.1f})",
        lambda: str(rng.randint(0, 20)),
        lambda: f"{rng.uniform(-9, 9):.1f}%",
    ]


REPORTS = Design("--reports", ("English", "German", "English", "Chinese"), _html)
