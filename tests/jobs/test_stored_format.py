"""`stored/format-N` is a data folder that a release wrote. Add one for each format; edit none.

Each holds a finished job with every kind of field, a cancelled job, and a job on a PDF with a
password, copied with pages 1 and 2 read and pages 3 and 4 in the engine, as a crash would leave it.
Format 2 also holds the finished job's PDF, a job with `mode=fast`, and three undelivered webhooks.
"""

import dataclasses
import hashlib
import json
from enum import Enum
from types import UnionType
from typing import get_args, get_origin

import psycopg
import pytest

from ocrserve.document import Block, BlockType, Page, PageStatus, PageWarning
from ocrserve.jobs import records, schema
from ocrserve.options import Options
from tests.jobs.helpers import (
    STORED,
    WatchedEngine,
    copy_stored,
    expected,
    post,
    query,
    refusal,
    result,
    submit,
    texts,
)
from tests.support.servers import server_thread, wait_until

FOR_EVER = {"retention_days": 365_000, "takeover_timeout": 1}


def _finish_stored_jobs(client, engine):
    """Gives the path of the job that was already finished."""
    half_done, cancelled, finished, *_ = client.get("/jobs").json()["jobs"]
    assert texts(result(client, f"/jobs/{half_done['id']}")) == expected([1, 2, 3, 4])
    assert sorted(engine.read) == [3, 4]
    assert cancelled["status"] == "cancelled"
    return f"/jobs/{finished['id']}"


def _check_format_1(client, job):
    document = result(client, job, format="json").json()
    assert (document["filename"], document["page_count"]) == ("résumé.pdf", 3)
    first, blank = document["pages"]
    assert (blank["number"], blank["status"]) == (3, "blank")
    assert [block["type"] for block in first["blocks"]] == ["title", "text", "table", "figure"]
    assert first["blocks"][1]["content"] == "This is page 7, 第七页"
    assert [cell["text"] for cell in first["blocks"][2]["cells"]] == ["a", "b"]
    assert first["blocks"][3]["image"].startswith("data:image/jpeg;base64,")
    assert 0 < first["confidence"] < 1
    assert result(client, job, format="pdf").content[:4] == b"%PDF"


def _check_format_2(client, job):
    pages = result(client, job, format="json").json()["pages"]
    assert [
        (page["status"], page["verified_by"], [warning["code"] for warning in page["warnings"]])
        for page in pages
    ] == [
        ("ok", "text_layer", ["corrected", "recovered_text"]),
        ("blank", None, []),
        ("partial", "text_layer", ["corrected", "loop"]),
        ("partial", "line_reader", ["recovered_text", "disputed"]),
        ("ok", None, ["unverified"]),
    ]
    assert client.get(job).json()["pages_flagged"] == 2
    blocks = [block for page in pages for block in page["blocks"]]
    assert {block["source"] for block in blocks} == {"model", "text_layer", "line_reader"}
    doubts = [doubt for block in blocks for doubt in block["doubts"]]
    assert all(doubt["box"] for doubt in doubts)
    assert {(doubt["kind"], doubt["text"], doubt["other"]) for doubt in doubts} >= {
        ("corrected", "1250", "1280"),
        ("recovered", "will reach you in good condition before the end of", ""),
        ("disputed", "4770", "4710"),
        ("uncertain", "retain", "remain"),
    }
    assert pages[0]["bookmarks"][0]["title"] == "A title"
    title, text, _, table, _, figure = pages[0]["blocks"]
    assert title["words"][1] == {"text": "title", "box": [0.1326, 0.1021, 0.1849, 0.1259]}
    assert title["type_size"] == pytest.approx(0.0238, abs=1e-4)
    assert text["links"][0]["url"] == "https://example.com/"
    price = {"row": 1, "column": 1, "text": "86,90", "box": [0.5042, 0.3097, 0.5631, 0.3264]}
    assert table["cells"][3].items() >= price.items()
    assert figure["image"].startswith("data:image/jpeg;base64,")
    [stored] = STORED.glob("format-2/blobs/results/*/*")
    pdf = result(client, job, format="pdf")
    assert (pdf.content, pdf.headers["ETag"]) == (stored.read_bytes(), f'"{stored.name}"')
    fast = client.get("/jobs").json()["jobs"][-1]["id"]
    assert "This is page 21" in result(client, f"/jobs/{fast}").json()["chunks"][0]["text"]


