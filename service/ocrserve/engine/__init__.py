"""A small engine protocol, and its one implementation on vLLM."""
