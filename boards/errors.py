"""The error that this package raises for bad input."""


class DataError(Exception):
    """An image or label cannot be used. The message names the file and the cause."""
