"""Commands, with their arguments and flags."""

from contextlib import suppress
from enum import Enum
from typing import Literal, get_args, get_origin

import typer

from fedaoi.cli import app


def describe():
    return {
        name: _parameter(command, parameter) if parameter else {}
        for name, (_, command, parameter) in _walk()
    }


def broken(pinned):
    today = dict(_walk())
    for name, then in pinned.items():
        if name not in today:
            yield f"{name} is gone"
        elif then:
            _, command, parameter = today[name]
            now = _parameter(command, parameter)
            for aspect in ("default", "takes_a_value"):
                if now[aspect] != then[aspect]:
                    yield f"{name}: {aspect} was {then[aspect]!r}, and is {now[aspect]!r}"
            if now["required"] > then["required"] or now["repeats"] < then["repeats"]:
                yield f"{name} is now required, or can be given only once"
            for text in then["accepts"]:
                if not _accepts(command, parameter, text):
                    yield f"{name} refuses {text}"
    for name, (path, _, parameter) in today.items():
        if path in pinned and name not in pinned and parameter and parameter.required:
            yield f"{name} is new and required"


def _walk(path="fedaoi", command=None):
    """Each command, then each spelling of its flags, and its arguments as `$1`, `$2`."""
    command = command or typer.main.get_command(app)
    yield path, (path, command, None)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for number, argument in enumerate(arguments, 1):
        yield f"{path} ${number}", (path, command, argument)
    for option in (each for each in command.params if each not in arguments):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}", (path, command, option)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _walk(f"{path} {name}", inner)


def _parameter(command, parameter):
    is_flag = getattr(parameter, "is_flag", False)
    values = [parameter.default, parameter.min, parameter.max]
    values += _examples(parameter.type_descriptor.annotation)
    tried = [] if is_flag else [str(value) for value in values if value is not None]
    return {
        "default": None if parameter.default is None else str(parameter.default),
        "required": parameter.required,
        "takes_a_value": not is_flag,
        "repeats": parameter.multiple or parameter.nargs == -1,
        "accepts": [text for text in dict.fromkeys(tried) if _accepts(command, parameter, text)],
    }


def _examples(annotation):
    """Every choice, and ordinary numbers."""
    if annotation in (int, float):
        yield from (2, 0.5)
    elif get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        yield from (member.value for member in annotation)
    else:
        for inner in get_args(annotation):
            yield from _examples(inner)


def _accepts(command, parameter, text):
    value = [text] if parameter.multiple or parameter.nargs == -1 else text
    with suppress(typer.BadParameter):
        parameter.process_value(typer.Context(command), value)
        return True
    return False
