"""The parts of `ocrserve read`."""
