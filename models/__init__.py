"""The detector: architectures, inference, golden boards, training and metrics."""
