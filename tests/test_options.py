import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrserve.errors import InvalidOption
from ocrserve.options import Options

PAGE_COUNT = 12
_page = st.integers(1, PAGE_COUNT)


def select(text):
    return Options.parse({"pages": text}).select_pages(PAGE_COUNT)


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        ("1-3,7,10-", [1, 2, 3, 7, 10, 11, 12]),
        (" 1 - 3 ", [1, 2, 3]),
        ("2–3; 5,", [2, 3, 5]),
        ("4 2 4", [2, 4]),
        ("-2", [1, 2]),
        ("ALL", list(range(1, 13))),
        ("", list(range(1, 13))),
    ],
)
def test_pages_as_people_type_them(text, pages):
    assert select(text) == pages


@pytest.mark.parametrize(
    "text", ["0", "3-1", "-", ",", "1-2-3", "one", "1.5", "13", "9-13", "9" * 99]
)
def test_bad_pages(text):
    with pytest.raises(InvalidOption, match="'pages'"):
        select(text)


@given(st.lists(st.tuples(_page, _page).map(sorted), min_size=1), st.sampled_from(["", " "]))
def test_ranges_give_their_union_in_order(ranges, gap):
    text = f"{gap},{gap}".join(f"{first}{gap}-{gap}{last}" for first, last in ranges)
    assert select(text) == sorted({n for first, last in ranges for n in range(first, last + 1)})


@given(st.text() | st.text("0123456789-, ."))
def test_any_text_is_pages_of_the_document_or_a_clear_error(text):
    try:
        pages = select(text)
    except InvalidOption as error:
        assert "'pages'" in error.detail
    else:
        assert pages and pages == sorted(set(pages) & set(range(1, PAGE_COUNT + 1)))
