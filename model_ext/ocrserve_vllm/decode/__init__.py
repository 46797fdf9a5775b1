"""What speeds vLLM's decoder, and the n-gram ban for each of its two model runners."""
