"""A page of two lines, and what a scripted model says of it."""

from functools import partial

from tests.support import fake_engine
from tests.support.documents import as_png, pdf, text_page

block = partial(fake_engine.block, box=(0, 0, 999, 999))

TOP = "Quarterly revenue grew in every region"
BOTTOM = "Shipping volumes fell back during winter"
UPPER, LOWER = (100, 140, 700, 175), (100, 790, 750, 830)
CONTENT = text_page([TOP], 20, top=700) + "\n" + text_page([BOTTOM], 20, top=150)
PDF = pdf([CONTENT])
SCAN = as_png(PDF)
BOTH = block(TOP) + block(BOTTOM)


def verdict(page):
    return page.status, [warning.code for warning in page.warnings]


def contents(page):
    return [block.content for block in page.blocks]
