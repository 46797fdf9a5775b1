import pytest

from ocrserve.api.schemas import PageLine
from ocrserve.options import Margins
from ocrserve.render import MarginFilter
from tests.render.reports import block, pages, written

IBAN = "IBAN DE89 3704 0044 0532 0130 00"
LETTER = pages(
    *([block(f"Body {n}."), block(IBAN, "footer"), block(str(n), "footer")] for n in "12")
)


def kept(*footers):
    document = pages(*([block("Body."), block(text, "footer")] for text in footers))
    return [text for text in written(document, "text").split("\n") if text.strip("\fBody.")]


@pytest.mark.parametrize("format", ["markdown", "text", "html", "chunks"])
@pytest.mark.parametrize(("margins", "times"), [("auto", 1), ("keep", 2), ("drop", 0)])
def test_a_footer_shows_as_often_as_asked(format, margins, times):
    assert str(written(LETTER, format, margins=margins)).count(IBAN) == times


def test_a_pages_own_markdown_is_the_same_when_streamed():
    margins = MarginFilter(Margins.AUTO)
    streamed = [PageLine.of(page, margins).markdown for page in (*LETTER, LETTER[0])]
    assert streamed == [f"Body 1.\n\n{IBAN}", "Body 2.", f"Body 1.\n\n{IBAN}"]
    assert [page["markdown"] for page in written(LETTER, "json")["pages"]] == streamed[:2]


@pytest.mark.parametrize(
    "number",
    ["7", "- 12 -", "xiv", "3/10", "3 of 10", "Page 3 of 10", "Seite 2 von 3", "第 3 页，共 9 页"],
)
def test_a_page_number_goes(number):
    assert kept(number) == []


@pytest.mark.parametrize("text", ["2026", "11/2026", "4711815", "Invoice 12", "Page Ltd", "3.50"])
def test_what_only_looks_like_one_stays(text):
    assert kept(text) == [text]


@pytest.mark.parametrize(
    "form", ["Acme Ltd, page {} of 9", "21{} Smith et al.", "Report | 4{}", "Annual report {}"]
)
def test_a_repeat_goes_although_its_page_number_differs(form):
    assert kept(*map(form.format, "123")) == [form.format(1)]


@pytest.mark.parametrize("form", ["Invoice 100{}", "IBAN DE89 370{} 0044", "Carried: {}0.00"])
def test_any_other_difference_keeps_it(form):
    footers = list(map(form.format, "123"))
    assert kept(*footers) == footers


def test_a_running_head_that_repeats_the_title_goes():
    document = pages([block("Lease", "title")], [block("LEASE", "header"), block("Body.")])
    assert written(document, "markdown") == "# Lease\n\nBody."
