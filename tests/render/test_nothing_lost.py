"""On seeded documents, joining and chunking keep every character, and each value's column."""

import io
import random
import re
from collections import Counter
from itertools import count

import openpyxl
import pytest

from ocrserve.document import Cell, Link
from ocrserve.table import place, with_cells
from tests.render.markup import GFM, Dom
from tests.render.reports import HEADER, block, page, table, written

SIGNS = ["+", "*", "$5", "<b>", "&amp;", "|", "#", "_a_", "[1]", "`", "~~", "C:\\x", "1.", "租赁。"]
PLACES = [(0.1, 0.02, 0.9, 0.08), (0.1, 0.3, 0.9, 0.6), (0.1, 0.8, 0.9, 0.95)]
KINDS = ["text"] * 5 + ["table"] * 6 + ["heading", "list_item", "caption", "footnote", "footer"]
VALUE = re.compile(r"v\d+c(\d)")
SEEDS = range(3)


def documents(seed):
    """A table's value is named `vNcM`: N tells it from all others, and M is its column."""
    rng, numbers = random.Random(seed), count()

    def some_table():
        rows = [
            [Cell(0, 0, *rng.choices([1, 2], [12, 1], k=2)) for _ in range(3)]
            for _ in range(rng.randint(1, 5))
        ]
        header = [[Cell(0, 0, text=text) for text in HEADER]] * rng.randint(0, 1)
        cells = [
            Cell(c.row, c.column, c.row_span, min(c.column_span, 3 - c.column), c.text or value(c))
            for c in place(header + rows)
            if c.column < 3
        ]
        return with_cells(table(box=rng.choice(PLACES)), cells)

    def value(cell):
        return f"v{next(numbers)}c{cell.column}"

    def some_block():
        if (kind := rng.choice(KINDS)) == "table":
            return some_table()
        words = [rng.choice([*SIGNS, *["rope", "lamp"] * 9]) for _ in range(rng.randint(1, 40))]
        links = (Link("https://example.org/", PLACES[0], rng.choice(words)),) * rng.randint(0, 1)
        return block(" ".join(words), kind, rng.choice(PLACES), links=links)

    for _ in range(25):
        contents = ([some_block() for _ in range(rng.randint(1, 3))] for _ in range(5))
        yield tuple(page(number, *blocks) for number, blocks in enumerate(contents, start=1))


def prose_of(document):
    texts = (b.content for page in document for b in page.blocks if b.type != "table")
    return Counter("".join("".join(texts).split()))


def prose_in(markup):
    """The characters that a viewer shows outside tables."""
    return Counter("".join(Dom(re.sub("<table>.*?</table>", "", markup, flags=re.S)).text.split()))


def values_in(text):
    return [match[0] for match in VALUE.finditer(text)]


def values_of(document):
    return values_in(" ".join(block.content for page in document for block in page.blocks))


@pytest.mark.parametrize("seed", SEEDS)
def test_joining_keeps_every_character_and_the_order_of_values(seed):
    joined_tables = joined_paragraphs = 0
    for document in documents(seed):
        markup = GFM.render(written(document, "markdown", margins="keep"))
        assert prose_in(markup) == prose_of(document)
        assert values_in(markup) == values_in(written(document, "html")) == values_of(document)
        kinds = Counter(block.type for page in document for block in page.blocks)
        joined_tables += kinds["table"] - markup.count("<table>")
        joined_paragraphs += kinds["text"] - written(document, "html").count('class="text"')
    assert joined_tables and joined_paragraphs


@pytest.mark.parametrize("size", [12, 70, 400])
@pytest.mark.parametrize("seed", SEEDS)
def test_chunks_keep_every_character_and_each_values_column(seed, size):
    for document in documents(seed):
        chunks = written(document, "chunks", margins="keep", chunk_size=size)["chunks"]
        markup = "".join(GFM.render(chunk["text"]) for chunk in chunks)
        assert prose_in(markup) == prose_of(document)
        assert set(values_in(markup)) == set(values_of(document))
        for body in re.findall("<tbody>(.*?)</tbody>", markup, re.S):
            for row in re.findall("<tr>(.*?)</tr>", body, re.S):
                texts = re.findall("<td>(.*?)</td>", row)
                # A heading that spans columns is repeated in each, so the first copy counts.
                assert all(VALUE.findall(text) in ([], [str(texts.index(text))]) for text in texts)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_workbook_keeps_every_value_in_its_column(seed):
    for document in documents(seed):
        book = openpyxl.load_workbook(io.BytesIO(written(document, "xlsx")))
        cells = [cell for sheet in book for row in sheet for cell in row]
        values = [cell for cell in cells if VALUE.match(cell.value or "")]
        assert [cell.value for cell in values] == values_of(document)
        assert all(cell.value.endswith(f"c{cell.column - 1}") for cell in values)
