"""Speculative decoding from a script: a guess at the answer, which the model verifies."""
