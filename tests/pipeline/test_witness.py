"""Generated files through the whole path: their real witness, and a scripted model."""

import io

import pikepdf
import pytest
from PIL import Image
from prometheus_client import REGISTRY

from ocrserve.document import PageStatus
from tests.pipeline.pages import (
    BOTH,
    BOTTOM,
    CONTENT,
    LOWER,
    PDF,
    SCAN,
    TOP,
    UPPER,
    block,
    contents,
    verdict,
)
from tests.support.documents import as_png, pdf, text_page

pytestmark = pytest.mark.asyncio(loop_scope="module")

either_witness = pytest.mark.parametrize(
    ("document", "source"), [(PDF, "text_layer"), (SCAN, "line_reader")], ids=["PDF", "scan"]
)
SECRET = text_page(["The reserve price is 900 pounds"], 20, top=400)


@either_witness
async def test_lost_text_is_recovered_with_no_second_reading(read, document, source):
    page, asked = await read(document, block(TOP, box=UPPER))
    assert (verdict(page), contents(page)) == ((PageStatus.OK, ["recovered_text"]), [TOP, BOTTOM])
    assert [each.source for each in page.blocks] == ["model", source]
    assert (page.verified_by, len(asked)) == (source, 1)


async def test_announced_table_that_comes_back_as_text_is_read_again_and_disputed(read):
    first = block(TOP, box=UPPER) + block("", label="table", box=LOWER)
    page, asked = await read(PDF, first, "")
    assert verdict(page) == (PageStatus.PARTIAL, ["recovered_text", "disputed"])
    assert contents(page) == [TOP, BOTTOM] and len(asked) > 1


@either_witness
async def test_fast_mode_never_asks_the_model(read, document, source):
    page, asked = await read(document, "An invented sentence", mode="fast")
    assert (verdict(page), contents(page), asked) == ((PageStatus.OK, []), [TOP, BOTTOM], [])
    assert {each.source for each in page.blocks} == {source}


async def test_without_verify_the_reading_is_as_the_model_wrote_it(read):
    page, _ = await read(PDF, block("Quarterly revenue fell", box=UPPER), verify="false")
    assert (verdict(page), contents(page)) == ((PageStatus.OK, []), ["Quarterly revenue fell"])
    assert page.verified_by is None


@pytest.mark.parametrize("mode", ["layout", "plain", "fast"])
@pytest.mark.parametrize(
    "hidden",
    [
        f"q 1 g {SECRET} Q",
        f"q 3 Tr {SECRET} Q",
        f"{SECRET} 50 390 400 34 re f",
        f"{SECRET} q 1 g 50 390 400 34 re f Q",
    ],
    ids=["white", "invisible", "redacted", "covered"],
)
async def test_hidden_text_never_reaches_a_result(read, hidden, mode):
    answer = BOTH if mode == "layout" else f"{TOP}\n\n{BOTTOM}"
    page, _ = await read(pdf([f"{CONTENT}\n{hidden}"]), answer, mode=mode, words="true")
    assert contents(page) == [TOP, BOTTOM]
    assert "reserve" not in repr(page)


async def test_layer_that_spells_other_words_than_the_print_spoils_nothing(read):
    """Its font maps each letter to the next one, which nothing but the print gives away."""
    document, out = pikepdf.open(io.BytesIO(PDF)), io.BytesIO()
    ranges = b"2 beginbfrange <20> <60> <0020> <61> <79> <0062> endbfrange"
    mapping = b"begincmap 1 begincodespacerange <00> <FF> endcodespacerange %s endcmap" % ranges
    document.pages[0].Resources.Font.F1.ToUnicode = document.make_stream(mapping)
    document.save(out)
    page, _ = await read(out.getvalue(), block(TOP, box=UPPER) + block(BOTTOM, box=LOWER))
    assert (verdict(page), contents(page)) == ((PageStatus.OK, []), [TOP, BOTTOM])
    assert page.verified_by == "line_reader"


async def test_reading_unlike_the_whole_page_is_replaced_and_flagged(read):
    page, _ = await read(PDF, block("Lorem ipsum dolor sit amet, quux zzyzx"))
    assert page.status is PageStatus.PARTIAL and "text_layer_mismatch" in verdict(page)[1]
    assert contents(page) == [TOP, BOTTOM]


async def test_words_of_a_tilted_scan_lie_on_their_print(read):
    lines = [f"{TOP} in year {2000 + number}" for number in range(12)]
    scan = Image.open(io.BytesIO(as_png(pdf([text_page(lines, 16)]), 2))).convert("L")
    scan, out = scan.rotate(4, Image.Resampling.BICUBIC, fillcolor=255), io.BytesIO()
    scan.save(out, "PNG")
    page, _ = await read(out.getvalue(), block(" ".join(lines)), settings={"max_retries": 0})
    first_line = page.blocks[0].words[: len(lines[0].split())]
    assert first_line[-1].box[1] < first_line[0].box[1] - 0.01, "the line rises as it is printed"
    for word in first_line:
        box = [edge * side for edge, side in zip(word.box, scan.size * 2, strict=True)]
        assert scan.crop(box).getextrema()[0] < 128


async def test_metrics_count_witnesses_doubts_and_warnings(read):
    def counts():
        return [
            REGISTRY.get_sample_value("ocrserve_pages_verified_total", {"witness": "text_layer"}),
            REGISTRY.get_sample_value("ocrserve_doubts_total"),
            REGISTRY.get_sample_value("ocrserve_page_warnings_total", {"code": "corrected"}) or 0,
        ]

    before = counts()
    await read(PDF, block(TOP.replace("grew", "grow")) + block(BOTTOM))
    assert counts() == [each + 1 for each in before]
