"""An OCR service on an in-process vLLM engine."""

__version__ = "0.1.0"
