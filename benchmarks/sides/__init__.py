"""The sides of the throughput benchmark. Each is a process of its own, with one engine."""
