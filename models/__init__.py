"""The detector: architectures, inference, golden boards, training and metrics."""

from pathlib import Path

STARTER = Path(__file__).parent / "starter"
"""The model folder that comes with fedaoi."""
