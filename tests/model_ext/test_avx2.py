import pytest
import torch
from torch import nn
from torch.nn import functional as F

from ocrserve_vllm.avx2 import SigmoidGelu, tune_encoder


def test_the_sigmoid_form_is_gelu_and_leaves_its_input_alone():
    x = torch.cat([torch.linspace(-30, 30, 6001), torch.tensor([-1e20, 1e20])])
    before = x.clone()
    torch.testing.assert_close(SigmoidGelu()(x), F.gelu(x, approximate="tanh"))
    assert torch.equal(x, before)


def mlp(approximate):
    layer = nn.Module()
    layer.fc1, layer.activation_fn = nn.Linear(4, 4), nn.GELU(approximate)
    layer.fc1.quant_method = object()
    return layer


@pytest.mark.parametrize(
    ("capability", "dtype", "tuned"),
    [
        ("AVX2", torch.float32, True),
        ("AVX2", torch.bfloat16, False),
        ("AVX512", torch.float32, False),
        ("SVE256", torch.float32, False),
    ],
)
def test_only_float32_on_avx2_is_tuned_and_the_exact_gelu_stays(
    monkeypatch, capability, dtype, tuned
):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    approximate, exact = encoder = nn.ModuleList([mlp("tanh"), mlp("none")])
    assert tune_encoder(encoder, dtype) is tuned
    assert hasattr(approximate.fc1, "skip_weight_relayout") is tuned
    assert isinstance(approximate.activation_fn, SigmoidGelu) is tuned
    assert isinstance(exact.activation_fn, nn.GELU)


def test_vllm_leaves_a_tuned_layer_to_torch(monkeypatch):
    from vllm.model_executor.layers.linear import UnquantizedLinearMethod
    from vllm.platforms import current_platform

    if not current_platform.is_cpu():
        pytest.skip("needs vLLM's CPU build")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    layer = mlp("tanh")
    tune_encoder(layer, torch.float32)
    UnquantizedLinearMethod().process_weights_after_loading(layer.fc1)
    assert layer.fc1.cpu_linear is F.linear
    assert layer.fc1.weight.shape == (4, 4)
