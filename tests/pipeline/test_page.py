"""How a page whose reading went wrong is read again, with a scripted model."""

import io
import random
from itertools import chain, count, cycle

import pytest
from PIL import Image

from ocrserve.document import PageStatus
from tests.pipeline.pages import (
    BOTH,
    BOTTOM,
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
from tests.support.fake_engine import CONTEXT_TOKENS

pytestmark = pytest.mark.asyncio(loop_scope="module")

NO_RETRIES = {"max_retries": 0}
UNRELATED = "Lorem ipsum dolor sit amet, quux zzyzx"


def looping(opening=""):
    return chain(opening, block(""), cycle("and so on "))


def rambling():
    """Without end, yet never the same."""
    return chain(block(TOP), block(""), (c for n in count() for c in f"{n * n * 7919:x} "))


async def test_sound_page_takes_one_greedy_pass_without_the_ban(read):
    page, asked = await read(PDF, BOTH)
    assert verdict(page) == (PageStatus.OK, [])
    assert [(generation.ban, generation.temperature) for generation in asked] == [(None, 0)]


async def test_blank_page_never_reaches_the_model(read):
    page, asked = await read(pdf([""]), "An invented sentence")
    assert (verdict(page), page.blocks, asked) == ((PageStatus.BLANK, []), (), [])


async def test_loop_is_cut_short_and_read_again_with_the_ban(read):
    page, asked = await read(SCAN, looping, BOTH)
    assert (verdict(page), contents(page)) == ((PageStatus.OK, ["retried"]), [TOP, BOTTOM])
    assert "n-gram ban" in page.warnings[0].message
    assert (asked[1].ban.size, "<td>" in asked[1].ban.exempt) == (20, True)
    assert page.output_tokens < CONTEXT_TOKENS / 4


async def test_counting_loop_skips_the_ban_which_cannot_stop_it(read):
    answers = (lambda: (c for n in count() for c in f"{n} ")), block(TOP), block(BOTTOM)
    page, asked = await read(SCAN, *answers)
    assert (page.status, contents(page)) == (PageStatus.OK, [TOP, BOTTOM])
    assert [generation.ban for generation in asked] == [None] * 3


async def test_incurable_loop_keeps_the_good_text_after_bounded_tries(read):
    page, asked = await read(SCAN, lambda: looping(block(TOP, box=UPPER)), looping)
    assert page.status is PageStatus.PARTIAL and "loop" in verdict(page)[1]
    text = " ".join(contents(page))
    assert TOP in text and BOTTOM in text and text.count("and so on") <= 2
    assert len(asked) == 4, "once, with the ban, and in two halves"


async def test_retry_that_loses_text_is_no_cure(read):
    page, _ = await read(SCAN, lambda: looping(BOTH), block("Hm"))
    assert page.status is PageStatus.PARTIAL and "retried" not in verdict(page)[1]
    assert contents(page)[:2] == [TOP, BOTTOM]


async def test_retry_that_calls_one_line_a_picture_is_no_cure(read):
    body = [f"Berth {n}1 holds {n}2 barges, {n}3 tugs and {n}4 ferries" for n in range(1, 9)]
    document = pdf([text_page(["Indonesia"], top=720) + "\n" + text_page(body, top=600)])
    everything = f"Indonesia {' '.join(body)} "
    first = chain(block(everything, box=(0, 0, 999, 999)).rstrip("\n"), cycle("and so on "))
    again = block("", "image", box=(0, 0, 999, 150)) + block(" ".join(body), box=(0, 200, 999, 999))
    page, asked = await read(document, first, again)
    assert len(asked) > 1 and "Indonesia" in " ".join(contents(page))


async def test_only_the_region_that_failed_is_read_again(read):
    first = block(TOP, box=UPPER) + block(UNRELATED, box=LOWER)
    page, asked = await read(SCAN, first, block(BOTTOM))
    assert (verdict(page), contents(page)) == ((PageStatus.OK, ["retried"]), [TOP, BOTTOM])
    assert len(asked) == 2 and page.blocks[1].boxes[0][1] > 0.4
    assert asked[1].image.height / asked[1].image.width < 1 < page.height / page.width


async def test_longer_retry_does_not_win_by_its_length(read):
    first = block(TOP, box=UPPER) + block(UNRELATED, box=LOWER)
    page, _ = await read(SCAN, first, block(f"{UNRELATED}, and much more of the same kind"))
    assert (verdict(page), contents(page)) == ((PageStatus.PARTIAL, ["disputed"]), [TOP, BOTTOM])


@pytest.mark.parametrize("document", [PDF, SCAN], ids=["text layer", "ink"])
async def test_sentence_written_more_often_than_the_page_has_it(read, document):
    copies = "".join(block(TOP, box=(x, 140, 900, 175)) for x in range(12))
    page, asked = await read(document, copies + block(BOTTOM, box=LOWER))
    assert (verdict(page), contents(page)) == ((PageStatus.OK, ["corrected"]), [TOP, BOTTOM])
    assert len(asked) == 1


@pytest.mark.parametrize("scale", [None, 0.7, 2], ids=["text layer", "coarse scan", "scan"])
async def test_sentence_that_really_repeats_is_kept(read, scale):
    lines = ["It will still fill this little list."] * 12
    document = pdf([text_page(lines)])
    page, asked = await read(as_png(document, scale) if scale else document, block(" ".join(lines)))
    assert (verdict(page), contents(page)) == ((PageStatus.OK, []), [" ".join(lines)])
    assert len(asked) == 1


INVENTED = block("Powered by a tool that is nowhere on this page", box=(100, 480, 700, 500))


@pytest.mark.parametrize("document", [PDF, SCAN], ids=["text layer", "scan"])
async def test_text_on_bare_paper_is_removed(read, document):
    page, _ = await read(document, BOTH + INVENTED)
    assert (verdict(page), contents(page)) == ((PageStatus.OK, ["corrected"]), [TOP, BOTTOM])
    assert [doubt.other[:7] for doubt in page.blocks[-1].doubts] == ["Powered"]


async def test_grain_is_not_ink_that_vouches_for_text(read):
    clean = Image.open(io.BytesIO(SCAN)).convert("L")
    grain = Image.frombytes("L", clean.size, random.Random(0).randbytes(clean.width * clean.height))
    scan = io.BytesIO()
    Image.blend(clean, grain, 0.1).save(scan, "PNG")
    page, _ = await read(scan.getvalue(), BOTH + INVENTED)
    assert (verdict(page), contents(page)) == ((PageStatus.OK, ["corrected"]), [TOP, BOTTOM])


@pytest.mark.parametrize("document", [PDF, SCAN], ids=["text layer", "scan"])
async def test_real_text_in_the_wrong_box_is_kept(read, document):
    nowhere = (100, 480, 700, 500)
    page, _ = await read(document, block(TOP, box=UPPER) + block(BOTTOM, box=nowhere))
    assert (verdict(page), contents(page)) == ((PageStatus.OK, []), [TOP, BOTTOM])


async def test_more_text_than_the_ink_could_make_is_noticed_without_boxes(read):
    memo, story = as_png(pdf([text_page(["Memo"])])), f"{TOP}. {BOTTOM}."
    page, _ = await read(memo, story, mode="plain", settings=NO_RETRIES)
    assert contents(page) == ["Memo"] and page.warnings


@pytest.mark.parametrize(
    ("ink", "warnings"),
    [("0.9 g", []), ("0 0.6 0 rg 0 0 595 842 re f 1 0.09 0 rg", ["disputed"])],
    ids=["faint", "red on an equally bright green, which the line reader cannot see"],
)
async def test_faint_or_coloured_ink_keeps_its_text(read, ink, warnings):
    scan = as_png(pdf([f"{ink} {text_page([TOP], 20)} 0 g {text_page([BOTTOM], 20, top=150)}"]))
    page, _ = await read(scan, block(TOP, box=(100, 90, 700, 130)) + block(BOTTOM, box=LOWER))
    assert (verdict(page)[1], contents(page)) == (warnings, [TOP, BOTTOM])


async def test_text_layer_limits_the_retries_of_a_page_that_looped(read):
    document = pdf([text_page([f"{TOP} {n * n}" for n in range(20)])])
    page, asked = await read(document, looping, rambling)
    assert page.status is PageStatus.PARTIAL
    assert asked[0].max_tokens is None
    assert all(generation.max_tokens < CONTEXT_TOKENS / 2 for generation in asked[1:])


async def test_retry_that_rambles_far_past_the_text_layer_is_dropped(read):
    document = pdf([text_page([f"{TOP} {n * n}" for n in range(14)], size=24)])
    # Mostly dots, so that the page's ink could hold its letters and only the layer tells.
    endless = block(" ............ ".join(f"{n * n * 7919:x}" for n in range(1000)))
    page, _ = await read(document, lambda: looping(block(TOP)), endless)
    assert page.status is PageStatus.PARTIAL and "retried" not in verdict(page)[1]
    assert "...." not in " ".join(contents(page))


async def test_page_that_has_taken_long_gets_one_retry_only(read, monkeypatch):
    _, asked = await read(SCAN, looping)
    assert len(asked) > 2
    monkeypatch.setattr("ocrserve.pipeline.part.PATIENCE", 0)
    page, asked = await read(SCAN, looping)
    assert (page.status, len(asked)) == (PageStatus.PARTIAL, 2)


async def test_page_too_long_for_the_context_is_read_in_halves(read):
    answers = rambling, block(TOP), block(BOTTOM)
    page, _ = await read(SCAN, *answers, settings={"max_output_tokens": 50})
    assert (verdict(page), contents(page)) == ((PageStatus.OK, ["retried"]), [TOP, BOTTOM])
    upper, lower = (block.boxes[0] for block in page.blocks)
    assert upper[1] < 0.15 < upper[3] <= lower[1] < 0.8 < lower[3]


async def test_running_out_of_tokens_is_never_ok(read):
    page, _ = await read(SCAN, rambling, settings=NO_RETRIES)
    assert page.status is PageStatus.PARTIAL and "token_limit" in verdict(page)[1]
    assert contents(page)[0].startswith(TOP)


async def test_empty_reading_is_retried_without_sampling_and_then_mended(read):
    page, asked = await read(SCAN, "")
    assert (verdict(page), contents(page)) == ((PageStatus.OK, ["recovered_text"]), [TOP, BOTTOM])
    assert len(asked) > 1 and not any(generation.temperature for generation in asked)


async def test_picture_is_flagged_but_not_pressed_for_text(read):
    drawing = as_png(pdf(["100 300 m 300 700 l 500 300 l f"]))
    page, asked = await read(drawing, block("", "image"), "An invented sentence")
    assert (verdict(page), len(asked)) == ((PageStatus.PARTIAL, ["no_text"]), 1)


async def test_answer_to_a_users_prompt_is_not_held_to_the_text_layer(read):
    page, _ = await read(PDF, "A short report.", prompt="What is this?")
    assert verdict(page) == (PageStatus.OK, [])


async def test_strip_is_one_page_whose_boxes_run_down_it(read):
    sheet = Image.open(io.BytesIO(SCAN))
    strip, out = Image.new("RGB", (sheet.width, sheet.height * 6)), io.BytesIO()
    for index in range(6):
        strip.paste(sheet, (0, index * sheet.height))
    strip.save(out, "PNG")
    page, asked = await read(out.getvalue(), block(TOP), verify="false")
    tops = [block.boxes[0][1] for block in page.blocks]
    assert page.status is PageStatus.OK and len(tops) == len(asked) > 2
    assert tops == sorted(set(tops)) and tops[0] < 0.1 and tops[-1] > 0.6


async def test_benchmark_setting_writes_every_token_and_only_records_the_verdict(read):
    page, asked = await read(SCAN, looping, settings={"benchmark_tokens": 3000})
    assert (page.status, page.output_tokens, len(asked)) == (PageStatus.PARTIAL, 3000, 1)
