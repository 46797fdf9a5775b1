import json
import sys

from benchmarks.sides import ours
from benchmarks.sides.job import Job
from tests.support.fake_engine import FakeEngine, block


def test_an_unread_line_is_counted_and_a_slip_is_forgiven():
    printed = ["the committee met to review the work on the channel", "fees would rise"] * 2
    read = [printed[0], printed[0].replace("met", "mct"), printed[1]]
    assert ours.count_read(printed, read) == {"printed": 4, "read": 3, "exact": 2}


async def test_one_start_measures_both_kinds_of_page_with_and_without_verify(tmp_path, monkeypatch):
    answer = block("word")
    orders = dict.fromkeys(("side", "model"), "ours") | {
        "engine_args": {},
        "pages": 2,
        "stock_pages": 2,
        "tokens": 1,
        "page_size": [400, 120],
        "together": False,
        "render_side": 1024,
        "only_verify": True,
        "device": "cpu",
        "out": str(tmp_path / "found"),
    }
    monkeypatch.setattr(sys, "argv", ["ours", json.dumps(orders)])
    monkeypatch.setattr(ours, "Engine", lambda *_: FakeEngine(lambda generation: answer))
    monkeypatch.setattr(ours.logs, "configure", lambda *_: None)
    monkeypatch.setattr(Job, "check_lengths", lambda *_: None)
    await ours.serve(Job())
    found = json.loads((tmp_path / "found").read_text())
    rows = ("service", "unverified", "scans", "scans_unverified")
    assert [found[row]["pages"] for row in rows] == [2] * 4
    assert found["service"]["line_reader"]["lines"] == 0
    assert found["scans"]["line_reader"]["read"] == 8
