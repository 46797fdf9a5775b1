import sys

import pytest


@pytest.fixture
def npu(monkeypatch):
    """Installs a double of torch_npu for a chip, and returns it."""
    from tests.model_ext.npu_double import TorchNpu

    def install(chip, **options):
        double = TorchNpu(chip, **options)
        monkeypatch.setitem(sys.modules, "torch_npu", double)
        sys.modules.pop("ocrserve_vllm.ops.ascend", None)
        return double

    yield install
    sys.modules.pop("ocrserve_vllm.ops.ascend", None)
