"""Strict loading, and the stand-in checkpoints."""

import json
import subprocess
import sys

import pytest
import torch
from tokenizers import Tokenizer

from benchmarks.encoder_pair import EMBEDDING_WIDTH, encoder_weights
from ocrserve_vllm.checkpoint import decoder_shapes, load_encoder
from ocrserve_vllm.encoder.page import PageEncoder
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.standin import write_standin
from ocrserve_vllm.standin.config import SMALL_ENCODER, model_config

KEY_BIAS = "model.qwen2_model.model.model.layers.1.self_attn.k_proj.bias"
DECODER = {"model.norm.weight": torch.ones(4), "lm_head.weight": torch.ones(4, 4)}


@pytest.fixture(scope="module")
def weights():
    return encoder_weights(SMALL_ENCODER, "cpu") | DECODER


def load(weights, also_required=()):
    slots = PageEncoder(SMALL_ENCODER, EMBEDDING_WIDTH).published()
    return slots, dict(load_encoder(weights.items(), slots, also_required))


def test_the_encoder_takes_its_weights_and_passes_on_the_rest(weights):
    derived = {"model.qwen2_model.model.model.rotary_emb.inv_freq": torch.ones(32)}
    slots, rest = load(weights | derived, DECODER)
    assert rest == DECODER
    assert torch.equal(slots[KEY_BIAS], weights[KEY_BIAS].float())


@pytest.mark.parametrize("name", [KEY_BIAS, "model.view_seperator", "lm_head.weight"])
def test_a_missing_weight_is_named(weights, name):
    with pytest.raises(ValueError, match=f"lacks 1 weights, such as {name}"):
        load({key: tensor for key, tensor in weights.items() if key != name}, DECODER)


def test_an_unexpected_weight_is_named(weights):
    with pytest.raises(ValueError, match=r"unexpected weight, model\.sam_model\.net_2\.bias"):
        load(weights | {"model.sam_model.net_2.bias": torch.zeros(512)})


def test_a_weight_that_would_broadcast_is_refused(weights):
    with pytest.raises(ValueError, match=r"has shape \(1,\), not \(128,\)"):
        load(weights | {KEY_BIAS: torch.zeros(1)})


def test_the_full_size_stand_in_has_the_published_parameter_count():
    with torch.device("meta"):
        encoder = PageEncoder(EncoderShape(), EMBEDDING_WIDTH)
    decoder = decoder_shapes(model_config("ocr2", small=False)["language_config"])
    count = sum(tensor.numel() for tensor in encoder.published().values())
    assert count == sum(weight.numel() for weight in encoder.parameters())
    count += sum(torch.Size(shape).numel() for shape in decoder.values())
    assert round(count / 1e9, 2) == 3.39


def test_the_tokenizer_has_the_published_tags_and_decodes_every_id(tmp_path):
    config = json.loads((write_standin(tmp_path) / "config.json").read_text())
    tokenizer = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert tokenizer.encode("<image><td></td>").ids == [0, 128815, 128821, 128822]
    text = "Größe: 3 m², <|ref|>表<|/ref|>\n"
    assert tokenizer.decode(tokenizer.encode(text).ids[1:], skip_special_tokens=False) == text
    every_id = [[index] for index in range(config["language_config"]["vocab_size"])]
    assert all(tokenizer.decode_batch(every_id, skip_special_tokens=False))


def test_the_command_does_not_overwrite_a_real_checkpoint(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    command = [sys.executable, "-m", "ocrserve_vllm.standin", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "name a new folder" in result.stderr
    assert (tmp_path / "config.json").read_text() == "{}"
