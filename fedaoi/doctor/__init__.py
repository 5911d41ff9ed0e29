"""Checks of a machine, each of which says how to mend what it finds."""
