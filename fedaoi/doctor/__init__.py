"""Checks of a machine, each of which says how to fix what it finds."""
