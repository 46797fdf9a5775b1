"""A bfloat16 model on a CPU that lacks the format."""

import pytest
import torch

from benchmarks import encoder_pair as pair
from ocrserve_vllm.checkpoint import load_encoder
from ocrserve_vllm.encoder.sam_tower import SamTower
from ocrserve_vllm.ops import selection
from ocrserve_vllm.standin.config import SMALL_ENCODER
from ocrserve_vllm.standin.weights import seeded_weights, shapes_of
from tests.model_ext.subjects import PAGES, distance


@pytest.fixture(autouse=True)
def _no_bfloat16(monkeypatch):
    monkeypatch.setattr(selection, "_cpu_has_bfloat16", lambda: False)


def test_it_computes_in_float32_and_keeps_its_matrices_narrow():
    weights, outputs = pair.encoder_weights(SMALL_ENCODER, "cpu"), []
    for dtype in (torch.float32, torch.bfloat16):
        encoder = pair.our_encoder(SMALL_ENCODER, weights, "cpu", dtype)
        encoder.prepare()
        with torch.inference_mode():
            outputs += encoder(*pair.our_inputs([PAGES[0]], "cpu"))
    assert distance(*outputs) < 1e-6
    assert encoder.flow.layers[0].gate_up.dtype == torch.bfloat16
    assert encoder.sam.blocks[0].mlp.lin1.weight.dtype == torch.bfloat16


def test_deepseek_ocrs_sam_answers_in_the_engines_format():
    pixels = torch.rand(1, 3, 256, 256, generator=torch.Generator().manual_seed(0)).bfloat16()
    outputs = []
    for dtype in (torch.float32, torch.bfloat16):
        tower = SamTower(SMALL_ENCODER).to(dtype)
        list(load_encoder(seeded_weights(shapes_of(tower.published())).items(), tower.published()))
        tower.prepare()
        with torch.inference_mode():
            outputs.append(tower(pixels.to(dtype)))
    wide, narrow = outputs
    assert narrow.dtype == torch.bfloat16 and distance(narrow, wide) < 2**-8
