from ocrserve.pipeline.spool import Spool


def test_start_sweeps_a_killed_process_s_uploads_but_not_a_live_one_s(tmp_path):
    live = Spool(tmp_path)
    abandoned = tmp_path / "ocrserve-spool-dead"
    abandoned.mkdir()
    (abandoned / "upload").write_text("left over")
    with live.file() as upload:
        upload.write_text("in use")
        Spool(tmp_path).close()
        assert upload.exists() and not abandoned.exists()
    live.close()
    assert not list(tmp_path.iterdir())
