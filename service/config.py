"""Config files: TOML checked against pydantic models, with errors that name key and cause."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import ErrorDetails

from service import toml_file
from service.errors import ServiceError

Model = TypeVar("Model", bound=BaseModel)


def _fold(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip().lower())


class Section(BaseModel):
    """A table of a config file. Keys and choices match whatever their case or hyphens."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        normalised: dict[str, Any] = {}
        for key, value in table.items():
            name = _fold(key) if _fold(key) in cls.model_fields else key
            if name in normalised:
                raise ValueError(f"{name} is set twice, in different spellings")
            if name in cls.model_fields:
                value = _normalise_value(name, value, cls.model_fields[name].annotation)
            normalised[name] = value
        return normalised


def _normalise_value(name: str, value: Any, annotation: Any) -> Any:
    if isinstance(value, bool) and annotation in (int, float):
        raise ValueError(f"{name} should be a number, not true or false")
    if isinstance(value, str):
        for kind in _kinds(annotation):
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            for choice in choices:
                if _fold(str(choice)) == _fold(value):
                    return choice
    return value


def _kinds(annotation: Any) -> Iterator[Any]:
    """An annotation and every type inside it."""
    yield annotation
    for inner in get_args(annotation):
        yield from _kinds(inner)


def _normalise_path(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not value.strip():
        raise ValueError("the path is empty")
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError("a backslash in double quotes became a control character; use / instead")
    if re.match(r"[A-Za-z]:[\\/]|\\\\", value):
        raise ValueError(f"{value} is a Windows path; give the path on this machine")
    return value.strip().replace("\\", "/")


def _resolve_relative(path: Path, info: ValidationInfo) -> Path:
    try:
        path = path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} is not a known user's home folder") from None
    return info.context["folder"] / path if info.context and "folder" in info.context else path


ConfigPath = Annotated[Path, BeforeValidator(_normalise_path), AfterValidator(_resolve_relative)]
"""A path that, when relative, starts at the config file's folder. Defaults are taken as given."""


def _credential(path: Path) -> Path:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if folder and path == Path(path.name):
        copy = Path(folder, path)
        # A unit's SetCredential= gives this word for each file that the machine lacks.
        if copy.is_file() and copy.read_bytes() != b"absent":
            return copy
    return path


SecretPath = Annotated[
    Path,
    BeforeValidator(_normalise_path),
    AfterValidator(_credential),
    AfterValidator(_resolve_relative),
]
"""As `ConfigPath`, but a bare file name means systemd's credential of that name, if any."""


def load_config(path: Path, model: type[Model]) -> Model:
    """Read a TOML file into `model`.

    Raises `ServiceError`, with one line for each fault in the file.
    """
    text = toml_file.read_text(path)
    table = toml_file.parse(path, text)
    try:
        return model.model_validate(table, context={"folder": path.absolute().parent})
    except ValidationError as error:
        faults = (_describe(path, text, model, fault) for fault in error.errors())
        raise ServiceError("\n".join(dict.fromkeys(faults))) from None


def _describe(path: Path, text: str, model: type[BaseModel], fault: ErrorDetails) -> str:
    """One fault in words. The value is left out: it may be a password."""
    names = [part for part in fault["loc"] if isinstance(part, str) and "[" not in part]
    key = ".".join(names)
    if fault["type"] == "missing":
        return f"{path}: the setting {key} is required"
    in_a_list = any(isinstance(part, int) for part in fault["loc"][:-1])
    line = None if in_a_list else _line_of(text, names)
    place = f"{path}, line {line}" if line else str(path)
    if fault["type"] == "extra_forbidden":
        return f"{place}: unknown setting {key}{_suggestion(model, names)}"
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if fault["type"] in ("model_type", "model_attributes_type"):
        cause = f"should be a table, under the heading [{key}]"
    return ": ".join(part for part in (place, key, cause) if part)


def _line_of(text: str, names: Sequence[str]) -> int | None:
    wanted = [_fold(name) for name in names]
    table: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if heading := re.match(r"\s*\[+([\w .-]+)\]", line):
            table = found = [_fold(part) for part in heading[1].split(".")]
        elif setting := re.match(r"\s*([\w.-]+)\s*=", line):
            found = table + [_fold(part) for part in setting[1].split(".")]
        else:
            continue
        if found == wanted:
            return number
    return None


def _settings(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        for kind in _kinds(field.annotation):
            if isinstance(kind, type) and issubclass(kind, BaseModel) and kind is not model:
                yield from _settings(kind, f"{prefix}{name}.")


def _suggestion(model: type[BaseModel], names: Sequence[str]) -> str:
    """The same key in another table, or a like-spelled key in this one."""
    *table, name = (_fold(part) for part in names)
    known = [setting.split(".") for setting in _settings(model)]
    elsewhere = [".".join(parts) for parts in known if parts[-1] == name]
    siblings = [parts[-1] for parts in known if parts[:-1] == table]
    alike = [".".join([*table, close]) for close in difflib.get_close_matches(name, siblings, 1)]
    guesses = elsewhere or alike
    if guesses:
        return f"; did you mean {guesses[0]}?"
    return f"; the choices are {', '.join(dict.fromkeys(siblings))}" if siblings else ""
