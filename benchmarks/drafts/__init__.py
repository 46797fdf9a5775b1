"""Benchmarks of speculative decoding: `replay`, `real` and `simulated` are the commands."""
