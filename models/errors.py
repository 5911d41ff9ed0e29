"""The error that this package raises for bad input."""


class ModelError(Exception):
    """A model cannot be opened, trained or exported. The message names the cause."""
