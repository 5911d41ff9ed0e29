"""Comparing a frame with a known good board of the same product."""

from models.golden.alignment import AlignmentError
from models.golden.board import Golden

__all__ = ["AlignmentError", "Golden"]
