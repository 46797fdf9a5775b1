"""`stored/format-N` is a data folder that a release wrote. Add one for each format; edit none.

Format 1 holds a finished job with every kind of field, a cancelled job, and a job on a PDF with a
password, copied with pages 1 and 2 read and pages 3 and 4 in the engine, as a crash would leave it.
"""

import json
import shutil
from pathlib import Path

import pytest

from ocrserve.document import Block, BlockType, Page, PageStatus, PageWarning
from ocrserve.jobs import records, schema
from tests.jobs.helpers import WatchedEngine, expected, query, refusal, result, texts
from tests.support.servers import server_thread

STORED = Path(__file__).parent / "stored"
FOR_EVER = {"retention_days": 365_000, "takeover_timeout": 1}


def _copy(version, folder):
    shutil.copytree(STORED / f"format-{version}", folder / "data")


@pytest.mark.parametrize("version", [1])
def test_a_stored_folder_opens_and_its_half_done_job_finishes(tmp_path, version):
    _copy(version, tmp_path)
    engine = WatchedEngine()
    with server_thread(tmp_path, engine, **FOR_EVER) as client:
        half_done, cancelled, finished = client.get("/jobs").json()["jobs"]
        assert texts(result(client, f"/jobs/{half_done['id']}")) == expected([1, 2, 3, 4])
        assert sorted(engine.read) == [3, 4]
        assert cancelled["status"] == "cancelled"

        document = result(client, f"/jobs/{finished['id']}", format="json").json()
        assert (document["filename"], document["page_count"]) == ("résumé.pdf", 3)
        first, blank = document["pages"]
        assert (blank["number"], blank["status"]) == (3, "blank")
        assert [block["type"] for block in first["blocks"]] == ["title", "text", "table", "figure"]
        assert first["blocks"][1]["content"] == "This is page 7, 第七页"
        assert first["blocks"][3]["image"].startswith("data:image/jpeg;base64,")
        assert 0 < first["confidence"] < 1
        assert result(client, f"/jobs/{finished['id']}", format="pdf").content[:4] == b"%PDF"


def test_a_migration_runs_once_and_an_older_release_then_keeps_out(tmp_path, monkeypatch, caplog):
    _copy(1, tmp_path)
    later = (*schema.MIGRATIONS, ("ALTER TABLE ocrserve_jobs ADD COLUMN added TEXT",))
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", later)
        for _ in range(2):
            with server_thread(tmp_path, WatchedEngine(), **FOR_EVER) as client:
                assert len(client.get("/jobs").json()["jobs"]) == 3
    with server_thread(tmp_path, WatchedEngine()) as client:
        assert refusal(client.get("/jobs")) == (503, "storage_unavailable")
    assert "upgrade ocrserve" in caplog.text
    assert query(tmp_path, "SELECT version FROM ocrserve_format") == [(len(later),)]
    assert query(tmp_path, "SELECT added FROM ocrserve_jobs") == [(None,)] * 3


def test_any_text_survives_and_fields_of_a_later_release_are_ignored():
    block = Block(BlockType.CODE, "a\0b \ud800 é", ((0.0, 0.1, 0.5, 1.0),), 2, "3.", "c", "x", 0.0)
    page = Page(2, PageStatus.PARTIAL, 5, 6, 90, (block,), (PageWarning("a", "b"),), 0.5, 7, 8, 9.5)
    stored = records.encode_page(page)
    assert stored.isascii()
    assert "\0" not in stored
    assert records.decode_page(json.dumps(json.loads(stored) | {"later": 1})) == page
