"""docs/settings.md names every setting by its full key, with the default that the code has."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from agent.config import AgentConfig
from aggregator.config import AggregatorConfig
from federation.strategies import STRATEGIES

PAGE = (Path(__file__).parents[2] / "docs/settings.md").read_text()
SECTIONS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE))
TABLES_LIKE = {"sources.": "source.", "learning.broker.": "broker.", "mqtt.": "broker."}
"""Tables that the page describes by pointing to another."""
DEFAULT_IN_WORDS = {"web.port", "source.url", "source.pixel_format", "source.trigger_line"}


def tables_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for part in get_args(annotation):
        yield from tables_in(part)


def settings_of(model, prefix=""):
    """Each full key with its field. A key that several strategies have comes once for each."""
    for name, field in model.model_fields.items():
        tables = list(STRATEGIES.values() if name == "strategy" else tables_in(field.annotation))
        if not tables:
            yield prefix + name, field
        for table in tables:
            yield from settings_of(table, f"{prefix}{name}.")


def spelt(default):
    if isinstance(default, float):
        return f"{default:f}".rstrip("0").rstrip(".")
    return str(default).lower()


@pytest.mark.parametrize(
    ("section", "config"), [("Station", AgentConfig), ("Aggregator", AggregatorConfig)]
)
def test_every_setting_is_there_with_its_default(section, config):
    text = SECTIONS[section] + SECTIONS["Both services"]
    stated = set(re.findall(r"`([\w.]+)`(?:\s+\(`?([\w.]+)`?\))?", text))
    keys = {key for key, _ in stated}
    defaults = {}
    for key, field in settings_of(config):
        for table, like in TABLES_LIKE.items():
            if key not in keys and key.startswith(table):
                key = like + key.removeprefix(table)
        defaults.setdefault(key, set())
        if not (field.is_required() or field.default is None or key in DEFAULT_IN_WORDS):
            defaults[key].add(spelt(field.default))
    assert defaults.keys() - keys == set()
    for key, values in defaults.items():
        shown = {value for other, value in stated if other == key and value}
        assert shown <= values and bool(shown) == bool(values), key


def test_the_manual_names_no_setting_that_does_not_exist():
    real = {key for config in (AgentConfig, AggregatorConfig) for key, _ in settings_of(config)}
    tables = {key.rpartition(".")[0] for key in real} - {""}
    for page in (Path(__file__).parents[2] / "docs").glob("*.md"):
        for key in re.findall(r"`(\w+(?:\.\w+)+)`", page.read_text()):
            is_file = key.endswith((".json", ".toml", ".png"))
            if key.split(".")[0] in tables and not is_file:
                assert key in real | tables | {"strategy.name"}, f"{page.name} names {key}"
