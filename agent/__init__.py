"""The line-side service."""
