"""Our encoder against vLLM's and transformers', from the same weights and images."""

from functools import cache
from importlib import import_module
from itertools import product

import pytest
import torch

from benchmarks import encoder_pair as pair
from ocrserve_vllm.checkpoint import load_encoder
from ocrserve_vllm.encoder import passes
from ocrserve_vllm.encoder.sam_tower import SamTower
from ocrserve_vllm.ops import cpu_flash
from ocrserve_vllm.ops.base import HEAD_SIZE
from ocrserve_vllm.standin.weights import seeded_weights, shapes_of
from tests.model_ext.faults import FAULTS
from tests.model_ext.subjects import (
    DEVICE,
    FP32_TOLERANCE,
    PAGES,
    SHAPE,
    distance,
    forbid_tf32,
    needs_avx512_bf16,
)

BF16_ALLOWANCE = 1.5
FAST = {"cpu": "cpu-", "cuda": "cuda-"}[DEVICE]
on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="these forms run on the CPU")


@pytest.fixture(autouse=True)
def _exact_arithmetic():
    forbid_tf32()
    with torch.inference_mode():
        yield


@pytest.fixture(scope="module", autouse=True)
def _free_models():
    yield
    for cached in (weights, stock, stock_output_in, ours, our_output, transformers_model):
        cached.cache_clear()


@cache
def weights():
    return pair.encoder_weights(SHAPE, DEVICE)


@cache
def stock(dtype):
    return pair.stock_encoder(SHAPE, weights(), DEVICE, dtype)


@cache
def stock_output_in(dtype, tiles):
    return stock(dtype).embed_multimodal(**pair.stock_inputs([PAGES[tiles]], DEVICE, dtype))[0]


def stock_output(tiles, dtype=torch.float32):
    return stock_output_in(dtype, tiles)


def prepared(dtype, backend, **options):
    """Naming the back end also keeps `dtype` on a CPU that would be faster in float32."""
    encoder = pair.our_encoder(SHAPE, weights(), DEVICE, dtype)
    checks = encoder.prepare(backend=backend, **options)
    assert [check for check in checks if check.fallback_reason] == []
    return encoder, {check.op: check.backend for check in checks}


@cache
def ours(dtype):
    encoder, backends = prepared(dtype, DEVICE)
    assert backends["window_attention"].startswith(FAST)
    assert backends["global_attention"].startswith(FAST)
    assert backends.get("encoder_graphs") == ("cuda-graphs" if DEVICE == "cuda" else None)
    return encoder


def encode(encoder, *tile_counts):
    return encoder(*pair.our_inputs([PAGES[tiles] for tiles in tile_counts], DEVICE))


@cache
def our_output(tiles):
    return encode(ours(torch.float32), tiles)[0]


@cache
def transformers_model():
    from transformers import DeepseekOcr2Config, DeepseekOcr2Model
    from transformers.conversion_mapping import get_checkpoint_conversion_mapping
    from transformers.core_model_loading import WeightRenaming

    config = DeepseekOcr2Config(
        vision_config={
            "sam_config": {
                "hidden_size": SHAPE.sam_width,
                "num_hidden_layers": SHAPE.sam_depth,
                "num_attention_heads": SHAPE.sam_width // HEAD_SIZE,
                "downsample_channels": [512, SHAPE.flow_width],
            },
            "encoder_config": {
                "hidden_size": SHAPE.flow_width,
                "num_hidden_layers": SHAPE.flow_depth,
                "num_attention_heads": SHAPE.flow_width // HEAD_SIZE,
                "num_key_value_heads": 2,
                "intermediate_size": SHAPE.flow_mlp_width,
                "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
            },
        },
        text_config={
            "hidden_size": pair.EMBEDDING_WIDTH,
            "vocab_size": 8,
            "num_hidden_layers": 0,
            "mlp_layer_types": [],
        },
    )
    with torch.device(DEVICE):
        model = DeepseekOcr2Model(config).eval()
    del model.language_model
    # transformers' own table of the published names, so ours are checked against it too.
    rules = get_checkpoint_conversion_mapping("deepseek_ocr2")
    renamed = {}
    for name, tensor in weights().items():
        names = (r.rename_source_key(name)[0] for r in rules if isinstance(r, WeightRenaming))
        renamed[next(new for new in names if new != name).removeprefix("model.")] = tensor
    model.load_state_dict(renamed)
    return model


