"""Count the olmOCR-Bench checks that a running service passes: verified, unverified and fast.

    python -m benchmarks.olmocr_checks FOLDER --url http://localhost:8000

FOLDER has the benchmark's `dataset.jsonl` and `pdfs/`. This scorer is our own, so its counts
compare our modes with each other, not with published scores. It compares the symbols of two
formulas' MathML in order, where the benchmark compares rendered pictures.
"""

import argparse
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
from rapidfuzz import fuzz

from ocrserve.render.maths import mathml

Json = dict[str, Any]
SIDES = {"verify=true": {}, "verify=false": {"verify": "false"}, "mode=fast": {"mode": "fast"}}
STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
HEADINGS = {"top_heading": "up", "left_heading": "left"}
PLAIN_SIGNS = str.maketrans("‘’‚“”„–—‑‒−", "'''\"\"\"-----")
INLINE_MATHS = re.compile(r"\\\((.+?)\\\)", re.S)


def normalised(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(PLAIN_SIGNS).split())


def position(wanted: str, text: str, check: Json) -> int | None:
    """Where the text has these words, with at most the check's number of differences."""
    wanted = normalised(wanted)
    least = 100 * (1 - check.get("max_diffs", 0) / len(wanted))
    found = fuzz.partial_ratio_alignment(wanted, text.ljust(len(wanted)), score_cutoff=least)
    return found.dest_start if found else None


def has_text(check: Json, page: Json) -> bool:
    text, wanted = page["text"][-check.get("last_n", 0) :], check["text"]
    if not check.get("case_sensitive", check["type"] == "present"):
        text, wanted = text.lower(), wanted.lower()
    return position(wanted, text, check) is not None


def is_in_order(check: Json, page: Json) -> bool:
    before, after = (position(check[key], page["text"], check) for key in ("before", "after"))
    return before is not None and after is not None and before < after


def has_cell(check: Json, page: Json) -> bool:
    def is_like(key: str, cell: Json) -> bool:
        wanted = normalised(check[key])
        least = 100 * (1 - check.get("max_diffs", 0) / len(wanted))
        return fuzz.ratio(wanted, normalised(cell["text"])) >= least

    def fits(cell: Json, cells: list[Json]) -> bool:
        beside = (key for key in STEPS if key in check)
        headings = (key for key in HEADINGS if key in check)
        return all(
            any(is_like(key, other) for other in list(_towards(key, cell, cells))[:1])
            for key in beside
        ) and all(
            any(is_like(key, other) for other in _towards(HEADINGS[key], cell, cells))
            for key in headings
        )

    tables = (block.get("cells") or [] for block in page["blocks"])
    return any(is_like("cell", cell) and fits(cell, cells) for cells in tables for cell in cells)


def _towards(direction: str, cell: Json, cells: list[Json]) -> Iterator[Json]:
    """The other cells in that direction, nearest first."""
    at = {
        (each["row"] + down, each["column"] + across): each
        for each in cells
        for down in range(each["row_span"])
        for across in range(each["column_span"])
    }
    (row, column), (down, across) = (cell["row"], cell["column"]), STEPS[direction]
    while (row, column) in at:
        if at[row, column] is not cell:
            yield at[row, column]
        row, column = row + down, column + across


def has_formula(check: Json, page: Json) -> bool:
    def symbols(latex: str) -> str:
        bare = re.sub(r"<[^>]*>|\s", "", mathml(latex))
        return unicodedata.normalize("NFKC", bare)

    formulas = [block["content"] for block in page["blocks"] if block["type"] == "formula"]
    formulas += INLINE_MATHS.findall(page["text"])
    return any(symbols(check["math"]) in symbols(formula) for formula in formulas)


def passes(check: Json, page: Json) -> bool:
    if check["type"] == "absent":
        return not has_text(check, page)
    tests = {"present": has_text, "order": is_in_order, "table": has_cell, "math": has_formula}
    return tests[check["type"]](check, page)


def with_text(page: Json) -> Json:
    """The benchmark wants headers and footers left out."""
    body = (block for block in page["blocks"] if block["type"] not in ("header", "footer"))
    texts = (
        " ".join(cell["text"] for cell in block.get("cells") or ())
        or f"{block.get('marker') or ''} {block['content']}"
        for block in body
    )
    return page | {"text": normalised(" ".join(texts))}


def report(side: str, checks: list[Json], pages: dict[str, Json]) -> None:
    passed = Counter(c["type"] for c in checks if passes(c, with_text(pages[c["pdf"]])))
    totals = Counter(check["type"] for check in checks)
    kinds = ", ".join(f"{kind} {passed[kind]}/{total}" for kind, total in totals.items())
    statuses = dict(Counter(page["status"] for page in pages.values()))
    print(f"{side:13} {passed.total()} of {len(checks)} ({kinds}); pages {statuses}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", default="http://localhost:8000")
    parser.add_argument("--api-key", default=os.environ.get("OCRSERVE_API_KEY"))
    parser.add_argument("--concurrency", type=int, default=4)
    parser.add_argument("--save", type=Path, help="a JSON file for every page as it was read")
    arguments = parser.parse_args()
    rows = (arguments.folder / "dataset.jsonl").read_text().splitlines()
    checks = [json.loads(row) for row in rows if row.strip()]
    names = sorted({check["pdf"] for check in checks})
    headers = {"X-API-Key": arguments.api_key} if arguments.api_key else {}
    client = httpx.Client(base_url=arguments.url, headers=headers, timeout=None)

    def read(name: str, side: str) -> Json:
        content = (arguments.folder / "pdfs" / name).read_bytes()
        reply = client.post("/ocr", params=SIDES[side] | {"pages": "1"}, content=content)
        return reply.raise_for_status().json()["pages"][0]

    with client, ThreadPoolExecutor(arguments.concurrency) as pool:
        asked = {side: {name: pool.submit(read, name, side) for name in names} for side in SIDES}
        pages = {side: {n: f.result() for n, f in own.items()} for side, own in asked.items()}
    if arguments.save:
        arguments.save.write_text(json.dumps(pages))
    for side, own in pages.items():
        report(side, checks, own)


if __name__ == "__main__":
    main()
