import random
import re

import pytest

from ocrserve.document import Link, PageWarning
from ocrserve.render.schemas import ChunksReply
from tests.render.reports import HEADER, ROWS, block, page, pages, table, written
from tests.render.test_flow import OPEN, random_pages, words_in


def chunks_of(document, size=2000):
    return written(document, "chunks", chunk_size=size)["chunks"]


def test_chunks_are_cut_at_headings_and_know_their_place():
    low = (0.1, 0.5, 0.9, 0.6)
    document = (
        page(1, block("Lease", "title"), block("Rent", "heading"), block("It is due.", box=low)),
        page(2, block("Monthly."), block("Term", "heading"), status="partial"),
        page(3, status="failed", warnings=(PageWarning("timeout", "Too slow."),)),
        page(4, block("Notice", "heading"), block("A month.")),
    )
    reply = written(document, "chunks")
    ChunksReply.model_validate(reply)
    assert [(c["text"], c["headings"], c["pages"], c["status"]) for c in reply["chunks"]] == [
        ("# Lease\n\n## Rent\n\nIt is due.\n\nMonthly.", ["Lease", "Rent"], [1, 2], "partial"),
        ("## Term", ["Lease", "Term"], [2], "partial"),
        ("## Notice\n\nA month.", ["Lease", "Notice"], [4], "ok"),
    ]
    assert {"page": 1, "box": list(low)} in reply["chunks"][0]["boxes"]
    assert reply["status"] == "partial"
    assert reply["notices"][1] == "Page 3 could not be read: Too slow."


def test_a_block_that_fits_a_chunk_is_not_cut():
    texts = [f"{OPEN} {name}." for name in ("Ada", "Emmy")]
    assert [chunk["text"] for chunk in chunks_of(pages(map(block, texts)), 150)] == texts


def test_a_long_table_repeats_its_header_and_cites_each_rows_page():
    chunks = chunks_of(pages([table(HEADER, *ROWS[:3])], [table(*ROWS[3:])]), 95)
    assert [chunk["pages"] for chunk in chunks] == [[1], [1, 2], [2], [2]]
    lines = [chunk["text"].split("\n") for chunk in chunks]
    assert {chunk[0] for chunk in lines} == {"| Item | Qty | Amount |"}
    assert [row for chunk in lines for row in chunk[2:]] == [f"| {' | '.join(r)} |" for r in ROWS]


def test_a_row_keeps_the_label_that_spans_it():
    rows = '<tr><td>Port<td>Item<tr><td rowspan="2">Kiel<td>Rope<tr><td>Lamp'
    texts = [chunk["text"] for chunk in chunks_of(pages([block(rows, "table")]), 10)]
    assert [text.split("\n")[-1] for text in texts] == ["| Kiel | Rope |", "| Kiel | Lamp |"]


def test_a_long_paragraph_is_cut_at_sentences_and_cites_each_parts_page():
    chunks = chunks_of(pages([block(f"{OPEN} Ada. {OPEN}")], [block(f"us. {OPEN} Emmy.")]), 120)
    assert [(chunk["text"], chunk["pages"]) for chunk in chunks] == [
        (f"{OPEN} Ada.", [1]),
        (f"{OPEN} us.", [1, 2]),
        (f"{OPEN} Emmy.", [2]),
    ]


def test_text_without_spaces_and_links_are_cut_to_size():
    link = Link("https://example.org/", (0, 0, 1, 1), "字字字")
    texts = [c["text"] for c in chunks_of(pages([block("字" * 500, links=(link,))]), 60)]
    assert max(map(len, texts)) == 60
    assert "".join(texts) == "[字字字](https://example.org/)" + "字" * 497
    [chunk] = chunks_of(pages([block("字字字", links=(link,))]), 20)
    assert chunk["text"] == "字字字"


@pytest.mark.parametrize("size", [1, 40, 150, 600])
def test_chunks_hold_all_the_text_once_and_only_a_formula_or_a_row_is_too_long(size):
    rng = random.Random(size)
    for _ in range(8 if size == 1 else 30):
        document = random_pages(rng)
        chunks = chunks_of(document, size)
        printed = {page.number: " ".join(b.content for b in page.blocks) for page in document}
        if size == 1:
            kept = re.sub(r"\W", "", "".join(chunk["text"] for chunk in chunks))
            assert set(words_in(kept)) == set(words_in(" ".join(printed.values())))
            continue
        texts = [chunk["text"] for chunk in chunks]
        # A first row is the header, and is repeated.
        assert set(words_in(" ".join(texts))) == set(words_in(" ".join(printed.values())))
        prose = words_in(re.sub(r"^\|.*", "", "\n".join(texts), flags=re.M))
        blocks = [block for page in document for block in page.blocks if block.type != "table"]
        assert prose == words_in(" ".join(block.content for block in blocks))
        for chunk, text in zip(chunks, texts, strict=True):
            is_one_row = text.startswith("|") and text.count("\n") <= 2
            assert len(text) <= size or is_one_row or text.startswith("$$")
            assert len(re.findall(r"\$a \+", text)) == len(re.findall(r"\$a \+ word\d+x\$", text))
            cited = words_in(" ".join(printed[number] for number in chunk["pages"]))
            assert set(words_in(re.sub(r"^\|.*\n\| ---", "", text, flags=re.M))) <= set(cited)
