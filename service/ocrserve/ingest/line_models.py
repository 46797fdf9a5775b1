"""The former home of `ocrserve.lines.models`."""

from ocrserve.lines.models import Recognition as Reading
from ocrserve.lines.models import read, upright_odds

__all__ = ["Reading", "read", "upright_odds"]
