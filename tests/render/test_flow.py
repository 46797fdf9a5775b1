"""A document, not a pile of pages: what a page break parts is joined, and nothing else is."""

import random
import re
import weakref
from collections.abc import Sequence
from dataclasses import replace

import pytest

from ocrserve.document import Cell
from ocrserve.options import Format
from ocrserve.table import with_cells
from tests.render.markup import GFM, Dom
from tests.render.reports import HEADER, ROWS, block, page, pages, table, written

FIRST = table(HEADER, *ROWS[:3])
LOW = (0.1, 0.6, 0.9, 0.92)
NAMES = [("Name", "City"), ("Ada Lovelace", "London"), ("Emmy Noether", "Erlangen")]
OPEN = "The tenant shall keep the rooms in good repair and shall give them back at the end to"


def tables_in(document):
    """As a viewer finds them, in the Markdown and in the HTML alike."""
    found = []
    for markup in (GFM.render(written(document, "markdown")), written(document, "html")):
        tables = re.findall("<table>(.*?)</table>", markup, re.S)
        rows = [re.findall("<tr>(.*?)</tr>", table, re.S) for table in tables]
        found.append([[tuple(re.findall(r"<t[dh]\b.*?>(.*?)</t", r)) for r in t] for t in rows])
    assert found[0] == found[1]
    return found[0]


@pytest.mark.parametrize("header", [[], [HEADER], [("ITEM", "Qty ", "Amount")]])
def test_a_table_goes_on_over_three_pages(header):
    document = pages(
        [FIRST, block("IBAN DE89", "footer"), block("1")],
        [block("Table 1 (continued)", "caption"), table(*header, *ROWS[3:6])],
        [block("Order", "header"), table(*header, *ROWS[6:]), block("Thank you.")],
    )
    assert tables_in(document) == [[HEADER, *ROWS]]
    reply = written(document, "json")
    marks = ["Part H", "IBAN DE89", "Order", "Thank you."]
    assert sorted(marks, key=reply["markdown"].index) == marks
    assert reply["pages"][1]["blocks"][1]["content"] == document[1].blocks[1].content


@pytest.mark.parametrize(
    "second",
    [
        [table(("Country", "Staff", "Sales"), *ROWS[3:])],
        [table(("Country", "2024", "2025"), *ROWS[3:])],
        [table(("Ada", "London", "Maths"), ("Emmy", "Erlangen", "Algebra"))],
        [table(("Rope", "12.03.2026", "4"), ("Lamp", "13.03.2026", "5"))],
        [table(*(row[:2] for row in ROWS[3:]))],
        [table(*ROWS[3:], box=(0.1, 0.1, 0.5, 0.4))],
        [block("Table 2: Returns", "caption"), table(HEADER, *ROWS[3:])],
        [block("Sales continued to grow."), table(*ROWS[3:])],
        [block("Account 4712", "header"), table(HEADER, *ROWS[3:])],
    ],
)
def test_another_table_is_not_joined(second):
    assert len(tables_in(pages([block("Account 4711", "header"), FIRST], second))) == 2


@pytest.mark.parametrize(
    ("heads", "count"),
    [
        (["Order 4711, page 1 of 2", "Order 4711, page 2 of 2"], 1),
        (["Order 4711", "Order 4712"], 2),
        (["Table 1", "Table 2"], 2),
    ],
)
def test_a_table_goes_on_past_stationery_that_both_pages_have(heads, count):
    logo = block("", "figure", box=(0.7, 0.02, 0.9, 0.08))
    bank = block("Harbour Bank, IBAN DE89", box=(0.1, 0.93, 0.9, 0.96))
    one, two = (block(head, box=(0.1, 0.04, 0.4, 0.06)) for head in heads)
    document = pages(
        [logo, one, FIRST, block("Carried forward: 35,70"), bank],
        [logo, two, block("Übertrag 35,70 €"), table(HEADER, *ROWS[3:]), bank],
    )
    assert len(tables_in(document)) == count
    assert all(one.content in written(document, "markdown") for one in (one, two, bank))


def test_a_total_a_gap_or_a_failed_page_ends_a_table():
    rest = table(HEADER, *ROWS[3:])
    assert len(tables_in(pages([table(HEADER, ROWS[0], ("Total", "", "10,90"))], [rest]))) == 2
    assert len(tables_in((page(1, FIRST), page(3, rest)))) == 2
    assert len(tables_in((page(1, FIRST), page(2, status="failed"), page(3, rest)))) == 2


@pytest.mark.parametrize(("shift", "count"), [(0, 1), (0.3, 2)])
def test_columns_in_other_places_are_another_table(shift, count):
    def placed(rows, lefts):
        cells = (
            Cell(r, c, text=text, box=(left, 0.1, left + 0.05, 0.2))
            for r, row in enumerate(rows)
            for c, (text, left) in enumerate(zip(row, lefts, strict=True))
        )
        return with_cells(FIRST, cells)

    one = placed([HEADER, *ROWS[:3]], (0.1, 0.3, 0.5))
    assert (
        len(tables_in(pages([one], [placed(ROWS[3:], (0.1, 0.3 + shift, 0.5 + shift))]))) == count
    )


def test_a_table_of_words_goes_on_only_from_the_foot_of_the_page():
    more = [("Sophie Germain", "Marseille"), ("Mary Somerville", "Naples")]
    assert len(tables_in(pages([table(*NAMES, box=LOW)], [table(*more)]))) == 1
    assert len(tables_in(pages([table(*NAMES)], [table(*more)]))) == 2
    assert len(tables_in(pages([table(*NAMES, box=LOW)], [table(("Term", "Sense"), *more)]))) == 2


