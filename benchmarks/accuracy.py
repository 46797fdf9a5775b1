"""Score a running service on a folder of documents with reference text.

    python benchmarks/accuracy.py FOLDER --url http://localhost:8000

A document's reference is the file beside it with the same stem and `.gt.txt`, `.gold.txt`, `.txt`
or `.md`. Edit distance is Levenshtein's over the longer text, with white space collapsed: 0 is
perfect, 1 is nothing in common. A document that the service refuses scores 1.
"""

import argparse
import json
import os
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import httpx
from rapidfuzz.distance import Levenshtein

from ocrserve.document import Block, BlockType, Page, PageStatus
from ocrserve.options import Margins
from ocrserve.render import page_text
from ocrserve.render.margins import MarginFilter

REFERENCE_SUFFIXES = (".gt.txt", ".gold.txt", ".txt", ".md")


@dataclass(frozen=True)
class Score:
    file: str
    edit_distance: float
    pages: int
    flagged_pages: int
    error: str | None = None


def pairs(folder: Path) -> list[tuple[Path, Path]]:
    found = []
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.name.endswith(REFERENCE_SUFFIXES):
            references = (path.with_suffix(suffix) for suffix in REFERENCE_SUFFIXES)
            if reference := next(filter(Path.is_file, references), None):
                found.append((path, reference))
    return found


def normalised(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split())


def plain_text(page: dict) -> str:
    blocks = tuple(
        Block(BlockType(block["type"]), block["content"], marker=block.get("marker"))
        for block in page["blocks"]
    )
    return page_text(Page(page["number"], PageStatus.OK, blocks=blocks), MarginFilter(Margins.KEEP))


def score(client: httpx.Client, document: Path, reference: Path) -> Score:
    with document.open("rb") as file:
        reply = client.post("/ocr", files={"file": file})
    if reply.is_error:
        return Score(str(document), 1.0, 1, 1, reply.json()["detail"])
    pages = reply.json()["pages"]
    as_markdown = reference.suffix == ".md"
    read = " ".join(page["markdown"] if as_markdown else plain_text(page) for page in pages)
    expected = reference.read_text(encoding="utf-8-sig")
    return Score(
        str(document),
        Levenshtein.normalized_distance(normalised(read), normalised(expected)),
        len(pages),
        sum(page["status"] in (PageStatus.PARTIAL, PageStatus.FAILED) for page in pages),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", default="http://localhost:8000")
    parser.add_argument("--api-key", default=os.environ.get("OCRSERVE_API_KEY"))
    parser.add_argument("--concurrency", type=int, default=4)
    parser.add_argument("--json", action="store_true", help="end with the figures as JSON")
    arguments = parser.parse_args()
    if not (found := pairs(arguments.folder)):
        sys.exit(f"No document in {arguments.folder} has a reference, such as a.txt beside a.png.")

    headers = {"X-API-Key": arguments.api_key} if arguments.api_key else {}
    with (
        httpx.Client(base_url=arguments.url, headers=headers, timeout=None) as client,
        ThreadPoolExecutor(arguments.concurrency) as pool,
    ):
        try:
            model = client.get("/info").json()["model"]
            scores = list(pool.map(lambda pair: score(client, *pair), found))
        except httpx.TransportError as error:
            sys.exit(f"No answer from {arguments.url} ({error}): start the service, or pass --url.")

    for one in scores:
        flags = one.error or f"{one.flagged_pages} of {one.pages} pages flagged"
        print(f"{one.edit_distance:.4f}  {one.file}  {flags}")
    distance = sum(one.edit_distance for one in scores) / len(scores)
    flagged = sum(one.flagged_pages for one in scores) / sum(one.pages for one in scores)
    print(f"{model}: mean edit distance {distance:.4f}, {flagged:.1%} of pages flagged")
    if arguments.json:
        figures = {"model": model, "edit_distance": distance, "flagged_share": flagged}
        print(json.dumps(figures | {"documents": [asdict(one) for one in scores]}))


if __name__ == "__main__":
    main()
