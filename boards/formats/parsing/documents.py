"""JSON, XML and YAML, parsed within limits and with keys in lower case."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

import pydantic_core
import yaml

from boards.formats import limits
from boards.formats.entries import ParseError
from boards.formats.parsing.text import number

_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
_LONGEST_VALUE = 10_000
_BARE_AMPERSAND = re.compile(r"&(?!#?\w{1,40};)")


def parse_json(text: str) -> Any:
    """Parsed twice: one parser holds the nesting limit, and the other shows repeated keys."""
    try:
        pydantic_core.from_json(text.encode(errors="replace"))
    except ValueError as error:
        cause, _, place = str(error).rpartition(" at line ")
        cause = _TOO_DEEP if "recursion" in cause else f"not valid JSON: {cause}"
        raise ParseError(cause, f"line {place.replace(' column', ', column')}") from None
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """In files merged by hand, a second list of boxes would silently replace the first."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if table.setdefault(key, value) is not value and table[key] != value:
            raise ParseError(f"the key {key[:40]!r} is given twice in one object")
    return table


def record(value: object, what: str, where: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ParseError(f"{what} should be an object, not {repr(value)[:40]}", where)
    return {key.strip().lower(): inner for key, inner in value.items()}


def listed(value: object, what: str, where: str = "") -> list[Any]:
    if not isinstance(value, list):
        cause = "is missing" if value is None else f"should be a list, not {repr(value)[:40]}"
        raise ParseError(f"{what} {cause}", where)
    return value


def name_of(value: object) -> str:
    """A name or id as text, so that 7, 7.0 and "7" are the same. Anything else is no name."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, str | int | float) else ""


@dataclass(slots=True)
class Element:
    tag: str
    line: int
    attributes: dict[str, str]
    text: str = ""
    children: list["Element"] = field(default_factory=list)

    @property
    def where(self) -> str:
        return f"line {self.line}"

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def first(self, tag: str) -> "Element | None":
        return next((child for child in self.children if child.tag == tag), None)

    def descendants(self) -> Iterator["Element"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def value(self, name: str) -> str:
        """The attribute of that name, or else the text of that child."""
        if name in self.attributes:
            return self.attributes[name].strip()
        child = self.first(name)
        return child.text.strip() if child else ""

    def numbers(self, *names: str) -> list[float]:
        return [number(self.value(name), name, (self.first(name) or self).where) for name in names]


def parse_xml(text: str) -> Element:
    """Expat is called directly, because ElementTree forgets line numbers."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    body = text.lstrip()
    blank_lines = text.count("\n", 0, len(text) - len(body))
    if body.count("<") - body.count("</") > limits.XML_ELEMENTS:
        raise ParseError(f"more than the limit of {limits.XML_ELEMENTS:,} XML elements")
    stack = [Element("", 0, {})]

    def start(tag: str, attributes: dict[str, str]) -> None:
        lowered = {name.lower(): value for name, value in attributes.items()}
        line = parser.CurrentLineNumber + blank_lines
        element = Element(tag.rpartition(":")[2].lower(), line, lowered)
        if len(stack) > limits.NESTING:
            raise ParseError(_TOO_DEEP, element.where)
        stack[-1].children.append(element)
        stack.append(element)

    def characters(data: str) -> None:
        if not stack[-1].children and len(stack[-1].text) < _LONGEST_VALUE:
            stack[-1].text += data

    def refuse_entity(*_: object) -> None:
        where = f"line {parser.CurrentLineNumber + blank_lines}"
        raise ParseError("XML entities are refused, since they can reach other files", where)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = characters
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    if "<![CDATA[" not in body:
        body = _BARE_AMPERSAND.sub("&amp;", body)  # Scripts write folders like R&D unescaped.
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        cause = f"not valid XML: {expat.ErrorString(error.code)}"
        raise ParseError(cause, f"line {error.lineno + blank_lines}") from None
    return stack[0].children[0]


class _Loader(yaml.BaseLoader):
    """Keeps every value as text, so that a class called `no` or `0402` keeps its name."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str):
                if key.value in seen:
                    raise ParseError(
                        f"{key.value} is given twice", f"line {key.start_mark.line + 1}"
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING:
                raise ParseError(_TOO_DEEP)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ParseError(f"not valid YAML: {error.problem}", where) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise ParseError("not valid YAML: it holds a character that YAML forbids") from None
