"""DeepSeek-OCR-2's vision encoder in plain torch; importable without vLLM."""
