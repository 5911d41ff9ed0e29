"""The keys of the three config files, each with its default and with values that it accepts."""

import json
from functools import reduce
from typing import Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from agent.config import AgentConfig
from aggregator.config import AggregatorConfig
from fedaoi.study.config import StudyConfig
from federation.strategies import STRATEGIES

FILES = {
    "station": (AgentConfig, {"name": "line", "state_dir": "state"}),
    "aggregator": (AggregatorConfig, {"signing_key": "aggregator.key", "sites_dir": "sites"}),
    "study": (StudyConfig, {"data": {"path": "boards"}}),
}
_KEYS = {"signing_key": "line.key", "aggregator_key": "aggregator.pub"}
_SECURED = {"certificate": "a.crt", "key": "a.key", "username": "a", "password_file": "a.txt"}
_HTTPS = {"tls_certificate": "web.crt", "tls_key": "web.key"}
# Some keys apply only beside others. Each entry is a file, one of its tables, and those others.
_CONTEXTS = [
    *((file, "", {}) for file in FILES),
    ("station", "source", {"kind": "folder", "path": "inbox"}),
    ("station", "source", {"kind": "usb"}),
    ("station", "source", {"kind": "stream", "url": "rtsp://127.0.0.1/line"}),
    ("station", "source", {"kind": "video", "path": "belt.avi"}),
    ("station", "source", {"kind": "genicam", "device": "A1", "trigger": "request"}),
    ("station", "opcua", {}),
    ("station", "opcua", _SECURED),
    ("station", "modbus", {"allow": ["127.0.0.1/32"]}),
    ("station", "web", _HTTPS),
    *(("station", "mqtt", table) for table in ({}, _SECURED)),
    *(("station", "learning", _KEYS | {"broker": table}) for table in ({}, _SECURED)),
    ("aggregator", "web", _HTTPS),
    ("aggregator", "broker", _SECURED),
    *(("aggregator", "strategy", {"name": name}) for name in STRATEGIES),
    ("study", "strategies", {"name": "fedavg"}),
    *(("study", "arrival", {"round": 2, by: ["a"]}) for by in ("classes", "designs")),
    *(("study", "partition", {"kind": kind}) for kind in ("classes", "zipf", "camera")),
    ("study", "partition", {"kind": "overlap", "shared": 1}),
    ("study", "partition", {"kind": "dominant", "share": 0.5}),
    ("study", "partition", {"kind": "dirichlet_unequal", "alphas": [1.0, 2.0]}),
    ("study", "partition", {"kind": "subclass", "superclasses": {"copper": ["spur"]}}),
]
_FOR_KEYS_WITH_NO_DEFAULT = (
    *("text", 2, 0.5, True, [640, 480], [0, 0, 640, 480]),
    *("RGGB", "Mono8", 1500),
)


def describe():
    described, known, covered = {}, set(), set()
    for file, table, others in _CONTEXTS:
        context = {table: others} if table else {}
        for key, field, default in _keys(_load(file, context)):
            if key.startswith(table):
                known.add(f"{file} {key}")
                if accepted := _accepted(file, context, key, field, default):
                    covered.add(f"{file} {key}")
                    name = f"{file} {key}" + (f" beside {json.dumps(context)}" if table else "")
                    described[name] = {"default": default, "accepts": accepted}
    assert known == covered, f"add contexts in which these keys apply: {sorted(known - covered)}"
    return described


def broken(pinned):
    for name, then in pinned.items():
        setting, _, context = name.partition(" beside ")
        (file, key), context = setting.split(), json.loads(context or "{}")
        try:
            if (default := _read(_load(file, context), key)) != then["default"]:
                yield f"{name}: the default was {then['default']!r}, and is {default!r}"
            for value in then["accepts"]:
                if (read := _read(_load(file, _merged(context, key, value)), key)) != value:
                    yield f"{name}: {value!r} is read as {read!r}"
        except (ValidationError, AttributeError) as error:
            yield f"{name}: {error}"


def _load(file, tables):
    model, required = FILES[file]
    for table, keys in tables.items():
        both = isinstance(required.get(table), dict)
        required = required | {table: required[table] | keys if both else keys}
    return model.model_validate(required)


def _merged(tables, key, value):
    first, _, rest = key.partition(".")
    return tables | {first: _merged(tables.get(first, {}), rest, value) if rest else value}


def _table(value):
    """A list of tables, such as a study's strategies, stands for its first."""
    first = value[0] if isinstance(value, tuple) and value else value
    return first if isinstance(first, BaseModel) else None


def _keys(table, prefix=""):
    for name, field in type(table).model_fields.items():
        if inner := _table(getattr(table, name)):
            yield from _keys(inner, f"{prefix}{name}.")
        elif not any(_is_table(kind) for kind in get_args(field.annotation)):
            yield prefix + name, field, _read(table, name)


def _is_table(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _read(config, key):
    *tables, name = key.split(".")
    value = getattr(
        reduce(lambda table, inner: _table(getattr(table, inner)), tables, config), name
    )
    return json.loads(
        json.dumps(value, default=lambda other: getattr(other, "pattern", str(other)))
    )


def _accepted(file, context, key, field, default):
    """Of the default, the choices and the limits, those that load and read back as given."""
    tried = list(_FOR_KEYS_WITH_NO_DEFAULT) if default is None else [default]
    tried += get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    tried += [
        getattr(rule, end) for rule in field.metadata for end in ("ge", "le") if hasattr(rule, end)
    ]
    tried += [not default] if isinstance(default, bool) else []
    accepted = []
    for value in tried:
        try:
            read = _read(_load(file, _merged(context, key, value)), key)
        except ValidationError:
            continue
        is_same = read == value and isinstance(read, bool) == isinstance(value, bool)
        if is_same and value not in accepted:
            accepted.append(value)
    return accepted
