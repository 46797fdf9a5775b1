"""The former home of `ocrserve.lines.models`."""

from ocrserve.lines.models import Reading, read, upright_odds

__all__ = ["Reading", "read", "upright_odds"]
