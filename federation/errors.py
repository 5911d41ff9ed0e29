"""The error that this package raises for bad input."""


class FederationError(Exception):
    """A message, key or update cannot be used. The message names the cause."""