def test_a_header_of_two_rows_is_dropped_whole():
    head = (
        '<table><tr><td rowspan="2">Item</td><td colspan="2">Order</td></tr>'
        "<tr><td>Qty</td><td>Amount</td></tr>"
    )
    halves = [table(*rows).content.replace("<table>", head) for rows in (ROWS[:4], ROWS[4:])]
    document = pages(*([block(half, "table")] for half in halves))
    assert tables_in(document) == [[("Item", "Order"), ("Qty", "Amount"), *ROWS]]


@pytest.mark.parametrize(
    ("head", "again"),
    [
        ('<tr><td colspan="2">Item</td><td>Amount</td></tr>',) * 2,
        (f'<tr><td colspan="3">Order</td></tr>{table(HEADER).content}', table(HEADER).content),
        (table(HEADER).content, table(("in blue", "", "")).content),
    ],
)
def test_a_table_goes_on_under_part_of_its_header_or_the_rest_of_a_row(head, again):
    halves = head + table(*ROWS[:4]).content, again + table(*ROWS[4:]).content
    [rows] = tables_in(pages(*([block(half, "table")] for half in halves)))
    assert [row for row in rows if row in ROWS] == ROWS
    assert sum("Amount" in row for row in rows) == 1


def test_the_same_booking_twice_is_no_header():
    assert tables_in(pages([table(*ROWS[:2])], [table(*ROWS[:2])])) == [ROWS[:2] * 2]


@pytest.mark.parametrize(
    ("end", "start", "seam"),
    [
        (OPEN, "the landlord.", " "),
        (OPEN, "Mr Smith, the landlord.", " "),
        (f"{OPEN} the land-", "lord.", None),
        (f"{OPEN} well-kept and well-", "kept.", ""),
        ("承租人应当按照约定的方法使用租赁物并且在期满时返", "还租赁物。", ""),
        (f"{OPEN} the landlord.", "iPhones are extra.", "\n\n"),
        (OPEN, "a) the landlord.", "\n\n"),
        ("Kind regards", "see overleaf", "\n\n"),
        (OPEN, "Annex", "\n\n"),
    ],
)
def test_a_paragraph_crosses_a_page(end, start, seam):
    document = pages([block(end, box=LOW), block("7", "footer")], [block(start)])
    joined = end[:-1] + start if seam is None else end + seam + start
    assert written(document, "markdown") == joined
    assert (joined in Dom(written(document, "html")).text) == (seam != "\n\n")


def test_a_paragraph_is_not_joined_where_text_may_be_missing():
    document = page(1, block(OPEN), status="partial"), page(2, block("the landlord."))
    assert written(document, "markdown").endswith(f"{OPEN}\n\nthe landlord.")


def random_pages(rng):
    """Every word is different, so that each can be counted."""
    numbers = iter(range(10**6))

    def words(count):
        return " ".join(f"word{next(numbers)}x" for _ in range(count))

    def some_block():
        kind = rng.choice(["text"] * 4 + ["table"] * 5 + ["heading", "list_item", "code"])
        kind = rng.choice([kind] * 6 + ["header", "footer", "footnote", "formula", "caption"])
        if kind == "table":
            rows = [(words(rng.randint(1, 3)), "4", "1,50") for _ in range(rng.randint(0, 9))]
            return table(*[HEADER] * rng.randint(0, 1), *rows)
        extras = ["", "", "", ".", " $5 *", " <b>", "\n", rf" \(a + {words(1)}\)"]
        count = 1 if kind == "formula" else rng.randint(1, 25)
        text = " ".join(words(rng.randint(1, 3)) + rng.choice(extras) for _ in range(count))
        return block(text, kind, level=rng.randint(1, 3))

    statuses = ["ok"] * 5 + ["partial"]
    return tuple(
        page(n, *(some_block() for _ in range(rng.randint(0, 3))), status=rng.choice(statuses))
        for n in range(1, rng.randint(2, 8))
    )


def words_in(text):
    return sorted(re.findall(r"word\d+x", text))


@pytest.mark.parametrize("seed", range(4))
def test_joining_loses_and_doubles_no_text(seed):
    rng, joins = random.Random(seed), 0
    for _ in range(40):
        document = random_pages(rng)
        blocks = [block for page in document for block in page.blocks]
        expected = words_in(" ".join(block.content for block in blocks))
        assert words_in(written(document, "markdown")) == expected
        markup = written(document, "html")
        assert words_in(Dom(markup).text) == expected
        assert markup.count("<section") == markup.count("</section>") == len(document)
        joins += len(blocks) - markup.count("data-block")
    assert joins > 0


class LazyPages(Sequence):
    """Notes how many pages' own blocks are alive at once."""

    def __init__(self, count):
        self.count, self.alive, self.most = count, weakref.WeakValueDictionary(), 0

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        number = range(1, self.count + 1)[index]
        content = with_cells(FIRST, [Cell(0, 0, text="Rope"), Cell(0, 1, text="1,50")])
        if number > self.count // 2:
            content = replace(block("", "figure"), image="data:image/png;base64,AAAA")
        self.alive[id(content)] = content
        self.most = max(self.most, len(self.alive))
        return page(number, content)


@pytest.mark.parametrize("format", [format for format in Format if format is not Format.PDF])
def test_a_long_document_is_never_held_whole(format):
    document = LazyPages(100)
    assert written(document, format, chunk_size=60)
    assert document.most < 10
