"""Figures, maths, the place on the screen and small screens, in Chromium."""

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from ocrserve.document import Block, BlockType, Doubt
from tests.clients import book
from tests.web.steps import button, change_pages, download, export, read, show_markdown

LONG_SUM = " + ".join(f"x_{{{index}}}" for index in range(60))
ALIGNED = r"\begin{aligned} a + b + c + d &= e \tag{1} \\ f &= g + h + i \tag{2} \end{aligned}"


def test_markdown_is_readable_and_its_file_has_the_figures(page):
    read(page, [book.RICH])
    show_markdown(page)
    shown = page.locator(".source").text_content()
    assert "![Figure][page-1-figure-2]" in shown and "base64" not in shown
    markdown = download(page, "Markdown").decode()
    assert markdown.startswith(shown)
    assert MarkdownIt().render(markdown).count('<img src="data:image/jpeg;base64,') == 2


def test_long_maths_scrolls_and_equations_line_up(page, monkeypatch):
    blocks = Block(BlockType.TEXT, rf"So \({LONG_SUM}\) holds."), Block(BlockType.FORMULA, ALIGNED)
    change_pages(monkeypatch, blocks=blocks)
    read(page, [1])
    page.locator(".rendered .text").hover()
    page.mouse.wheel(10_000, 0)
    expect(page.locator(".rendered .text mn").last).to_be_in_viewport()

    def places(text):
        found = page.locator(".rendered .formula").get_by_text(text)
        return [each.bounding_box() for each in found.all()]

    (first, second), (longest,), (tag,) = places("="), places("i"), places("(2)")
    assert first["x"] == pytest.approx(second["x"], abs=1) and first["y"] < second["y"]
    assert places("(1)")[0]["x"] == pytest.approx(tag["x"], abs=1)
    assert tag["x"] - longest["x"] > 2 * tag["height"]
    assert 0 < second["x"] - places("f")[0]["x"] < 2 * tag["height"]


def test_the_place_is_kept_and_boxes_lead_to_the_markdown(page):
    read(page, [book.RICH] * 3)
    page.locator("#page-2 .rendered .table").evaluate("table => table.scrollIntoView()")
    top = page.locator("#page-2 .rendered .table").bounding_box()["y"]
    export(page, "Copy Markdown")
    expect(page.locator("#toast")).to_contain_text("Markdown copied.")
    assert page.locator("#page-2 .rendered .table").bounding_box()["y"] == pytest.approx(top, abs=2)
    show_markdown(page)
    assert page.locator("#page-2 .source .table").bounding_box()["y"] == pytest.approx(top, abs=2)
    page.locator("#page-2 .box.formula").click()
    expect(page.locator("#page-2 .source .formula")).to_be_focused()


@pytest.mark.parametrize(("width", "height"), [(640, 320), (360, 640)])
def test_a_small_screen_has_every_control_and_the_status(page, monkeypatch, width, height):
    def expect_whole(selector):
        for each in page.locator(selector).all():
            expect(each).to_be_in_viewport(ratio=0.99)
            assert each.evaluate("node => node.scrollWidth <= node.clientWidth + 1")

    page.set_viewport_size({"width": width, "height": height})
    doubt = Doubt("4", "9", (0.1, 0.1, 0.2, 0.12))
    change_pages(monkeypatch, blocks=(Block(BlockType.TABLE, book.TABLE, doubts=(doubt,)),))
    read(page, [1, book.BROKEN])
    expect_whole(".model, #key, #status, #view, #export summary, #again")
    page.locator("#export summary").click()
    expect_whole("#formats")
    button(page, "Download hOCR").scroll_into_view_if_needed()
    expect_whole("#formats li:last-child")
    page.keyboard.press("Escape")
    page.keyboard.press("n")
    expect_whole("#review, #review button, #review dd, #close-up, #status")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