@pytest.mark.parametrize("tiles", PAGES)
def test_float32_matches_vllm(tiles, record_property):
    error = distance(our_output(tiles), stock_output(tiles))
    record_property("error", error)
    assert len(our_output(tiles)) == 257 + 144 * tiles
    assert error <= FP32_TOLERANCE


def test_float32_matches_transformers_on_a_mixed_batch(record_property):
    inputs = pair.stock_inputs(list(PAGES.values()), DEVICE, torch.float32)
    features = transformers_model().get_image_features(
        inputs["pixel_values"], inputs["images_crop"], list(PAGES)
    )
    errors = list(map(distance, map(our_output, PAGES), features.pooler_output))
    record_property("errors", errors)
    assert len(errors) == len(PAGES) and all(error <= FP32_TOLERANCE for error in errors)


def test_a_mixed_batch_matches_in_an_accelerators_passes(monkeypatch, record_property):
    """Passes here hold views of several pages and of both sizes, and one page straddles two."""
    order = (2, 6, 0) if DEVICE == "cpu" else (6, 2, 6, 0, 6, 6, 2, 6, 6, 6)
    monkeypatch.setattr(ours(torch.float32), "passes", passes.passes_for(torch.device("cuda")))
    outputs = encode(ours(torch.float32), *order)
    errors = [distance(got, stock_output(n)) for got, n in zip(outputs, order, strict=True)]
    record_property("error", max(errors))
    assert all(error <= FP32_TOLERANCE for error in errors)


