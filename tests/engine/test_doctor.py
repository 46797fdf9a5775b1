"""`ocrserve doctor`: the whole encoder, and the report."""

import json
from unittest import mock

import pytest
import torch

from ocrserve import logs
from ocrserve.cli import checks, main
from ocrserve.engine import launch
from ocrserve_vllm.encoder import sam
from ocrserve_vllm.encoder.page import PageEncoder
from ocrserve_vllm.selfcheck import check_encoder


def test_the_whole_encoder_is_checked_in_the_dtype_that_serves():
    check = check_encoder(torch.device("cpu"), torch.bfloat16)
    assert check.error < check.tolerance
    # A CPU without bfloat16 computes in float32, and may then choose the reference's own ops.
    assert check.error > 1e-3 or check.dtype == "float32"


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Runs these checks alone, and leaves this process's log and variables as they are."""
    monkeypatch.setattr(logs, "configure", lambda *_: None)
    monkeypatch.setattr(launch, "set_environment", lambda _: None)

    def run(names, *flags):
        monkeypatch.setattr(checks.Checks, "all", lambda self: {n: getattr(self, n) for n in names})
        status = main(["doctor", "--report", str(tmp_path / "report.json"), *flags])
        return status, (tmp_path / "report.json").read_text()

    return run


def test_a_convolution_that_is_wrong_only_as_served_fails_it(doctor, monkeypatch):
    convolve, prepare = sam._convolve, PageEncoder.prepare

    def prepare_and_break(encoder, **options):
        monkeypatch.setattr(sam, "_convolve", lambda x, *rest, **o: convolve(x.flip(1), *rest, **o))
        return prepare(encoder, **options)

    monkeypatch.setattr(PageEncoder, "prepare", prepare_and_break)
    monkeypatch.setattr(
        checks.Checks, "_device_and_dtype", lambda _: (torch.device("cpu"), torch.float32)
    )
    status, text = doctor(["encoder"])
    [finding] = json.loads(text)["checks"][0]["findings"]
    assert (status, finding["verdict"]) == (1, "FAILED")
    assert finding["details"]["error"] > finding["details"]["tolerance"]
    assert finding["details"]["milliseconds"] > 0


def test_the_report_has_every_check_and_no_secret_when_checks_fail(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "hub-secret")
    monkeypatch.setenv("OCRSERVE_DATABASE_URL", "postgresql://me:database-secret@host/ocr")
    quoted = "hub-secret, key-secret, other-secret, engine-secret, https://me:proxy-secret@host"
    monkeypatch.setattr(checks.Checks, "fonts", mock.Mock(side_effect=OSError(quoted)))
    status, text = doctor(
        ["versions", "weights", "fonts"],
        *("--model", str(tmp_path / "absent"), "--api-keys", "key-secret,other-secret"),
        *("--engine-args", '{"hf_token": "engine-secret"}'),
    )
    report = json.loads(text)
    assert (status, report["ok"], report["running"]) == (1, False, None)
    verdicts = {check["name"]: check["findings"][0]["verdict"] for check in report["checks"]}
    assert verdicts == {"versions": "ok", "weights": "FAILED", "fonts": "FAILED"}
    assert report["chips"] and "torch" in report["versions"]
    assert all(check["seconds"] >= 0 for check in report["checks"])
    assert "-secret" not in text and "OSError" in text


def test_a_check_that_ends_the_process_is_named_in_the_report(doctor, monkeypatch, tmp_path):
    monkeypatch.setattr(checks.Checks, "ops", mock.Mock(side_effect=KeyboardInterrupt))
    report = json.loads(doctor(["fonts", "ops"])[1])
    assert (report["ok"], report["running"], len(report["checks"])) == (False, "ops", 1)


def test_a_line_reader_that_cannot_use_its_device_is_a_warning_with_the_reason(doctor):
    status, text = doctor(["lines"], "--line-reader", "ascend")
    [finding] = json.loads(text)["checks"][0]["findings"]
    assert (status, finding["verdict"], finding["details"]["device"]) == (0, "warning", "cpu")
    assert "npu" in finding["details"]["fallback_reason"]


def test_a_bad_setting_is_reported_too(doctor):
    status, text = doctor([], "--max-pages", "none")
    assert status == 1 and "--max-pages" in text
