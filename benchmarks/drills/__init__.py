"""Failures done on purpose to real processes. See docs/reliability.md."""
