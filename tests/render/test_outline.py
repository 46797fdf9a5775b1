import re

import pytest

from ocrserve.document import Bookmark
from tests.render.reports import block, page, written


def heading(text, level=2, size=None):
    kind = "title" if level == 1 else "heading"
    return block(text, kind, level=level, type_size=size and size / 842)


def levels(*headings, bookmarks=()):
    marks = tuple(Bookmark(*mark) for mark in bookmarks)
    document = [page(n, one, bookmarks=marks) for n, one in enumerate(headings, start=1)]
    found = [len(hashes) for hashes in re.findall("^#+", written(document, "markdown"), re.M)]
    assert found == [int(n) for n in re.findall(r"<h(\d)", written(document, "html"))]
    own = [page["blocks"][0]["level"] for page in written(document, "json")["pages"]]
    assert own == [one.level for one in headings]
    return found


@pytest.mark.parametrize(
    "texts",
    [
        ["1 Aims", "1.1 Scope", "1.1.1 Terms", "2. Method", "2.1. Data"],
        ["Chapter 1", "1.1 Scope", "1.1.1 Terms", "CHAPTER 2 Method", "A.1 Data"],
        ["I. Aims", "A. Scope", "1) Terms", "II. Method", "B. Data"],
        ["第一章 总则", "第一节 范围", "一、术语", "第二章 方法", "第一节 数据"],
    ],
)
def test_numbering_overrules_the_models_levels(texts):
    headings = map(heading, texts, [2, 2, 1, 1, 3])
    assert levels(heading("Report", 1), *headings) == [1, 2, 3, 4, 2, 3]


def test_type_size_ranks_headings_without_numbers():
    sizes = [24, 16, 12.2, 15.6, 12]
    assert levels(*map(heading, "ABCDE", [1, 2, 1, 1, 2], sizes)) == [1, 2, 3, 2, 3]


def test_a_heading_without_a_number_ranks_with_those_of_its_size():
    texts = ["Report", "Abstract", "1 Aims", "1.1 Scope", "Aside", "References"]
    assert levels(*map(heading, texts, [1, 2, 2, 2, 2, 1], [24, 14, 14, 12, 10, 14])) == [
        *(1, 2, 2, 3, 4, 2)
    ]


def test_the_title_stays_one_under_larger_type():
    assert levels(heading("Lease", 1, 12), heading("Rent", 2, 14), heading("Fee", 2, 10))[0] == 1


def test_the_pdfs_outline_overrules_all():
    marks = [("Aims", 1), ("Scope", 2), ("Method", 1)]
    headings = [heading("1 Aims", 3), heading("Scope", 1), heading("2 Method")]
    assert levels(*headings, bookmarks=marks) == [1, 2, 1]
    assert levels(heading("Report", 1), *headings, bookmarks=marks) == [1, 2, 3, 2]


def test_the_title_stands_above_an_outline_whose_levels_are_printed_alike():
    marks = [("Aims", 1), ("Scope", 2), ("Terms", 2)]
    headings = map(heading, ["Report", "Aims", "Scope", "Terms"], [1, 2, 2, 2], [26, 14, 13, 13])
    assert levels(*headings, bookmarks=marks) == [1, 2, 3, 3]


def test_with_nothing_to_go_by_the_models_levels_stay():
    assert levels(heading("10 tips", 1), heading("Sleep", 3), heading("2025 plans")) == [1, 3, 2]
