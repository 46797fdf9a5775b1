"""Tables and words as data: JSON, plain text, the workbook and hOCR."""

import html
import io
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
from pydantic import TypeAdapter

from ocrserve.api.mistral.reply import OcrResponse, response_json
from ocrserve.api.mistral.request import OcrRequest
from ocrserve.document import (
    Bookmark,
    Cell,
    Document,
    Doubt,
    DoubtKind,
    Link,
    Origin,
    Page,
    PageWarning,
    Word,
)
from ocrserve.render.schemas import DocumentReply
from ocrserve.table import with_cells
from tests.render.reports import HEADER, ROWS, block, page, pages, table, written

SPANNED = block(
    '<table><tr><th rowspan="2">Item</th><th colspan="2">Price</th><th rowspan="2">Tax</th></tr>'
    "<tr><td>net</td><td>gross</td></tr>"
    '<tr><td colspan="2">Toner</td><td>86,90</td><td>19%</td></tr></table>',
    "table",
)
WORDS = (
    Word("Pay", (0.1, 0.1, 0.2, 0.12)),
    Word("<b>&"),
    Word("86,90", (0.3, 0.1, 0.4, 0.12)),
    Word("now", (0.1, 0.13, 0.2, 0.15)),
)
DOUBT = Doubt("86,90", "88,90", WORDS[2].box, DoubtKind.DISPUTED)
PAYMENT = block("Pay <b>& 86,90 now", words=WORDS, doubts=(DOUBT,), source=Origin.LINE_READER)
DISPUTED = {"status": "partial", "warnings": (PageWarning("disputed", "A number differs."),)}


def workbook(document):
    return openpyxl.load_workbook(io.BytesIO(written(document, "xlsx")))


def test_json_has_cells_doubts_and_words_on_request():
    document = [page(1, SPANNED, PAYMENT, block("No witness"), verified_by=Origin.LINE_READER)]
    reply = written(document, "json")
    DocumentReply.model_validate(reply)
    [first] = reply["pages"]
    grid, payment, _ = first["blocks"]
    assert first["verified_by"] == payment["source"] == "line_reader"
    assert payment["doubts"] == [
        {"text": "86,90", "other": "88,90", "box": list(DOUBT.box), "kind": "disputed"}
    ]
    net = {"row": 1, "column": 1, "row_span": 1, "column_span": 1, "text": "net", "box": None}
    assert grid["cells"][3] == net
    assert "words" not in payment and "cells" not in payment
    _, payment, plain = written(document, "json", words=True)["pages"][0]["blocks"]
    assert [word["box"] is None for word in payment["words"]] == [False, True, False, False]
    assert plain["words"] == [{"text": "No", "box": None}, {"text": "witness", "box": None}]


def test_a_page_read_back_from_json_is_written_the_same():
    link = Link("https://example.org/", WORDS[0].box, "Aims")
    heading = block("Aims", "heading", level=3, type_size=0.02, links=(link,))
    document = [page(1, heading, SPANNED, PAYMENT, dpi=150, bookmarks=(Bookmark("Aims", 1),))]
    again = TypeAdapter(list[Page]).validate_python(written(document, "json", words=True)["pages"])
    for format in ("markdown", "html", "hocr", "chunks"):
        assert written(again, format) == written(document, format)


def test_text_keeps_values_under_their_headings():
    assert [line.split("\t") for line in written(pages([SPANNED]), "text").split("\n")] == [
        ["Item", "Price", "", "Tax"],
        ["", "net", "gross", ""],
        ["Toner", "", "86,90", "19%"],
    ]


def test_the_workbook_has_a_sheet_for_each_table():
    book = workbook(pages([SPANNED, table(HEADER, *ROWS[:3])], [table(HEADER, *ROWS[3:])]))
    assert book.sheetnames == ["Table 1, page 1", "Table 2, pages 1-2"]
    spanned, joined = book
    assert set(map(str, spanned.merged_cells)) == {"A1:A2", "B1:C1", "D1:D2", "A3:B3"}
    assert list(spanned.values)[2] == ("Toner", None, "86,90", "19%")
    assert list(joined.values) == [HEADER, *ROWS]


