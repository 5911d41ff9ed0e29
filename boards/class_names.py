"""Matching defect classes by name, whatever the spelling."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from boards.errors import DataError
from boards.formats import limits
from boards.formats.entries import ParseError
from boards.formats.parsing.documents import parse_json
from boards.formats.parsing.text import numbered_lines, read_text
from boards.samples import STARTER_CLASSES

ALIASES = {
    "missing_hole": ("missing_holes", "hole_missing", "漏孔", "缺孔"),
    "mouse_bite": ("mouse_bites", "rat_bite", "鼠咬"),
    "open_circuit": ("open", "opens", "open_circuits", "开路"),
    "short": ("shorts", "short_circuit", "短路"),
    "spur": ("spurs", "毛刺"),
    "spurious_copper": ("copper", "excess_copper", "extra_copper", "余铜", "杂铜"),
    "pin_hole": ("pin_holes", "针孔"),
}


def tidy(name: str) -> str:
    """The one spelling of a name: `Solder Bridge` and `solder-bridge` give `solder_bridge`."""
    plain = unicodedata.normalize("NFKC", name).lower()
    words = re.split(r"[\s_\-\u2010-\u2015]+", plain)
    return "_".join(filter(None, ("".join(filter(str.isprintable, word)) for word in words)))


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return tidy(name).replace("_", "")


_STARTER = {_key(alias): name for name, aliases in ALIASES.items() for alias in (name, *aliases)}


class ClassMatcher:
    """Gives each class of a data set one name.

    The user's map goes first, then the `known` classes, then the usual aliases. Any other class
    keeps its own name, tidied. A class that the map sends to "" is left out.
    """

    def __init__(
        self, known: Iterable[str] = STARTER_CLASSES, class_map: Mapping[str, str] | None = None
    ) -> None:
        self.known = tuple(known)
        self._map = {_key(old): (old, new) for old, new in (class_map or {}).items()}
        self._names = {_key(name): name for name in self.known}
        for name in self.known:
            if starter := _STARTER.get(_key(name)):
                self._names.setdefault(_key(starter), name)
        self._seen: dict[str, str] = {}
        self._used_rules: set[str | None] = set()

    def match(self, name: str) -> str:
        if name not in self._seen:
            # Reports show the usual name, so a rule for it also covers its aliases.
            keys = _key(name), _key(_STARTER.get(_key(name), name))
            rule = next(filter(self._map.__contains__, keys), None)
            self._used_rules.add(rule)
            wanted = name if rule is None else self._map[rule][1]
            if _key(wanted) not in self._names:
                wanted = _STARTER.get(_key(wanted), wanted)
            self._seen[name] = self._names.setdefault(_key(wanted), tidy(wanted))
        return self._seen[name]

    def is_known(self, name: str) -> bool:
        """Whether a word that need not be a class, such as a folder's name, names a known one."""
        return self._names.get(_key(_STARTER.get(_key(name), name))) in self.known

    def unused_rules(self) -> list[str]:
        """Names in the user's map that matched nothing, which are likely typing errors."""
        return [old for key, (old, _) in self._map.items() if key not in self._used_rules]


def parse_class_map(rules: Iterable[str]) -> dict[str, str]:
    """Read rules that are each `OLD=NEW` or the path of a file of such lines."""
    class_map: dict[str, str] = {}
    earlier: dict[str, str] = {}
    for rule in rules:
        is_file = "=" not in rule or (len(rule) < 200 and Path(rule).is_file())
        for place, old, new in _file_rules(Path(rule)) if is_file else [_rule("--class-map", rule)]:
            if earlier.setdefault(_key(old), _key(new)) != _key(new):
                raise DataError(f"{place}: {old!r} is already mapped to another class")
            class_map[old] = new
    return class_map


def _file_rules(path: Path) -> list[tuple[str, str, str]]:
    if not path.is_file():
        raise DataError(f"{path}: a class map is OLD=NEW, or a file of such lines")
    try:
        text = read_text(path, limits.SETTINGS_BYTES).text
        table = parse_json(text) if text.lstrip().startswith("{") else None
    except ParseError as error:
        raise DataError(error.at(str(path))) from None
    if table is None:
        lines = [(where, line) for where, line in numbered_lines(text) if not line.startswith("[")]
        return [_rule(f"{path}, {where}", line.partition(" #")[0]) for where, line in lines]
    if not all(isinstance(new, str) for new in table.values()):
        raise DataError(f'{path}: a class map in JSON looks like {{"old": "new"}}')
    return [(str(path), old, new) for old, new in table.items()]


def _rule(place: str, line: str) -> tuple[str, str, str]:
    separator = next((mark for mark in ("=", "->", ":", ";", "\t", ",") if mark in line), "=")
    parts = [part.strip(" \t\"'\u201c\u201d") for part in line.split(separator)]
    if len(parts) != 2 or not parts[0]:
        raise DataError(f"{place}: expected OLD=NEW, found {line[:80]!r}")
    return place, parts[0], parts[1]
