"""What differs for the service between vLLM's releases. The plugin's are in its own `releases`."""

from dataclasses import dataclass, field
from typing import Any

from ocrserve.errors import StartupError
from ocrserve.settings import Device
from ocrserve_vllm.releases import FUSED_DECODE, installed

VLLM_RELEASE = "0.30"
"""The release of the default images and of the `cuda` and `cpu` extras."""
IMAGES: dict[Device, str] = {
    "ascend": "quay.io/ascend/vllm-ascend:v0.30.0.post2",
    "cuda": "docker.io/vllm/vllm-openai:v0.30.0",
    "cpu": "docker.io/vllm/vllm-openai-cpu:v0.30.0",
}
BAN_PROCESSOR = "ocrserve_vllm.decode.ban_processor:BanProcessor"
SLOT_BAN_PROCESSOR = "ocrserve_vllm.decode.slot_ban_processor:SlotBanProcessor"


@dataclass(frozen=True)
class Release:
    name: str
    ban_processor: str
    """The n-gram ban, for the kind of logits processor that this release takes."""
    cuda_args: dict[str, Any] = field(default_factory=dict)
    ascend_environment: dict[str, str] = field(default_factory=dict)

    @property
    def has_fused_decode(self) -> bool:
        """On CUDA, the plugin's bursts, fused step and sampler can run."""
        return self.name == FUSED_DECODE


# The warm-up compiles for three minutes, mostly kernels that greedy decoding never calls.
_NO_JIT_WARMUP = {"kernel_config": {"enable_jit_warmup": False}}
# Until 0.35 removed it, only the older runner called a logits processor.
_OLDER_RUNNER = {"VLLM_USE_V2_MODEL_RUNNER": "0"}

RELEASES = {
    release.name: release
    for release in (
        Release("0.23", BAN_PROCESSOR, {}, _OLDER_RUNNER),
        Release("0.30", BAN_PROCESSOR, _NO_JIT_WARMUP, _OLDER_RUNNER),
        Release("0.35", SLOT_BAN_PROCESSOR, _NO_JIT_WARMUP),
    )
}


def installed_release(device: Device) -> Release:
    """Raises StartupError unless a supported vLLM is installed."""
    name = installed()
    if name is None:
        raise StartupError(
            "vLLM is not installed: install ocrserve with the extra for your device, "
            "`cuda` or `cpu`, or into the vllm-ascend image."
        )
    if name not in RELEASES:
        variant = " (append -a3 for an A3)" if device == "ascend" else ""
        raise StartupError(
            f"ocrserve runs on vLLM {', '.join(RELEASES)}, not {name}: "
            f"install it into the image {IMAGES[device]}{variant}."
        )
    return RELEASES[name]
