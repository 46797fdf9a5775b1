"""The encoder's sizes."""

from dataclasses import dataclass

CONFIG_KEY = "ocrserve_encoder_shape"
"""The `vision_config` entry by which a reduced stand-in departs from the published sizes."""


@dataclass(frozen=True)
class EncoderShape:
    """The defaults are the published model's."""

    sam_width: int = 768
    sam_depth: int = 12
    flow_width: int = 896
    flow_depth: int = 24
    flow_mlp_width: int = 4864

    @classmethod
    def from_config(cls, vision_config: object) -> "EncoderShape":
        return cls(**getattr(vision_config, CONFIG_KEY, {}))
