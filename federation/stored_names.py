"""Fields whose name in JSON differs from their name in Python."""

from pydantic import ConfigDict


def stored_names(**names: str) -> ConfigDict:
    """A model's config that reads and writes each given field under another key.

    Messages and state files keep the keys of the first release, which older stations expect.
    """
    return ConfigDict(
        alias_generator=lambda field: names.get(field, field),
        validate_by_name=True,
        serialize_by_alias=True,
    )
