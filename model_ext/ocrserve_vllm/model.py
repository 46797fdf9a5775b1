"""The DeepSeek models that vLLM runs: our encoders before its own decoder."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from vllm.config import VllmConfig
from vllm.model_executor.models.deepseek_ocr import DeepseekOCRForCausalLM
from vllm.model_executor.models.interfaces import SupportsLoRA, SupportsMultiModal, SupportsPP
from vllm.model_executor.models.module_mapping import MultiModelKeys
from vllm.model_executor.models.utils import (
    AutoWeightsLoader,
    StageMissingLayer,
    init_vllm_registered_model,
    maybe_prefix,
)
from vllm.multimodal import MULTIMODAL_REGISTRY
from vllm.utils.torch_utils import current_stream

from ocrserve_vllm.checkpoint import NamedTensors, decoder_shapes, load_encoder
from ocrserve_vllm.encoder.page import PageEncoder
from ocrserve_vllm.encoder.sam_tower import SamTower
from ocrserve_vllm.encoder.shape import EncoderShape
from ocrserve_vllm.ops import OpCheck
from ocrserve_vllm.ops.selection import logger
from ocrserve_vllm.processor import IMAGE_TOKEN, DummyInputs, ProcessingInfo, Processor
from ocrserve_vllm.releases import has_fused_decode


def _fused_model_state() -> type:
    from ocrserve_vllm.decode.state import OcrModelState

    return OcrModelState


class _OwnEncoder(nn.Module):
    """What both models share: strict loading and start-up checks for the module `tower_name`."""

    tower_name: str
    hf_to_vllm_mapper = DeepseekOCRForCausalLM.hf_to_vllm_mapper
    vllm_config: VllmConfig
    op_checks: Sequence[OpCheck] = ()

    def _adopt(self, vllm_config: VllmConfig) -> None:
        self.vllm_config = vllm_config
        # vLLM's newer runner prefers this hook to the platform's own model state.
        if has_fused_decode():
            self.get_model_state_cls = _fused_model_state

    def load_weights(self, weights: NamedTensors) -> set[str]:
        tower = getattr(self, self.tower_name)
        rest = load_encoder(weights, tower.published(), self._decoder_names())
        loaded = AutoWeightsLoader(self).load_weights(rest, mapper=self.hf_to_vllm_mapper)
        return loaded | {name for name, _ in tower.named_parameters(self.tower_name)}

    def process_weights_after_loading(self) -> None:
        tower = getattr(self, self.tower_name)
        if isinstance(tower, StageMissingLayer):  # started with no images allowed
            return
        # Every tensor-parallel rank runs the whole encoder, and all must round alike.
        self.op_checks = self._prepare(race=self.vllm_config.parallel_config.world_size == 1)
        chosen = ", ".join(f"{check.op}={check.backend}" for check in self.op_checks)
        logger.info("ocrserve encoder: %s", chosen)

    def ensure_prepared(self) -> None:
        """Older releases of vLLM, and a platform's own loader, do not call the hook above."""
        if not self.op_checks:
            self.process_weights_after_loading()

    def _prepare(self, race: bool) -> list[OpCheck]:
        raise NotImplementedError

    def _decoder_names(self) -> list[str]:
        """vLLM leaves a missing projection or expert uninitialised without a word."""
        config = self.vllm_config
        if config.quant_config is not None or config.parallel_config.enable_expert_parallel:
            return []  # other names, or only this rank's share of them
        return list(decoder_shapes(config.model_config.hf_config.text_config.to_dict()))


@MULTIMODAL_REGISTRY.register_processor(Processor, info=ProcessingInfo, dummy_inputs=DummyInputs)
class Ocr2ForCausalLM(_OwnEncoder, SupportsMultiModal, SupportsPP, SupportsLoRA):
    """DeepSeek-OCR-2: our encoder before vLLM's fused-MoE decoder."""

    tower_name = "encoder"

    @classmethod
    def get_placeholder_str(cls, modality: str, i: int) -> str:
        if not modality.startswith("image"):
            raise ValueError("DeepSeek-OCR-2 reads only images.")
        return IMAGE_TOKEN

    def __init__(self, *, vllm_config: VllmConfig, prefix: str = "") -> None:
        super().__init__()
        self._adopt(vllm_config)
        self.config = config = vllm_config.model_config.hf_config
        with self._mark_tower_model(vllm_config, "image"):  # type: ignore[operator]
            shape = EncoderShape.from_config(config.vision_config)
            self.encoder = PageEncoder(shape, config.projector_config.n_embed)
        with self._mark_language_model(vllm_config):  # type: ignore[operator]
            self.language_model = init_vllm_registered_model(
                vllm_config=vllm_config,
                hf_config=config.text_config,
                prefix=maybe_prefix(prefix, "language_model"),
            )
        self.make_empty_intermediate_tensors = self.language_model.make_empty_intermediate_tensors

    def embed_multimodal(self, **kwargs: Any) -> list[Tensor]:
        """vLLM stacks the pages of a step where their shapes agree, and lists them otherwise."""
        if "global_views" not in kwargs:
            return []
        self.ensure_prepared()
        pages = self.encoder(list(kwargs["global_views"]), list(kwargs["tiles"]))
        return [page.to(self.vllm_config.model_config.dtype) for page in pages]

    def forward(
        self,
        input_ids: Tensor | None,
        positions: Tensor,
        intermediate_tensors: Any = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: object,
    ) -> Any:
        embeds = inputs_embeds if intermediate_tensors is None else None
        return self.language_model(input_ids, positions, intermediate_tensors, inputs_embeds=embeds)

    def compute_logits(self, hidden_states: Tensor) -> Tensor | None:
        return self.language_model.compute_logits(hidden_states)

    def get_mm_mapping(self) -> MultiModelKeys:
        return MultiModelKeys.from_string_field(
            language_model="language_model", tower_model=self.tower_name
        )

    def _prepare(self, race: bool) -> list[OpCheck]:
        if self.encoder.separator.is_cuda:
            # vLLM makes its own stream on first use, unless a capture has set one before that.
            current_stream()
        graphs = not self.vllm_config.model_config.enforce_eager
        return self.encoder.prepare(graphs=graphs, race=race)


class OcrForCausalLM(_OwnEncoder, DeepseekOCRForCausalLM):
    """DeepSeek-OCR: vLLM's model with our SAM."""

    tower_name = "sam_model"
    sam_model: Any

    def __init__(self, *, vllm_config: VllmConfig, prefix: str = "") -> None:
        DeepseekOCRForCausalLM.__init__(self, vllm_config=vllm_config, prefix=prefix)
        self._adopt(vllm_config)
        tower = SamTower(EncoderShape.from_config(self.vision_config))
        skipped = isinstance(self.sam_model, StageMissingLayer)
        self.sam_model = StageMissingLayer("image_tower", tower.to("meta")) if skipped else tower

    def embed_multimodal(self, **kwargs: Any) -> Any:
        self.ensure_prepared()
        return super().embed_multimodal(**kwargs)

    def _prepare(self, race: bool) -> list[OpCheck]:
        return self.sam_model.prepare(race=race)
