"""A federation on loopback, for benchmarks and tests."""
