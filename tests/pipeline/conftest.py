import pytest
import pytest_asyncio

from ocrserve.ingest import Source
from ocrserve.options import Options
from ocrserve.pipeline import Lane, Pipeline
from ocrserve.settings import Settings
from tests.support.fake_engine import FakeEngine
from tests.support.servers import SMALL_PAGES


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def service(tmp_path_factory):
    engine = FakeEngine()
    pipeline = Pipeline(Settings(spool_dir=tmp_path_factory.mktemp("spool"), **SMALL_PAGES), engine)
    async with pipeline.running():
        await pipeline.wait_until_started()
        yield pipeline, engine


@pytest.fixture
def read(service, tmp_path, monkeypatch):
    pipeline, engine = service

    async def read(document, *answers, settings=None, **options):
        """The page, and what the model was asked. The last answer serves all further passes."""
        asked = []

        def answer(generation):
            asked.append(generation)
            scripted = answers[min(len(asked), len(answers)) - 1]
            return scripted() if callable(scripted) else scripted

        engine.answer = answer
        monkeypatch.setattr(pipeline, "settings", pipeline.settings.model_copy(update=settings))
        path = tmp_path / "document"
        path.write_bytes(document)
        options = Options.parse({"rotate": "0"} | options)
        return await pipeline.read_page(Source(path), options, Lane(), 1), asked

    return read