@pytest.mark.parametrize("tiles", [2] if DEVICE == "cpu" else PAGES)
def test_bfloat16_is_about_as_close_to_float32_as_vllms(tiles, record_property):
    (got,) = encode(ours(torch.bfloat16), tiles)
    assert got.dtype == torch.bfloat16
    error = distance(got, stock_output(tiles))
    stock_error = distance(stock_output(tiles, torch.bfloat16), stock_output(tiles))
    record_property("ours_and_stock", (error, stock_error))
    assert error <= BF16_ALLOWANCE * stock_error


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("dtype", [torch.float32] + [torch.bfloat16] * (DEVICE != "cpu"), ids=str)
def test_a_fault_would_fail_the_comparison(fault, dtype, record_property):
    with fault(ours(dtype)):
        error = distance(encode(ours(dtype), 2)[0], stock_output(2))
    record_property("error", error)
    rounding = distance(stock_output(2, dtype), stock_output(2))
    assert error > max(FP32_TOLERANCE, BF16_ALLOWANCE * rounding)


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
@pytest.mark.parametrize("graphs", [True, False])
def test_serving_never_compiles_captures_or_waits_for_the_device(graphs, monkeypatch):
    from triton import knobs

    encoder, _ = prepared(torch.bfloat16, DEVICE, graphs=graphs)
    orders = [(0,), (2,), (6,), (2, 2, 6), (6,) * 16]
    batches = [pair.our_inputs([PAGES[n] for n in order], DEVICE) for order in orders]
    compiled = []
    monkeypatch.setattr(knobs.runtime, "jit_cache_hook", lambda **kernel: compiled.append(kernel))
    monkeypatch.delattr(torch.cuda, "graph")
    torch.cuda.set_sync_debug_mode("error")
    try:
        outputs = [encoder(*batch) for batch in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert compiled == []
    assert all(distance(page, stock_output(6)) < 0.02 for page in outputs[-1])


def with_only(monkeypatch, backend, form, dtype):
    """With `form` as SAM's only attention, whichever would have won the race."""
    module = import_module(f"ocrserve_vllm.ops.{backend}")
    offered = module.forms(torch.device(DEVICE), dtype)
    for op in ("window_attention", "global_attention"):
        offered[op] = {form: offered[op][form]}
    monkeypatch.setattr(module, "forms", lambda *_: offered)
    encoder, backends = prepared(dtype, backend)
    assert backends["window_attention"] == backends["global_attention"] == form
    return encoder, backends


@on_cpu
@pytest.mark.parametrize(
    ("form", "dtype"),
    [
        *product(["cpu-chunked", "cpu-folded"], [torch.float32, torch.bfloat16]),
        pytest.param("cpu-flash", torch.bfloat16, marks=needs_avx512_bf16),
    ],
)
def test_each_cpu_form_matches(monkeypatch, form, dtype, record_property):
    monkeypatch.setattr(cpu_flash, "is_available", lambda _: form == "cpu-flash")
    (got,) = encode(with_only(monkeypatch, "cpu", form, dtype)[0], 2)
    error, stock_error = (distance(page, stock_output(2)) for page in (got, stock_output(2, dtype)))
    record_property("errors", (error, stock_error))
    assert error <= max(FP32_TOLERANCE, BF16_ALLOWANCE * stock_error)


def ascend_encoder(monkeypatch, form, dtype):
    encoder, backends = with_only(monkeypatch, "ascend", form, dtype)
    assert backends["flow_attention"] == "ascend"
    encoder.passes = passes.passes_for(torch.device("cuda"))
    return encoder


@on_cpu
@pytest.mark.parametrize(
    ("chip", "form", "order", "operator"),
    [
        ("A2", "ascend-chunked-bias", (2, 6, 0), "prompt"),
        ("950", "ascend-folded-bias", (2, 6, 0), "infer"),
    ],
)
def test_ascend_matches_in_float32(npu, monkeypatch, chip, form, order, operator, record_property):
    wanted = list(map(stock_output, order))  # first: transformers would take the double for real
    double = npu(chip, allow_float32=True)
    encoder = ascend_encoder(monkeypatch, form, torch.float32)
    double.calls.clear()
    errors = [distance(*both) for both in zip(encode(encoder, *order), wanted, strict=True)]
    record_property("error", max(errors))
    assert all(error <= FP32_TOLERANCE for error in errors)
    assert set(double.calls) == {operator}
    assert double.largest_bias <= 2**26


@on_cpu
def test_ascend_in_bfloat16_is_about_as_close_as_vllm(npu, monkeypatch, record_property):
    stock_error = distance(stock_output(2, torch.bfloat16), stock_output(2))
    npu("A3")
    (got,) = encode(ascend_encoder(monkeypatch, "ascend-folded-bias", torch.bfloat16), 2)
    error = distance(got, stock_output(2))
    record_property("ours_and_stock", (error, stock_error))
    assert error <= BF16_ALLOWANCE * stock_error


@pytest.mark.parametrize("side", [640, 512])
def test_deepseek_ocrs_sam_matches_vllms(side, record_property):
    """512 px is a mode of that model for which no tables are made beforehand."""
    with torch.device(DEVICE):
        tower = SamTower(SHAPE)
    published = seeded_weights(shapes_of(tower.published()), DEVICE)
    list(load_encoder(published.items(), tower.published()))
    assert [check for check in tower.prepare() if check.fallback_reason] == []
    theirs = pair.stock_encoder(SHAPE, weights(), DEVICE, torch.float32).sam_model
    theirs.net_3 = torch.nn.Conv2d(512, 1024, 3, stride=2, padding=1, bias=False, device=DEVICE)
    theirs.load_state_dict({n.removeprefix("model.sam_model."): w for n, w in published.items()})

    pixels = torch.rand(2, 3, side, side, generator=torch.Generator().manual_seed(0)).to(DEVICE)
    error = distance(tower(pixels), theirs(pixels))
    record_property("error", error)
    assert error <= FP32_TOLERANCE
