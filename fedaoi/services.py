"""The two services' configs, for commands that take either, and where installed ones lie."""

from pathlib import Path
from typing import Literal

from agent.config import AgentConfig
from aggregator.config import AggregatorConfig
from federation.wire.topics import AGGREGATOR
from service import toml_file
from service.config import load_config

ServiceConfig = AgentConfig | AggregatorConfig

CONFIG_HOME = Path("etc/fedaoi")
INSTANCES = CONFIG_HOME / "stations"
AGENT_FILE, AGGREGATOR_FILE = "agent.toml", "aggregator.toml"


def load_either(path: Path) -> ServiceConfig:
    """Load a station's or the aggregator's config.

    Told apart by their keys, so that a file with a mistake still gets the right message.
    """
    keys = {
        key.lower().replace("-", "_") for key in toml_file.parse(path, toml_file.read_text(path))
    }
    if len(keys & set(AggregatorConfig.model_fields)) > len(keys & set(AgentConfig.model_fields)):
        return load_config(path, AggregatorConfig)
    return load_config(path, AgentConfig)


def installed_configs(root: Path = Path("/")) -> list[Path]:
    usual = [root / CONFIG_HOME / name for name in (AGENT_FILE, AGGREGATOR_FILE)]
    instances = sorted((root / INSTANCES).glob(f"*/{AGENT_FILE}"))
    return [path for path in usual if path.exists()] + instances


def service_of(config: ServiceConfig) -> Literal["agent", "aggregator"]:
    return "agent" if isinstance(config, AgentConfig) else "aggregator"


def name_of(config: ServiceConfig) -> str:
    return config.name if isinstance(config, AgentConfig) else AGGREGATOR


def database_of(config: ServiceConfig) -> Path:
    return config.state_dir / ("station.db" if isinstance(config, AgentConfig) else "aggregator.db")
