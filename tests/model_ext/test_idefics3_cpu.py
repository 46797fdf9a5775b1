"""granite-docling's encoder on a CPU: vLLM's own layers, tuned and untuned."""

from unittest import mock

import pytest
import torch
from torch.nn import functional as F
from transformers import Idefics3VisionConfig
from vllm.config import VllmConfig, set_current_vllm_config
from vllm.model_executor import parameter
from vllm.model_executor.models import idefics2_vision_model as stock
from vllm.platforms import current_platform
from vllm.utils.torch_utils import set_default_torch_dtype

from ocrserve_vllm.idefics3_cpu import SigmoidGelu, tune_encoder
from ocrserve_vllm.ops import cpu_flash
from tests.model_ext.subjects import distance, needs_avx512_bf16

pytestmark = pytest.mark.skipif(not current_platform.is_cpu(), reason="needs vLLM's CPU build")

LAYERS, SIDE = 2, 272  # 289 tokens, which fill no whole number of the kernel's blocks


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setattr(stock, "is_vit_use_data_parallel", lambda: True)
    monkeypatch.setattr(parameter, "get_tensor_model_parallel_rank", lambda: 0)
    monkeypatch.setattr(parameter, "get_tensor_model_parallel_world_size", lambda: 1)


def encoder_in(dtype, activation="gelu_pytorch_tanh"):
    config = Idefics3VisionConfig(
        hidden_size=128,
        intermediate_size=256,
        num_attention_heads=2,
        num_hidden_layers=LAYERS,
        image_size=SIDE,
        patch_size=16,
        hidden_act=activation,
    )
    with set_current_vllm_config(VllmConfig()), set_default_torch_dtype(dtype):
        return stock.Idefics2VisionTransformer(config)


@torch.inference_mode()
def features(encoder):
    """Loads the same weights each time, as vLLM would, and encodes two tiles."""
    random = torch.Generator().manual_seed(0)
    for weight in encoder.parameters():
        weight.copy_(torch.randn(weight.shape, generator=random) * weight[0].numel() ** -0.5)
    for module in encoder.modules():
        if hasattr(module, "quant_method"):
            module.quant_method.process_weights_after_loading(module)
    encoder.use_data_parallel = False
    tiles = torch.randn(2, 3, SIDE, SIDE, generator=random)
    return encoder(tiles, torch.ones(2, SIDE // 16, SIDE // 16, dtype=torch.bool)).float()


def error_of(encoder):
    return distance(features(encoder), features(encoder_in(torch.float32)))


def backends(checks):
    return {check.op: check.backend for check in checks}


def test_the_sigmoid_form_is_gelu_and_leaves_its_input_alone():
    x = torch.cat([torch.linspace(-30, 30, 6001), torch.tensor([-1e20, 1e20])])
    before = x.clone()
    torch.testing.assert_close(SigmoidGelu()(x), F.gelu(x, approximate="tanh"))
    assert torch.equal(x, before)


def test_avx2_gets_torchs_product_and_the_sigmoid_form(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    encoder = encoder_in(torch.float32)
    assert backends(tune_encoder(encoder, torch.float32)) == {"tile_encoder": "cpu-avx2"}
    assert error_of(encoder) < 1e-5
    mlp = encoder.encoder.layers[0].mlp
    assert mlp.fc1.cpu_linear is F.linear and isinstance(mlp.activation_fn, SigmoidGelu)
    assert mlp.fc1.weight.shape == (256, 128)


def test_avx2_keeps_the_exact_gelu(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    encoder = encoder_in(torch.float32, activation="gelu")
    exact = encoder.encoder.layers[0].mlp.activation_fn
    assert tune_encoder(encoder, torch.float32)
    assert encoder.encoder.layers[0].mlp.activation_fn is exact


@pytest.mark.parametrize(
    ("capability", "dtype"),
    [("AVX2", torch.bfloat16), ("AVX512", torch.float32), ("SVE256", torch.float32)],
)
def test_other_cpus_keep_vllms_layers(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(cpu_flash, "is_available", lambda _: False)
    encoder = encoder_in(dtype)
    assert tune_encoder(encoder, dtype) == []
    mlp = encoder.encoder.layers[0].mlp
    assert not hasattr(mlp.fc1, "skip_weight_relayout")
    assert mlp.activation_fn.approximate == "tanh"


def test_the_switch_for_fused_ops_keeps_vllms_layers(monkeypatch):
    monkeypatch.setenv("OCRSERVE_FUSED_OPS", "0")
    monkeypatch.setattr(cpu_flash, "is_available", lambda _: True)
    assert tune_encoder(encoder_in(torch.bfloat16), torch.bfloat16) == []


@needs_avx512_bf16
def test_native_bfloat16_runs_both_fast_forms_and_is_as_exact_as_vllm():
    encoder = encoder_in(torch.bfloat16)
    checks = tune_encoder(encoder, torch.bfloat16)
    assert backends(checks) == {"tile_attention": "cpu-flash", "tile_linear_gelu": "cpu-onednn"}
    with torch.profiler.profile() as profile:
        error = error_of(encoder)
    calls = {event.key: event.count for event in profile.key_averages()}
    assert calls["_C::extend_attention_cpu"] == calls["mkldnn::_linear_pointwise"] == LAYERS
    assert error < 1.1 * error_of(encoder_in(torch.bfloat16))


@pytest.mark.parametrize(
    ("attend", "reason"),
    [(lambda query, *_: query, "differs"), (mock.Mock(side_effect=TypeError("sinks")), "sinks")],
)
def test_a_bad_kernel_leaves_vllms_attention_and_the_exact_gelu_stays(monkeypatch, attend, reason):
    monkeypatch.setattr(cpu_flash, "is_available", lambda _: True)
    monkeypatch.setattr(cpu_flash, "attend", attend)
    encoder = encoder_in(torch.bfloat16, activation="gelu")
    before = list(encoder.modules())
    (check,) = tune_encoder(encoder, torch.bfloat16)
    assert (check.op, check.backend) == ("tile_attention", "reference")
    assert reason in check.fallback_reason
    assert list(encoder.modules()) == before


@pytest.mark.parametrize(
    ("dtype", "form", "op"),
    [
        (torch.bfloat16, "_linear_gelu", "tile_linear_gelu"),
        (torch.float32, "SigmoidGelu.forward", "tile_encoder"),
    ],
)
def test_a_wrong_gelu_is_refused_and_leaves_vllms_layers(monkeypatch, dtype, form, op):
    monkeypatch.setattr(cpu_flash, "is_available", lambda own: own == torch.bfloat16)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    without_gelu = F.linear if dtype == torch.bfloat16 else lambda _, x: x
    monkeypatch.setattr(f"ocrserve_vllm.idefics3_cpu.{form}", without_gelu)
    monkeypatch.setattr(cpu_flash, "attend", lambda query, *_: query)
    encoder = encoder_in(dtype)
    mlp = encoder.encoder.layers[0].mlp
    before = mlp.fc1.quant_method, mlp.activation_fn
    check = tune_encoder(encoder, dtype)[-1]
    assert (check.op, check.backend) == (op, "reference")
    assert "differs from the reference" in check.fallback_reason
    assert (mlp.fc1.quant_method, mlp.activation_fn) == before
    assert not hasattr(mlp.fc1, "skip_weight_relayout")
