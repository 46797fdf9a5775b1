"""granite-docling's tiles travel as bytes, and reach the encoder as vLLM's own would."""

import io

import numpy as np
import pytest
import torch
from PIL import Image

import ocrserve_vllm
from ocrserve.dialects.granite import GraniteDocling
from ocrserve.engine.preflight import CPU_MODEL
from ocrserve_vllm.idefics3_tiles import Tiler
from tests.support.documents import as_png, pdf, text_page

pytestmark = pytest.mark.engine


@pytest.fixture(scope="module")
def processors():
    from vllm.config import ModelConfig
    from vllm.model_executor.models.idefics3 import Idefics3MultiModalProcessor
    from vllm.multimodal import MULTIMODAL_REGISTRY

    ocrserve_vllm.register()
    ours = MULTIMODAL_REGISTRY.create_processor(ModelConfig(CPU_MODEL, dtype="float32"))
    return ours, Idefics3MultiModalProcessor(ours.info, ours.dummy_inputs)


@pytest.mark.parametrize(
    ("sizes", "side"), [([(2048, 1448)], 2048), ([(64, 1500)], 2048), ([(700, 300), (9, 9)], 1024)]
)
def test_the_tokens_and_pixels_are_vllms_own(processors, sizes, side):
    from ocrserve_vllm.idefics3_processor import normalised

    info, rng = processors[0].info, np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(0, 256, (*size, 3), np.uint8)) for size in sizes]
    prompt, items = "<image>" * len(images) + "Read.", info.parse_mm_data({"image": images})
    ours, theirs = (
        each(prompt, items, None, {"size": {"longest_edge": side}}) for each in processors
    )
    assert ours["prompt_token_ids"] == theirs["prompt_token_ids"]
    for sent, expected in zip(
        ours["mm_kwargs"]["image"], theirs["mm_kwargs"]["image"], strict=True
    ):
        assert sent["pixel_values"].data.dtype == torch.uint8
        inputs = normalised(sent.get_data(), info.get_hf_processor().image_processor)
        for name, tensor in expected.get_data().items():
            assert torch.equal(inputs[name].to(tensor.dtype), tensor), name


@pytest.mark.parametrize("render_side", [1200, 1400, 1700])
def test_the_prompt_has_places_for_every_tile_at_any_render_side(processors, render_side):
    ours, a4 = processors[0], Image.new("RGB", (1240, 1754))
    items = ours.info.parse_mm_data({"image": a4})
    inputs = ours("<image>Read.", items, None, GraniteDocling().processor_args(render_side))
    reference = ours.info.get_hf_processor()
    tiles = inputs["mm_kwargs"]["image"][0]["pixel_values"].data
    places = inputs["prompt_token_ids"].count(reference.image_token_id)
    assert places == len(tiles) * reference.image_seq_len


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    ("size", "edge"),
    [
        ((1448, 2048), 2048),
        ((1583, 2047), 2048),
        ((2300, 1201), 1536),
        ((700, 700), 1024),
        ((1500, 64), 2048),
        ((1, 3000), 1024),
    ],
)
def test_ready_made_tiles_are_those_of_transformers(processors, size, edge, mode):
    from transformers import Idefics3ImageProcessorPil

    page = Image.open(io.BytesIO(as_png(pdf([text_page(["Fares and luggage"] * 20)]))))
    image = page.convert("RGB").resize(size)
    image.paste("red", (0, 30, 50, 40))
    image, options = image.convert(mode), {"size": {"longest_edge": edge}}
    ours, tiles = processors[0], Tiler(edge)(np.asarray(image))
    tiled, plain = (
        ours("<image>Read.", ours.info.parse_mm_data({"image": each}), None, options)
        for each in (tiles, image)
    )
    assert tiled["prompt_token_ids"] == plain["prompt_token_ids"]
    sent = tiled["mm_kwargs"]["image"][0]["pixel_values"].data.numpy()
    assert np.shares_memory(sent, tiles.pixels)
    reference = Idefics3ImageProcessorPil.from_pretrained(CPU_MODEL)
    expected = reference(image, do_rescale=False, do_normalize=False, **options)["pixel_values"]
    assert np.array_equal(sent, expected[0])


def test_tiles_that_do_not_fit_the_prompt_never_reach_the_engine(processors):
    ours, tiles = processors[0], Tiler(1024)(Image.new("L", (1240, 1754)))
    items = ours.info.parse_mm_data({"image": tiles})
    with pytest.raises(ValueError, match="places for 13 tiles, not 5"):
        ours("<image>Read.", items, None, {"size": {"longest_edge": 2048}})
