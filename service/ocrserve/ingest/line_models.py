"""Two small PaddleOCR models that look at single lines of text, from rapidocr's wheel.

They only vote on a page's orientation and on whether faint marks are text. What they read never
reaches a result.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

CLASSIFIER = "ch_ppocr_mobile_v2.0_cls_mobile.onnx"
RECOGNISER = "PP-OCRv6_rec_small.onnx"
HEIGHT = 48
CLASSIFIER_ASPECT = 4
RECOGNISER_ASPECT = 6
ERRORS_ONLY = 3


@dataclass(frozen=True)
class Reading:
    text: str
    confidence: float
    """The mean over the letters and digits."""

    @property
    def letters(self) -> str:
        return "".join(filter(str.isalnum, self.text))


def _folder() -> Path | None:
    spec = find_spec("rapidocr")  # Importing it would be slow, and its own code downloads models.
    return Path(spec.origin).with_name("models") if spec and spec.origin else None


@cache
def installed() -> bool:
    folder = _folder()
    present = folder and all((folder / name).is_file() for name in (CLASSIFIER, RECOGNISER))
    return bool(present and find_spec("onnxruntime"))


@cache
def _session(name: str) -> Any:
    # It can report home as it is imported, before the call below.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # PDFs with their own text never need it.

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = ERRORS_ONLY
    return onnxruntime.InferenceSession(f"{_folder()}/{name}", options, ["CPUExecutionProvider"])


@cache
def _alphabet() -> list[str]:
    listed = _session(RECOGNISER).get_modelmeta().custom_metadata_map["character"]
    return ["", *listed.splitlines(), " "]


def _infer(name: str, crops: Sequence[np.ndarray], width: int) -> np.ndarray:
    batch = np.zeros((len(crops), 3, HEIGHT, width), np.float32)
    for row, crop in zip(batch, crops, strict=True):
        used = min(width, max(1, round(HEIGHT * crop.shape[1] / crop.shape[0])))
        method = cv2.INTER_AREA if crop.shape[0] > HEIGHT else cv2.INTER_LINEAR
        row[..., :used] = cv2.resize(crop, (used, HEIGHT), interpolation=method) / 127.5 - 1
    session = _session(name)
    return session.run(None, {session.get_inputs()[0].name: batch})[0]


def upright_odds(crops: Sequence[np.ndarray]) -> np.ndarray:
    """For each line, the probability that it is not upside down."""
    return _infer(CLASSIFIER, crops, HEIGHT * CLASSIFIER_ASPECT)[:, 0]


def read(crop: np.ndarray) -> Reading:
    aspect = min(crop.shape[1] // crop.shape[0] + 1, 2 * RECOGNISER_ASPECT)
    (steps,) = _infer(RECOGNISER, [crop], HEIGHT * max(aspect, 2))
    best = steps.argmax(axis=1)
    alphabet = _alphabet()
    starts = np.flatnonzero(np.diff(best, prepend=0))
    kept = [step for step in starts if alphabet[best[step]].isalnum()]
    confidence = float(steps[kept, best[kept]].mean()) if kept else 0.0
    return Reading("".join(alphabet[index] for index in best[starts]), confidence)
