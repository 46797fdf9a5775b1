"""What the fake engine answers for the numbers that have a part to play."""

from itertools import cycle

from ocrserve.errors import PageError
from tests.support.documents import A4, number_on, numbered_page, pdf
from tests.support.fake_engine import block, read_number

RICH, HOSTILE, LOOPING, BROKEN = 101, 102, 103, 104
KEY, OTHER_KEY = "first-key", "second-key"
BROKEN_REASON = "The page is torn."
SCRIPT = "<script>window.ran = true</script> and <img src=x onerror='window.ran = true'>"
TITLE_BOX = (100, 100, 600, 150)
TABLE = (
    "<table><tr><td>Item</td><td>Cost</td></tr><tr><td>Tea &lt;b&gt;</td><td>4</td></tr></table>"
)

_ANSWERS = {
    RICH: [
        block("Running head", "header", (100, 10, 400, 30)),
        block("# A title", "title", TITLE_BOX),
        block(f"This is page {RICH}", "text", (100, 170, 900, 220)),
        block(TABLE, "table", (100, 240, 900, 380)),
        block(r"\[E = mc^2\]", "equation", (300, 400, 700, 450)),
        block("", "image", (100, 480, 500, 780)),
        block("", "image", (600, 480, 650, 510)),
        block("Running foot", "footer", (100, 960, 400, 980)),
    ],
    HOSTILE: [block(f"This is page {HOSTILE}"), block(SCRIPT, box=(100, 200, 900, 260))],
}


def _printed(text, x, y, size=14):
    """From the start of its baseline, in the answers' thousandths of the page."""
    left, bottom = x * A4[0] / 1000, (1 - y / 1000) * A4[1]
    return f"BT /F1 {size} Tf {left:.1f} {bottom:.1f} Td ({text}) Tj ET"


def _bars(number):
    return numbered_page(number).partition("BT")[0]


# What those answers say, since a reading is held against its page.
_PAGES = {
    RICH: [
        _bars(RICH),
        _printed("Running head", 100, 26),
        _printed("A title", 100, 140, size=30),
        _printed(f"This is page {RICH}", 100, 200),
        *(_printed(text, x, 280) for text, x in (("Item", 110), ("Cost", 600))),
        *(_printed(text, x, 340) for text, x in (("Tea <b>", 110), ("4", 600))),
        _printed("E = mc2", 400, 430),
        "0.5 g 62 190 232 244 re f 359 415 26 21 re f 0 g",
        _printed("Running foot", 100, 976),
    ],
    HOSTILE: [numbered_page(HOSTILE), _printed(SCRIPT, 100, 235, size=11)],
}


def numbered_pdf(numbers):
    return pdf(["\n".join(_PAGES.get(number, [numbered_page(number)])) for number in numbers])


def answer(generation):
    number = number_on(generation.image)
    if number == BROKEN:
        raise PageError("unreadable_page", BROKEN_REASON)
    if number == LOOPING:
        return cycle(block("Again and again and again."))
    return "".join(_ANSWERS[number]) if number in _ANSWERS else read_number(generation)


class Counting:
    """An answer that remembers which pages it was asked for."""

    def __init__(self):
        self.numbers = []

    def __call__(self, generation):
        self.numbers.append(number_on(generation.image))
        return answer(generation)
