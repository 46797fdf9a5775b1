import asyncio

import pytest

from ocrserve.ingest import Ingestor, Source, Target
from ocrserve.pipeline.searchable import searchable_pdf
from ocrserve.settings import Settings


@pytest.fixture(scope="module")
def ingestor():
    ingestor = Ingestor(Settings(ingest_workers=1))
    asyncio.run(ingestor.start())
    yield ingestor
    asyncio.run(ingestor.close())


@pytest.fixture
def upload(tmp_path):
    return tmp_path / "upload"


@pytest.fixture
def convert(ingestor, upload):
    def convert(*pages, password=None):
        result = upload.with_name("result.pdf")
        try:
            source = Source(upload, password)
            writing = searchable_pdf(ingestor, source, Target(1200), pages, result)
            convert.warnings = [warning.code for warning in asyncio.run(writing)]
        finally:
            assert not [path for path in upload.parent.iterdir() if path.is_dir()]
        return result

    return convert
