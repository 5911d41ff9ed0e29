"""JSON, XML and YAML, parsed within limits and with keys in lower case."""

import json
import re
from typing import Any, cast

import pydantic_core
import yaml
from lxml import etree

from boards.formats import limits
from boards.formats.entries import ParseError
from boards.formats.parsing.text import number

_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
_NESTS_TOO_DEEP = etree.XPath(f"boolean({'/*' * (limits.NESTING + 1)})")
_BARE_AMPERSAND = re.compile(r"&(?!#?\w{1,40};)")


def parse_json(text: str) -> Any:
    """Parse JSON, refusing deep nesting and repeated keys.

    Parsed twice: one parser holds the nesting limit, and the other shows repeated keys.
    """
    try:
        pydantic_core.from_json(text.encode(errors="replace"))
    except ValueError as error:
        cause, _, place = str(error).rpartition(" at line ")
        cause = _TOO_DEEP if "recursion" in cause else f"not valid JSON: {cause}"
        raise ParseError(cause, f"line {place.replace(' column', ', column')}") from None
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object, refusing a repeated key.

    In files merged by hand, a second list of boxes would silently replace the first.
    """
    table: dict[str, Any] = {}
    for key, value in pairs:
        if table.setdefault(key, value) is not value and table[key] != value:
            raise ParseError(f"the key {key[:40]!r} is given twice in one object")
    return table


def record(value: object, what: str, where: str = "") -> dict[str, Any]:
    """A JSON object with its keys in lower case. `what` names it in the error."""
    if not isinstance(value, dict):
        raise ParseError(f"{what} should be an object, not {repr(value)[:40]}", where)
    return {key.strip().lower(): inner for key, inner in value.items()}


def listed(value: object, what: str, where: str = "") -> list[Any]:
    """A JSON list. `what` names it in the error."""
    if not isinstance(value, list):
        cause = "is missing" if value is None else f"should be a list, not {repr(value)[:40]}"
        raise ParseError(f"{what} {cause}", where)
    return value


def name_of(value: object) -> str:
    """A name or id as text, so that 7, 7.0 and "7" are the same. Anything else is no name."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, str | int | float) else ""


class Element(etree.ElementBase):
    """An lxml element, with short cuts for label readers. Names are in lower case."""

    @property
    def where(self) -> str:
        return f"line {self.sourceline}"

    def has(self, tag: str) -> bool:
        return next(self.iterchildren(tag), None) is not None

    def value(self, name: str) -> str:
        """The attribute of that name, or else the text of that child."""
        return self._value_and_holder(name)[0]

    def numbers(self, *names: str) -> list[float]:
        """The `value` of each name, as a number."""
        found = ((name, *self._value_and_holder(name)) for name in names)
        return [number(value, name, holder.where) for name, value, holder in found]

    def _value_and_holder(self, name: str) -> tuple[str, "Element"]:
        if (attribute := self.get(name)) is None:
            for child in self.iterchildren(name):
                return (child.text or "").strip(), child
        return (attribute or "").strip(), self


def parse_xml(text: str) -> Element:
    """Parse XML with lxml, whose elements know their line. Entities are refused."""
    body = text.lstrip()
    if body.count("<") - body.count("</") > limits.XML_ELEMENTS:
        raise ParseError(f"more than the limit of {limits.XML_ELEMENTS:,} XML elements")
    if "<![CDATA[" not in body:
        body = _BARE_AMPERSAND.sub("&amp;", body)  # Scripts write folders like R&D unescaped.
    # XML allows no blank line before its declaration, so those move behind the first tag.
    body = body.replace(">", ">" + "\n" * text.count("\n", 0, text.find("<")), 1)
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True
    )
    parser.set_element_class_lookup(etree.ElementDefaultClassLookup(element=Element))
    try:
        root = cast(Element, etree.fromstring(body.encode(), parser))
    except etree.XMLSyntaxError as error:
        cause = f"not valid XML: {error.msg.partition(', line ')[0]}"
        raise ParseError(_TOO_DEEP if "depth" in cause else cause, f"line {error.lineno}") from None
    if _NESTS_TOO_DEEP(root):
        raise ParseError(_TOO_DEEP)
    for element in root.iter():
        if not isinstance(tag := element.tag, str):
            where = f"line {element.sourceline}"
            raise ParseError("XML entities are refused, since they can reach other files", where)
        if not tag.islower() or "{" in tag:
            element.tag = tag.rpartition("}")[2].lower()
        for name, value in element.items():
            if not name.islower():
                element.set(name.lower(), value)
    return root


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
    """Parse YAML, keeping every value as text."""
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
