"""A slip, a stop or a failure loses nothing, and is explained in the page's own terms."""

import json
import re

import pypdfium2
import pytest
from playwright.sync_api import expect

from tests.clients import book
from tests.clients.book import numbered_pdf
from tests.support.documents import number_on, numbered_png
from tests.support.fake_engine import FakeEngine
from tests.support.ports import reserve_port
from tests.support.servers import ServerProcess, wait_until
from tests.web.steps import (
    PASSWORD,
    SETTINGS,
    answer,
    button,
    choose,
    download,
    export,
    give,
    locked_pdf,
    read,
)

API_WORDS = re.compile(r"mode=|Bearer|curl|OCRSERVE_")


def test_pages_and_rotation_belong_to_one_file(page):
    page.get_by_label("Pages", exact=True).fill("2-3,6")
    page.get_by_label("Rotation").select_option("0")
    read(page, range(1, 8))
    expect(page.locator("#status")).to_contain_text("3 of 7 pages")
    expect(page.locator("#chosen")).to_have_text("Pages 2-3,6 · Layout · Rotation: None")
    give(page, "drop", numbered_png(9))
    expect(page.locator(".rendered")).to_have_text("This is page 9")
    expect(page.locator("#chosen")).to_have_text("All pages · Layout")


def test_a_stop_keeps_the_pages_hides_no_gap_and_can_be_continued(page, engine, monkeypatch):
    quick, held = FakeEngine(), FakeEngine()
    quick.known_text, held.known_text, held.paused = None, None, True

    def hold_the_second(generation):
        return (held if number_on(generation.image) == 2 else quick).generate(generation)

    monkeypatch.setattr(engine, "generate", hold_the_second)
    choose(page, numbered_pdf([1, 2]))
    expect(page.locator("#status")).to_have_text("Reading: 1 of 2 pages done")
    wait_until(lambda: held.running)
    button(page, "Stop").dblclick(delay=100)
    wait_until(lambda: held.aborted)
    expect(page.locator("#status")).to_have_text("Stopped after 1 of 2 pages")
    expect(page.locator(".rendered")).to_have_text("This is page 1")

    assert b"Page 2 could not be read: The reading was stopped" in download(page, "Markdown")
    assert len(pypdfium2.PdfDocument(download(page, "Searchable PDF"))) == 2
    usage = json.loads(download(page, "JSON"))["usage"]
    assert (usage["pages"], usage["output_tokens"]) == (1, quick.tokens) and usage["seconds"] > 0

    held.paused = False
    button(page, "Continue from page 2").click()
    expect(page.locator(".rendered")).to_have_text(["This is page 1", "This is page 2"])


def test_a_result_is_not_left_without_a_question_or_a_way_back(page):
    questions = []
    page.on("dialog", lambda question: (questions.append(question.type), question.dismiss()))
    read(page, [1])
    with page.expect_event("dialog"):
        page.evaluate("location.reload()")
    give(page, "paste", numbered_png(2))
    assert questions == ["beforeunload", "confirm"]
    # The docs' own page would load its scripts from another host.
    page.context.route("**/docs", lambda route: route.fulfill(body=""))
    with page.context.expect_page():
        page.get_by_role("link", name="API docs").click()
    expect(page.locator(".rendered")).to_have_text("This is page 1")

    button(page, "New file").click()
    button(page, "Back to scan.pdf").click()
    expect(page.locator(".rendered")).to_have_text("This is page 1")


def test_pages_outlive_the_service(tab, tmp_path):
    settings, journal = SETTINGS | {"port": reserve_port(), "page_window": 1}, tmp_path / "journal"
    with ServerProcess(tmp_path, fatal_page=3, **settings) as server:
        tab.goto(server.wait_ready().url)
        choose(tab, numbered_pdf([1, 2, 3, 4]), key=None)
        expect(tab.get_by_role("alert")).to_contain_text("2 of 4 pages read and kept")
    expect(tab.locator("#model")).to_have_text("The service cannot be reached")
    expect(tab.locator("#model")).to_have_attribute("data-state", "down")
    markdown = download(tab, "Markdown").decode()
    assert "This is page 2" in markdown and "Page 3 could not be read" in markdown
    export(tab, "Download JSON")
    expect(tab.locator("#toast")).to_contain_text("The service cannot be reached")
    tab.keyboard.press("Escape")

    with ServerProcess(tmp_path, journal=journal, **settings) as server:
        server.wait_ready()
        expect(tab.locator("#model")).to_have_text("fake on cuda")
        button(tab, "Continue from page 3").click()
        expect(tab.locator(".rendered")).to_have_text([f"This is page {n}" for n in (1, 2, 3, 4)])
    assert [line.split()[0] for line in journal.read_text().splitlines()] == ["3", "4"]


def test_a_wrong_range_is_corrected_without_the_file_or_its_password_again(page):
    page.get_by_label("Pages", exact=True).fill("9")
    choose(page, locked_pdf([1, 2]))
    answer(page, "PDF password", PASSWORD)
    expect(page.get_by_role("alert")).to_contain_text("Check Pages: the document ends at page 2")
    expect(page.get_by_label("Pages", exact=True)).to_be_focused()
    page.keyboard.type("2\n")
    expect(page.locator(".rendered")).to_have_text("This is page 2")


def test_advice_is_about_the_controls_of_the_page(page):
    def expect_advice(words, where="#error"):
        expect(page.locator(where)).to_contain_text(words)
        expect(page.locator(where)).not_to_contain_text(API_WORDS)

    choose(page, locked_pdf([1]), key="wrong")
    expect(page.get_by_role("dialog")).to_contain_text("not accepted")
    button(page, "Cancel").click()
    expect_advice("needs a valid API key. Choose Try again")
    button(page, "Try again").click()
    answer(page, "API key", book.KEY)
    expect(page.get_by_role("dialog")).to_contain_text("This PDF is locked")
    button(page, "Cancel").click()
    expect_advice("Choose Try again to enter its password")
    give(page, "drop", b"")
    expect_advice("is empty. Choose another with New file")
    give(page, "drop", numbered_pdf([book.LOOPING]))
    expect_advice("Under Options", ".warnings")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Too big. Scale it down, or raise OCRSERVE_MAX_MEGAPIXELS.", "Too big. Scale it down."),
        ("It failed. Try mode=plain, or send it in parts.", "It failed. Send it in parts."),
        ("It is a URL. Send the file, with curl.", "It is a URL."),
    ],
)
def test_any_other_message_loses_its_advice_for_the_api(page, message, shown):
    explain = "message => import('./ui/static/wording.js').then(it => it.explain({ message }))"
    assert page.evaluate(explain, message) == shown


def test_a_file_whose_pages_all_fail_says_so_until_the_next(page):
    read(page, [book.BROKEN] * 2)
    expect(page.locator("#status")).to_contain_text("No page could be read")
    expect(page.get_by_role("alert")).to_contain_text("Each page below gives its reason")
    give(page, "drop", numbered_pdf([1]))
    expect(page.locator("#status")).to_contain_text("1 page in")
    expect(page.locator("#error")).to_be_hidden()
    expect(page.locator("#flagged")).to_be_hidden()
