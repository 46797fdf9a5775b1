"""The plugin as vLLM's front end sees it: registration, and images to tokens and tensors."""

from unittest import mock

import numpy as np
import pytest
from PIL import Image

import ocrserve_vllm
from ocrserve_vllm.preprocess import engine_input
from ocrserve_vllm.standin import write_standin
from tests.model_ext.subjects import PAGES

IMAGE_TOKEN_ID = 128815


@pytest.fixture(scope="module")
def processor(tmp_path_factory):
    from vllm.config import ModelConfig
    from vllm.multimodal import MULTIMODAL_REGISTRY

    ocrserve_vllm.register()
    folder = write_standin(tmp_path_factory.mktemp("standin"), small=True)
    return MULTIMODAL_REGISTRY.create_processor(ModelConfig(str(folder)))


def process(processor, images, **options):
    items = processor.info.parse_mm_data({"image": images})
    return processor("<image>" * len(items["image"]) + "\nFree OCR.", items, None, options)


@pytest.mark.parametrize(
    ("value", "models"), [("", 3), ("1", 3), ("0", 0), ("False", 0), ("NO", 0), ("off", 0)]
)
def test_the_off_switch(monkeypatch, value, models):
    monkeypatch.setenv("OCRSERVE_EXTENSION", value)
    with mock.patch("vllm.ModelRegistry.register_model") as register_model:
        ocrserve_vllm.register()
    assert register_model.call_count == models


def test_ready_made_views_reach_the_engine_without_a_copy(processor):
    views = engine_input(PAGES[6])
    result = process(processor, views)
    assert result["prompt_token_ids"].count(IMAGE_TOKEN_ID) == 1121
    (item,) = result["mm_kwargs"]["image"]
    assert np.shares_memory(item["tiles"].data.numpy(), views.tiles)
    assert np.shares_memory(item["global_views"].data.numpy(), views.global_view)


def test_images_arrays_and_views_mix_in_one_prompt(processor):
    result = process(processor, [PAGES[0], np.asarray(PAGES[2]), engine_input(PAGES[0])])
    assert [place.length for place in result["mm_placeholders"]["image"]] == [257, 545, 257]


def test_views_hash_by_their_pixels(processor):
    pages = [engine_input(Image.new("L", (9, 9), shade)) for shade in (0, 0, 1)]
    first, same, other = process(processor, pages)["mm_hashes"]["image"]
    assert first == same != other


def test_a_prompt_may_have_no_image(processor):
    assert processor("Hello", processor.info.parse_mm_data({}))["mm_placeholders"] == {}


def test_another_tiling_is_refused(processor):
    with pytest.raises(ValueError, match=r"crop_mode.*OCRSERVE_EXTENSION=0"):
        process(processor, PAGES[0], crop_mode=False)


def test_memory_is_profiled_with_six_tiles_in_colour(processor):
    (page,) = processor.dummy_inputs.get_dummy_mm_data(8192, {"image": 1}, {})["image"]
    assert page.tiles.shape == (6, 768, 768, 3)
    assert processor.info.get_mm_max_tokens_per_item(8192, {"image": 1}) == {"image": 1121}


def test_an_unknown_vllm_keeps_its_own_models(monkeypatch):
    monkeypatch.setattr(ocrserve_vllm.releases, "installed", lambda: "0.36")
    with mock.patch("vllm.ModelRegistry.register_model") as register_model:
        ocrserve_vllm.register()
    assert not register_model.called


def test_a_second_bos_is_dropped(processor):
    prompt = processor("<｜begin▁of▁sentence｜>Hello", processor.info.parse_mm_data({}))
    assert prompt["prompt_token_ids"].count(0) == 1
