import pytest

from ocrserve.document import Block, BlockType, Page, PageStatus, Word
from ocrserve.errors import StorageUnavailable
from ocrserve.pipeline.assembly import PAGES_IN_MEMORY, SpooledPages, assemble


def page(number, status=PageStatus.OK):
    block = Block(BlockType.TEXT, f"页 {number}", words=(Word("页", (0.1, 0.2, 0.3, 0.4)),))
    return Page(number, status, blocks=(block,))


@pytest.mark.parametrize("count", [1, PAGES_IN_MEMORY, PAGES_IN_MEMORY + 1, 3 * PAGES_IN_MEMORY])
@pytest.mark.parametrize(
    ("first", "complete", "status"),
    [("ok", True, "ok"), ("partial", True, "partial"), ("ok", False, "partial")],
)
async def test_pages_and_status_are_the_same_on_disk(tmp_path, count, first, complete, status):
    pages = [page(1, PageStatus(first)), *map(page, range(2, count + 1))]

    async def arriving():
        for each in pages:
            yield each

    facts = {"id": "a", "model": "b", "filename": None, "page_count": count, "seconds": float}
    document = await assemble(arriving(), tmp_path / "spill", complete=complete, **facts)
    assert (list(document.pages), document.status) == (pages, status)
    assert (document.pages[-1], list(document.pages[1:])) == (pages[-1], pages[1:])
    assert (tmp_path / "spill").exists() == (count > PAGES_IN_MEMORY)


def test_file_that_was_cleared_away_is_an_error_and_not_other_pages(tmp_path):
    pages = SpooledPages(tmp_path / "spill")
    pages.extend([page(1)])
    (tmp_path / "spill").unlink()
    with pytest.raises(StorageUnavailable):
        pages.extend([page(2)])
