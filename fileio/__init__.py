"""Decoding text, writing files atomically, and small state files. Every package may use these."""
