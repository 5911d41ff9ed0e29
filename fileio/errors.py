"""The error that this package raises for a file that it must not touch."""


class NewerFormatError(Exception):
    """A later release wrote this file. The message names it."""
