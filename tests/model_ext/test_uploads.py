from types import SimpleNamespace as Space

import pytest
import torch
from vllm.multimodal.inputs import MultiModalFieldConfig, MultiModalKwargsItems

from ocrserve_vllm.decode.uploads import UploadingEncoder

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

STEPS, PAGES, BUSY_CYCLES = 6, 3, 10**8


def items_of(shades):
    pixels = {"pixels": [torch.full((2**20,), shade, dtype=torch.uint8) for shade in shades]}
    fields = {"pixels": MultiModalFieldConfig.batched("image")}
    return [
        ("image", item) for item in MultiModalKwargsItems.from_hf_inputs(pixels, fields)["image"]
    ]


def test_pixels_that_arrive_during_earlier_steps_are_not_overwritten():
    def embed_multimodal(pixels):
        torch.cuda._sleep(BUSY_CYCLES)
        return list(pixels.clone())

    encode = UploadingEncoder(Space(embed_multimodal=embed_multimodal), torch.device("cuda"))
    shades = torch.arange(STEPS * PAGES).view(STEPS, PAGES).tolist()
    pages = [page for step in shades for page in encode(items_of(step))]
    assert [page.unique().tolist() for page in pages] == [[n] for n in range(STEPS * PAGES)]
