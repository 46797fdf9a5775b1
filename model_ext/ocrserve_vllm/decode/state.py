"""The model's hook into vLLM's newer runner, which asks for it by `get_model_state_cls`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from vllm.config import CUDAGraphMode, VllmConfig
from vllm.logger import init_logger
from vllm.v1.worker.gpu.model_states.default import DefaultModelState
from vllm.v1.worker.gpu.sample.sampler import Sampler

from ocrserve_vllm.decode import fused, step
from ocrserve_vllm.decode.sampler import OcrSampler

logger = init_logger("vllm.ocrserve")

MOE_CONFIGS = Path(__file__).with_name("moe_configs")


class OcrModelState(DefaultModelState):
    """Installs the kernels and the sampler, and skips host work that the kernels do not need.

    With one page in the engine, a step takes the host longer than the device.
    """

    def __init__(
        self, vllm_config: VllmConfig, model: Any, encoder_cache: Any, device: torch.device
    ) -> None:
        super().__init__(vllm_config, model, encoder_cache, device)
        os.environ.setdefault("VLLM_TUNED_CONFIG_FOLDER", str(MOE_CONFIGS))
        self._kernels = fused.install(model.language_model, vllm_config)
        model.decode_kernels = self._kernels.report()
        self._graph_embeds = False

    def prepare_attn(
        self, input_batch: Any, cudagraph_mode: CUDAGraphMode, *others: Any, **options: Any
    ) -> dict[str, Any]:
        replay = cudagraph_mode == CUDAGraphMode.FULL and not options.get("for_capture")
        small = input_batch.num_tokens_after_padding <= step.MAX_TOKENS
        self._graph_embeds = replay and small and self._kernels.small_step
        if replay and self._kernels.attention:
            # The graph reads lengths and pages from buffers that the runner has already filled.
            return {}
        by_layer = super().prepare_attn(input_batch, cudagraph_mode, *others, **options)
        if self._kernels.attention:
            # The runner puts requests with one new token first.
            decodes = int(np.cumprod(input_batch.num_scheduled_tokens == 1).sum())
            if decodes:
                for metadata in {id(shared): shared for shared in by_layer.values()}.values():
                    fused.split_batch(metadata, decodes)
        return by_layer

    def prepare_inputs_embeds(
        self, scheduled_encoder_inputs: dict[str, list[int]], input_batch: Any, req_states: Any
    ) -> torch.Tensor | None:
        if self._graph_embeds and not scheduled_encoder_inputs:
            return None
        return super().prepare_inputs_embeds(scheduled_encoder_inputs, input_batch, req_states)

    def custom_sampler(self, sampler: Any) -> tuple[Any, Any] | None:
        if type(sampler) is not Sampler or self.vllm_config.speculative_config is not None:
            logger.warning("The n-gram ban is off: it cannot join speculation or watermarks.")
            return None
        return OcrSampler(sampler), None
