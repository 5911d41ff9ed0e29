"""The error that this package raises for bad input."""


class ServiceError(Exception):
    """A service cannot start as configured. The message names the setting and the cause."""
