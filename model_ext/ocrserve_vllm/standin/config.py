"""The configuration files of each model family."""

from dataclasses import asdict
from typing import Any

from ocrserve_vllm.encoder.shape import CONFIG_KEY, EncoderShape
from ocrserve_vllm.standin.tokenizer import BOS_ID, EOS_ID, VOCAB_SIZE

FAMILIES = ("ocr2", "ocr", "vl2-tiny")
MARKER = "ocrserve_standin"
# Three SAM blocks are the fewest that include a global one.
SMALL_ENCODER = EncoderShape(
    sam_width=128, sam_depth=3, flow_width=256, flow_depth=2, flow_mlp_width=512
)

_DECODER = {
    "architectures": ["DeepseekV2ForCausalLM"],
    "vocab_size": VOCAB_SIZE,
    "bos_token_id": BOS_ID,
    "eos_token_id": EOS_ID,
    "max_position_embeddings": 8192,
    "hidden_size": 1280,
    "num_hidden_layers": 12,
    "num_attention_heads": 10,
    "num_key_value_heads": 10,
    "intermediate_size": 6848,
    "first_k_dense_replace": 1,
    "moe_intermediate_size": 896,
    "n_routed_experts": 64,
    "n_shared_experts": 2,
    "num_experts_per_tok": 6,
    "topk_method": "greedy",
    "n_group": 1,
    "topk_group": 1,
    "use_mla": False,
    "kv_lora_rank": None,
    "q_lora_rank": None,
    "qk_nope_head_dim": 0,
    "qk_rope_head_dim": 0,
    "v_head_dim": 0,
    "torch_dtype": "bfloat16",
}
_SMALL_DECODER = {
    "hidden_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "intermediate_size": 256,
    "moe_intermediate_size": 64,
    "n_routed_experts": 8,
    "num_experts_per_tok": 2,
}
_OCR_FEATURE_WIDTH = 2048  # SAM's 1,024 channels beside CLIP's
_VL2_SIDE = 384
_VL2_MAX_TILES = 9
_VL2_POSITIONS = 4096


def model_config(family: str, small: bool) -> dict[str, Any]:
    """The contents of config.json."""
    if family not in FAMILIES:
        raise ValueError(f"Unknown family {family!r}; choose one of {', '.join(FAMILIES)}.")
    decoder: dict[str, Any] = _DECODER | (_SMALL_DECODER if small else {})
    common = {
        MARKER: True,
        "model_type": "deepseek_vl_v2",
        "tile_tag": "2D",
        "global_view_pos": "head",
        "torch_dtype": "bfloat16",
    }
    if family == "vl2-tiny":
        return common | _vl2_config(decoder, small)
    return common | _ocr_config(family, decoder, small)


def processor_config(config: dict[str, Any]) -> dict[str, Any]:
    """The contents of processor_config.json."""
    return {
        "processor_class": "DeepseekVLV2Processor",
        "candidate_resolutions": config["candidate_resolutions"],
        "patch_size": config["vision_config"]["patch_size"],
        "downsample_ratio": config["projector_config"].get("downsample_ratio", 4),
    }


def _ocr_config(family: str, decoder: dict[str, Any], small: bool) -> dict[str, Any]:
    name = "DeepseekOCR2" if family == "ocr2" else "DeepseekOCR"
    encoder = SMALL_ENCODER if small else EncoderShape()
    return {
        "architectures": [f"{name}ForCausalLM"],
        # As in the published file, these name remote code that must never be asked for.
        "auto_map": {
            "AutoConfig": f"modeling_{name.lower()}.{name}Config",
            "AutoModel": f"modeling_{name.lower()}.{name}ForCausalLM",
        },
        "candidate_resolutions": [[1024, 1024]],
        "vision_config": {"image_size": 1024, "patch_size": 16}
        | ({CONFIG_KEY: asdict(encoder)} if small else {}),
        "projector_config": {
            "projector_type": "linear",
            "input_dim": encoder.flow_width if family == "ocr2" else _OCR_FEATURE_WIDTH,
            "n_embed": decoder["hidden_size"],
        },
        "language_config": decoder,
    }


def _vl2_config(decoder: dict[str, Any], small: bool) -> dict[str, Any]:
    """Like the published file, this has no top-level `architectures`."""
    # vLLM fixes the size of this family's vision tower, so a small page means fewer tiles.
    most = 1 if small else _VL2_MAX_TILES
    return {
        "candidate_resolutions": [
            [rows * _VL2_SIDE, columns * _VL2_SIDE]
            for rows in range(1, most + 1)
            for columns in range(1, most // rows + 1)
        ],
        "vision_config": {"image_size": _VL2_SIDE, "patch_size": 14, "width": 1152, "layers": 27},
        "projector_config": {
            "projector_type": "downsample_mlp_gelu",
            "input_dim": 1152,
            "downsample_ratio": 2,
            "n_embed": decoder["hidden_size"],
        },
        "language_config": decoder | {"max_position_embeddings": _VL2_POSITIONS},
    }