@pytest.mark.parametrize("version", range(1, len(schema.MIGRATIONS) + 1))
def test_a_stored_folder_opens_and_its_half_done_job_finishes(tmp_path, version):
    copy_stored(version, tmp_path)
    with server_thread(tmp_path, engine := WatchedEngine(), **FOR_EVER) as client:
        job = _finish_stored_jobs(client, engine)
        {1: _check_format_1, 2: _check_format_2}[version](client, job)
        for format in ("markdown", "text", "html", "chunks", "hocr"):
            assert "This" in result(client, job, format=format).text


def test_format_2_s_webhooks_are_delivered(tmp_path, receiver):
    copy_stored(2, tmp_path)
    query(tmp_path, "UPDATE ocrserve_webhooks SET due_at = 0")
    with server_thread(tmp_path, WatchedEngine(held={3}), **FOR_EVER, **receiver.settings):
        wait_until(lambda: len(receiver.calls) == 3)
    assert {event["type"] for event in receiver.accepted()} == {"job.succeeded", "job.cancelled"}


def test_format_1_migrates_on_postgresql_with_its_flagged_pages_counted(tmp_path, postgres):
    copy_stored(1, tmp_path)
    flag = """replace(page, '"status":"ok"', '"status":"partial"')"""
    query(tmp_path, f"UPDATE ocrserve_pages SET page = {flag} WHERE page LIKE '%A title%'")
    with psycopg.connect(url := postgres.new_database()) as database:
        for statement in (*schema.MIGRATIONS[0], "CREATE TABLE ocrserve_format (version INTEGER)"):
            database.execute(statement)
        for table in ("ocrserve_format", "ocrserve_jobs", "ocrserve_pages"):
            for row in query(tmp_path, f"SELECT * FROM {table}"):
                database.execute(f"INSERT INTO {table} VALUES ({','.join(['%s'] * len(row))})", row)
    for settings in ({"database_url": url}, {}):
        with server_thread(tmp_path, engine := WatchedEngine(), **FOR_EVER, **settings) as client:
            job = _finish_stored_jobs(client, engine)
            listed = client.get("/jobs").json()["jobs"]
            assert [each["pages_flagged"] for each in listed] == [0, 0, 1]
            assert result(client, job).headers["X-OCR-Status"] == "partial"


def test_a_submission_that_is_repeated_across_the_upgrade_gives_its_first_job(tmp_path):
    copy_stored(1, tmp_path)
    digest = hashlib.sha256(b"anonymous order 7").hexdigest()
    [(job_id,)] = query(
        tmp_path,
        f"UPDATE ocrserve_jobs SET idempotency_key = '{digest}' "
        "WHERE fingerprint IS NOT NULL RETURNING id",
    )
    document = (tmp_path / "data" / "blobs" / "jobs" / job_id).read_bytes()
    options = {"format": "markdown", "pages": "1,3", "images": "embed", "confidence": "true"}
    with server_thread(tmp_path, WatchedEngine(), **FOR_EVER) as client:
        key = {"Idempotency-Key": "order 7"}
        assert submit(client, document, key, **options) == f"/jobs/{job_id}"
        assert post(client, document, key, **options, verify="false").status_code == 409


def test_a_migration_runs_once_and_an_older_release_then_keeps_out(tmp_path, monkeypatch, caplog):
    copy_stored(1, tmp_path)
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


def _filled(kind):
    """A value of this type in which no field, at any depth, has its default."""
    if dataclasses.is_dataclass(kind):
        return kind(*(_filled(field.type) for field in dataclasses.fields(kind)))
    if get_origin(kind) is UnionType:
        return _filled(get_args(kind)[0])
    if get_origin(kind) is tuple:
        return tuple(_filled(item) for item in get_args(kind) if item is not ...)
    return [*kind][-1] if issubclass(kind, Enum) else kind(7)


def test_every_field_of_a_page_and_every_option_is_stored():
    page = _filled(Page)
    assert page.blocks[0].words[0].box and page.blocks[0].cells[0].header
    assert records.decode_page(records.encode_page(page)) == page
    options = Options(pages="1", prompt="p", password="x", verify=False, chunk_size=9)
    stored = records.encode_options(options)
    assert set(json.loads(stored)) == set(Options.model_fields) - {"password", "stream"}
    assert records.decode_options(stored) == options.model_copy(update={"password": None})


def test_any_text_survives_and_fields_of_a_later_release_are_ignored():
    block = Block(BlockType.CODE, "a\0b \ud800 é", ((0.0, 0.1, 0.5, 1.0),), 2, "3.", "c", "x", 0.0)
    page = Page(2, PageStatus.PARTIAL, 5, 6, 90, (block,), (PageWarning("a", "b"),), 0.5, 7, 8, 9.5)
    stored = records.encode_page(page)
    assert stored.isascii()
    assert "\0" not in stored
    assert records.decode_page(json.dumps(json.loads(stored) | {"later": 1})) == page
