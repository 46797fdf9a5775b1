"""The old name of `ocrserve.lines.models`."""

from ocrserve.lines.models import CLASSIFIER_ASPECT, RECOGNISER_ASPECT, Reading, read, upright_odds

__all__ = ["CLASSIFIER_ASPECT", "RECOGNISER_ASPECT", "Reading", "read", "upright_odds"]


def installed() -> bool:
    return True
