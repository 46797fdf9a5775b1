"""The model's hook into vLLM's newer runner, which asks for it by `get_model_state_cls`."""

from typing import Any

import torch
from vllm.config import CUDAGraphMode, VllmConfig
from vllm.logger import init_logger
from vllm.v1.worker.gpu.model_states.default import DefaultModelState
from vllm.v1.worker.gpu.sample.sampler import Sampler

from ocrserve_vllm.decode import experts, fused, step
from ocrserve_vllm.decode.sampler import OcrSampler

logger = init_logger("vllm.ocrserve")


class OcrModelState(DefaultModelState):
    """Installs the kernels and the sampler, and skips host work that the kernels do not need.

    With one page in the engine, a step takes the host longer than the device.
    """

    def __init__(
        self, vllm_config: VllmConfig, model: Any, encoder_cache: Any, device: torch.device
    ) -> None:
        super().__init__(vllm_config, model, encoder_cache, device)
        experts.use_tuned_settings()
        entry = fused.install(model.language_model, vllm_config)
        model.decode_kernels = [entry]
        self._fused = entry["backend"] == fused.BACKEND
        self._in_fused_graph = False
        if self._fused:
            layers = model.language_model.model.layers
            for install in (fused.install_rotation, fused.install_grouped, fused.install_sorted):
                model.decode_kernels.append(install(layers, vllm_config))
            model.decode_kernels.append(fused.install_head(model, vllm_config))
            experts.compile_ahead(layers[:2], vllm_config)

    def prepare_attn(
        self, input_batch: Any, cudagraph_mode: CUDAGraphMode, *others: Any, **options: Any
    ) -> dict[str, Any]:
        replay = cudagraph_mode == CUDAGraphMode.FULL and not options.get("for_capture")
        small = input_batch.num_tokens_after_padding <= step.MAX_TOKENS
        self._in_fused_graph = self._fused and replay and small
        if self._in_fused_graph:
            # The graph reads lengths and pages from buffers that the runner has already filled.
            return {}
        return super().prepare_attn(input_batch, cudagraph_mode, *others, **options)

    def prepare_inputs_embeds(
        self, scheduled_encoder_inputs: dict[str, list[int]], input_batch: Any, req_states: Any
    ) -> torch.Tensor | None:
        if self._in_fused_graph and not scheduled_encoder_inputs:
            return None
        return super().prepare_inputs_embeds(scheduled_encoder_inputs, input_batch, req_states)

    def custom_sampler(self, sampler: Any) -> tuple[Any, Any] | None:
        if type(sampler) is not Sampler or self.vllm_config.speculative_config is not None:
            logger.warning("The n-gram ban is off: it cannot join speculation or watermarks.")
            return None
        return OcrSampler(sampler), None
