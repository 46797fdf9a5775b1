"""From a file to its pages: one page is read, judged and retried; one document is a window."""

from ocrserve.pipeline.reading import Reading, require_readable
from ocrserve.pipeline.service import Pipeline
from ocrserve.pipeline.window import Lane

__all__ = ["Lane", "Pipeline", "Reading", "require_readable"]
