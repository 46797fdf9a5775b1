"""A pool of isolated processes that run importable functions."""
