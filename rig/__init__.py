"""Real brokers, services and lines on loopback, which tests and benchmarks both run."""
