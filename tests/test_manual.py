"""The manual keeps up with the settings."""

import re
from pathlib import Path

import pytest

from agent.config import AgentConfig
from aggregator.config import AggregatorConfig
from federation.strategies import STRATEGIES
from service.config import _settings

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("config", [AgentConfig, AggregatorConfig])
def test_every_setting_is_in_the_reference(config):
    pages = [
        ROOT / "docs" / name for name in ("agent-configuration.md", "federation.md", "privacy.md")
    ]
    code = " ".join(re.findall(r"`([^`\n]+)`", "".join(page.read_text() for page in pages)))
    names = {setting.rpartition(".")[2] for setting in _settings(config)}
    names |= {name for strategy in STRATEGIES.values() for name in strategy.model_fields}
    assert names - set(re.findall(r"\w+", code)) == set()
