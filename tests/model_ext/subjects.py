"""What the parity tests run on: a reduced encoder, or the full one with OCR_TEST_FULL_DEPTH=1."""

import os

import pytest
import torch

from benchmarks.encoder_pair import A4, draw_page
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.standin.config import SMALL_ENCODER

FULL_DEPTH = os.environ.get("OCR_TEST_FULL_DEPTH") == "1"
SHAPE = EncoderShape() if FULL_DEPTH else SMALL_ENCODER
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
FP32_TOLERANCE = 1e-4
# By tile count. The one with two tiles is grey, and so travels as one channel.
PAGES = {
    0: draw_page((700, 500), seed=0),
    2: draw_page((1500, 700), seed=2, mode="L"),
    6: draw_page(A4, seed=6),
}
needs_avx512_bf16 = pytest.mark.skipif(
    not torch.cpu._is_avx512_bf16_supported() or DEVICE != "cpu", reason="needs AVX512-BF16"
)


def forbid_tf32():
    torch.backends.cudnn.allow_tf32 = False
    os.environ["TRITON_F32_DEFAULT"] = "tf32x3"


def distance(got, wanted):
    assert got.shape == wanted.shape
    return ((got.float() - wanted).norm() / wanted.norm()).item()
