"""A PDF gives raised and lowered digits as plain ones, which would make another number."""

import pytest

from tests.ingest.helpers import mapped, paragraph, text, texts


def line(*parts):
    """Each part has its text, its size, and its rise, in points."""
    shown = " ".join(f"/F1 {size} Tf {rise} Ts ({words}) Tj" for words, size, rise in parts)
    return paragraph(2) + f"BT 72 500 Td {shown} ET".encode("cp1252")


@pytest.mark.parametrize(
    ("before", "small", "size", "rise", "read_as"),
    [
        ("7.2 x 10", "9", 8, 5, "7.2 x 10⁹ in all"),
        ("10", "-3", 11.6, 5, "10⁻³ in all"),
        ("4,210", "1,2", 8, 5, "4,210¹,² in all"),
        ("4,210 ", "1", 8, 5, "4,210 ¹ in all"),
        ("", "12", 8, 5, "¹² in all"),
        ("2", "10n", 8, 5, "2¹⁰n in all"),
        ("CO", "2", 9, -0.8, "CO₂ in all"),
    ],
)
def test_small_digits_keep_their_height(read, before, small, size, rise, read_as):
    content = line((before, 14, 0), (small, size, rise), (" in all", 14, 0))
    assert texts(read(content))[-1] == read_as


@pytest.mark.parametrize(
    ("parts", "read_as"),
    [
        ([("Total 12.", 14, 0), ("50", 9, 0)], "Total 12.50"),
        ([("the 21", 14, 0), ("st", 9, 5)], "the 21st"),
        ([("Room ", 14, 0), ("12", 14, 3)], "Room 12"),
        ([("of 300 ", 14, 0), ("7", 24, -4)], "of 300 7"),
        ([("7 ", 36, -6), ("12", 14, 0)], "7 12"),
    ],
    ids=["small cents", "letters", "a field", "before a large figure", "after one"],
)
def test_other_print_stays_plain(read, parts, read_as):
    assert texts(read(line(*parts)))[-1] == read_as


def test_a_formulas_single_letters_are_no_spaced_word(read):
    content = paragraph(2)
    for left, letter, sign in zip((72, 100, 128), "abc", ("+", "=", ""), strict=True):
        content += text(letter, (left, 500)) + text("2", (left + 7.8, 505), 8)
        content += text(sign, (left + 16, 500))
    assert texts(read(content))[-1] == "a² + b² = c²"


def test_a_fonts_own_raised_digit_is_known_by_its_shape(read):
    assert texts(read(mapped(line(("10² and 102", 14, 0)), {"²": "2"})))[-1] == "10² and 102"
