"""What the fake engine answers for the numbers that have a part to play."""

from itertools import cycle

from ocrserve.errors import PageError
from tests.support.documents import number_on, numbered_page, pdf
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


# Two upright rules: the ink without which those blocks would be removed as invented.
_INK = " 200 0 m 200 842 l 224 0 m 224 842 l S"


def numbered_pdf(numbers):
    return pdf([numbered_page(number) + _INK * (number in _ANSWERS) for number in numbers])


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
