"""Stand-in checkpoints: the published models' shapes and names, with meaningless weights.

For tests and benchmarks where the real weights cannot be had. A stand-in writes gibberish.
"""

import json
from pathlib import Path

from ocrserve_vllm.standin.config import FAMILIES, model_config, processor_config
from ocrserve_vllm.standin.tokenizer import write_tokenizer

__all__ = ["FAMILIES", "write_standin"]


def write_standin(
    folder: Path, family: str = "ocr2", *, small: bool = False, weights: bool = False
) -> Path:
    """Write a stand-in into `folder`. Without `weights`, load it with `load_format="dummy"`."""
    folder.mkdir(parents=True, exist_ok=True)
    config = model_config(family, small)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    (folder / "processor_config.json").write_text(json.dumps(processor_config(config), indent=2))
    write_tokenizer(folder)
    if weights:
        # Imported here: only the weights need torch.
        from ocrserve_vllm.standin.weights import write_weights

        write_weights(folder, family, config)
    return folder
