"""The Python interface: the names of `fedaoi.__all__`, and the members that the manual shows."""

import dataclasses
import re

import fedaoi
from tests.support.python import ROOT


def describe():
    """Each name, with those of its members that docs/python.md mentions."""
    shown = set(re.findall(r"[`.(]([a-z]\w*)", (ROOT / "docs/python.md").read_text()))
    return {name: sorted(shown & _members(name)) for name in fedaoi.__all__}


def broken(pinned):
    for name, members in pinned.items():
        if name not in fedaoi.__all__:
            yield f"{name} is gone"
        else:
            yield from (f"{name}.{each} is gone" for each in set(members) - _members(name))


def _members(name):
    value = getattr(fedaoi, name)
    if not isinstance(value, type):
        return set()
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return {*dir(value), *(field.name for field in fields)}
