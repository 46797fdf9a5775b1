"""A label and the value on its printed line."""

import pytest

from ocrserve.judge import judge
from tests.judge.printed import contents, line, paragraph, text, witness


def test_label_stays_with_the_value_on_its_line():
    labels, values = paragraph(["Subtotal", "Tax"]), paragraph(["4,568.08", "867.94"], column=30)
    blocks = [text("Subtotal Tax", labels), text("4,568.08 867.94", values)]
    verdict = judge(blocks, witness(labels, values), True)
    assert contents(verdict) == ["Subtotal 4,568.08\nTax 867.94"]


def test_a_formula_is_no_value_of_what_stands_before_it():
    one, other = [line("Exercise a", 0)], [line("b) z2 = −49", 0, 30, maths=True)]
    blocks = [text("Exercise a", one), text(r"b) \(z^2 = -49\)", other)]
    assert contents(judge(blocks, witness(one, other), True)) == [b.content for b in blocks]


def test_sentence_that_ends_in_a_colon_is_no_label_of_the_column_beside_it():
    left = [line("The supplier shall deliver all of the following goods:", 0)]
    right = [line("Notes for buyers", 0, 62)]
    blocks = [text(own[0].text, own) for own in (left, right)]
    assert contents(judge(blocks, witness(left, right), True)) == [left[0].text, right[0].text]


def test_columns_of_values_that_were_written_apart_from_their_rows_are_disputed():
    labels = paragraph(["Bulgaria", "Cyprus", "Estonia"])
    values = paragraph(["2.3", "0.21", "1.1"], column=20) + paragraph(
        ["3.2", "0", "1.9"], column=30
    )
    blocks = [text("Bulgaria Cyprus Estonia", labels), text("2.3 3.2 0.21 0 1.1 1.9", values)]
    verdict = judge(blocks, witness(labels, values), True)
    assert verdict.flagged and len(verdict.failed) == len(labels)


def as_written(*groups):
    blocks = [text(" ".join(own.text for own in group), group) for group in groups]
    return [block.content for block in blocks], contents(judge(blocks, witness(*groups), True))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (["Bill to:"], ["Ship to:"]),
        (["Guest name"], ["Date: 31/12/2017"]),
        (["Harbour Supplies"], ["Date 31.12.2017"]),
        (["Southport"], ["PO 4711-0815"]),
        (["港口供应公司"], ["日期 2017-12-31"]),
        (["Invoice: twelve"], ["NL50INGB0683251309"]),
        (["Harbour Supplies", "12 Quay Street", "Southport"], ["31/12/2017"]),
        (["growth:", "which the next part of", "this report explains"], ["and"]),
    ],
    ids=[
        "two labels",
        "a labelled value",
        *(f"a value with {label} before it" for label in ("a word", "capitals", "Chinese")),
        "a label with a value",
        "an address",
        "a paragraph",
    ],
)
def test_neighbours_that_are_no_label_and_value_stay_apart(left, right):
    written, judged = as_written(paragraph(left), paragraph(right, column=40))
    assert judged == written


def test_a_currencys_code_is_no_label_of_its_amount():
    _, judged = as_written(paragraph(["Total"]), paragraph(["EUR 4,568.08"], column=40))
    assert judged == ["Total EUR 4,568.08"]


def test_value_stays_under_its_own_label():
    bank, account = (
        paragraph(["Bank name", "Quay Bank"]),
        paragraph(["Account", "00030340"], 0, column=40),
    )
    written, judged = as_written(*([own] for own in bank + account))
    assert judged == written


def test_column_of_values_under_a_heading_joins_its_labels():
    items, sums = paragraph(["Item", "Rope", "Tar"]), paragraph(["Sum", "12.50", "8.00"], column=40)
    _, judged = as_written(*([own] for own in items + sums))
    assert judged == ["Item", "Rope 12.50", "Tar 8.00", "Sum"]