def test_every_value_stays_text():
    values = ("=1+1", "{=A1}", "+49 711", "007", "1e3", "https://example.org", "<r><t>x</t></r>")
    [sheet] = workbook(pages([table(map(html.escape, values))]))
    assert list(sheet.values) == [values]
    assert {(cell.data_type, cell.hyperlink) for cell in sheet[1]} == {("s", None)}


def test_a_value_too_long_for_a_cell_goes_on_beside_the_table():
    [sheet] = workbook(pages([table(("x" * 40_000, "b"))]))
    assert [len(cell.value) for cell in sheet[1]] == [32_767, 1, 40_000 - 32_767]


def test_the_workbook_shows_flagged_pages():
    doubted = table(HEADER, *ROWS, doubts=(DOUBT,))
    sheet, notices = workbook([page(1, doubted, **DISPUTED), page(2, status="failed")])
    assert "A number differs." in sheet["A1"].comment.text and "88,90" in sheet["A1"].comment.text
    assert list(notices.values) == [("Page 2 could not be read.",)]
    [empty] = workbook(pages([block("Only prose.")]))
    assert "No table" in empty["A1"].value


def test_the_workbook_colours_the_cell_that_is_disputed():
    elsewhere, corrected = WORDS[0].box, Doubt("Pay", "Pav", WORDS[0].box, DoubtKind.CORRECTED)
    contents = [("Pay", elsewhere), ("86,90", elsewhere), ("86,90 €", DOUBT.box), ("7,00", None)]
    cells = (Cell(0, n, text=text, box=box) for n, (text, box) in enumerate(contents))
    doubts = corrected, DOUBT, replace(DOUBT, text="7,00")
    [sheet] = workbook([page(1, with_cells(table(doubts=doubts), cells), **DISPUTED)])
    assert [cell.fill.fill_type for cell in sheet[1]] == [None, None, "solid", "solid"]


def test_hocr_has_a_box_only_for_a_word_whose_place_is_known():
    document = [page(2, PAYMENT, block("No witness"), **DISPUTED), page(3, status="failed")]
    root = ElementTree.fromstring(written(document, "hocr"))

    def found(kind):
        elements = root.iterfind(f".//*[@class='{kind}']")
        return [("".join(element.itertext()), element.get("title")) for element in elements]

    assert found("ocrx_word") == [
        ("Pay", "bbox 100 140 200 168"),
        ("86,90", "bbox 300 140 400 168"),
        ("now", "bbox 100 182 200 210"),
    ]
    assert found("ocr_line") == [
        ("Pay <b>& 86,90", "bbox 100 140 400 168"),
        ("now", "bbox 100 182 200 210"),
        ("No witness", "bbox 100 140 900 560"),
    ]
    assert found("ocr_page")[0][1] == "bbox 0 0 1000 1400; ppageno 1"
    assert "Page 3 could not be read" in root.find(".//*[@id='page_3']").get("data-notice")


def test_doubts_show_in_the_fields_that_mistrals_format_has():
    document = Document("id", "m", None, 2, (page(1, PAYMENT, **DISPUTED), page(2, PAYMENT)), 1.0)
    upload = {"type": "file", "file_id": "a"}
    request = OcrRequest.model_validate({"document": upload, "include_blocks": True})
    flagged, sound = OcrResponse.model_validate_json(response_json(document, request, 1)).pages
    assert flagged.markdown.startswith("> ⚠ Page 1 may be incomplete or wrong: A number differs.")
    doubt = "“86,90”, also read as “88,90”"
    assert doubt in flagged.markdown and doubt in flagged.blocks[0].content
    assert "⚠" not in sound.markdown and doubt in sound.blocks[-1].content
