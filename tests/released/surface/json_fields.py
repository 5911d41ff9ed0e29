"""The fields of JSON documents, by paths such as `defects[].label`."""

# The keys of these tables are names of classes, which come and go with what a model finds.
_KEYED_BY_CLASS = ("thresholds", "defects", "candidate", "release")
# What these hold depends on the moment.
_PASSING = ("alarms", "near_misses", "false_calls", "progress")
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}


def fields_of(prefix, documents):
    """Each field that any of the documents has, with its type if it has exactly one.

    Some have none, being always null. Some have several, such as a change's `before` and `after`.
    """
    types = {}
    for document in documents:
        for path, value in _walk("", document):
            seen = types.setdefault(path, set())
            if value is not None:
                seen.add(_TYPES.get(type(value), "object"))
    return [
        (f"{prefix} {path}", {"type": seen.pop() if len(seen) == 1 else None})
        for path, seen in sorted(types.items())
    ]


def _walk(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _walk(f"{path}[]", item)
    elif isinstance(value, dict):
        numbers = all(isinstance(inner, int | float) for inner in value.values())
        for key, inner in {} if numbers and path.endswith(_KEYED_BY_CLASS) else value.items():
            yield (field := f"{path}.{key}".lstrip(".")), inner
            if key not in _PASSING:
                yield from _walk(field, inner)
