"""The coordinating service."""
