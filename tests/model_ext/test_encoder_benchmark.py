import json
from argparse import Namespace

from benchmarks import encoder, encoder_meter
from benchmarks.encoder_parts import page_flop
from ocrserve_vllm.encoder.shape import EncoderShape
from tests.model_ext.subjects import DEVICE


def test_it_reports_both_sides_and_each_part(monkeypatch, capsys):
    monkeypatch.setattr(encoder_meter, "_LONG_SECONDS", 0)
    options = Namespace(device=DEVICE, dtype="float32", tiles=0, batch=1, small=True)
    result = json.loads(json.dumps(encoder.run(options)))
    assert min(result["stock"]["ms"], result["ours"]["ms"], result["speedup"]) > 0
    encoder.print_table(result)
    table = capsys.readouterr().out
    assert all(word in table for word in ("loop", "conv2d", "SDPA", "memory"))


def test_an_a4_page_is_about_five_teraflop():
    assert 5.2e12 < page_flop(EncoderShape(), tiles=6) < 5.4e12
