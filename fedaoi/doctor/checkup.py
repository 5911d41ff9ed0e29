"""Which checks apply to which service. None changes its state or disturbs it while it runs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from agent.config import AgentConfig, InspectionConfig, StorageConfig
from agent.learning.model_slots import live_folder
from agent.outputs.opcua import config as opcua_config
from fedaoi.doctor.backbone import check_backbone, check_station_backbone
from fedaoi.doctor.broker import check_broker, sign_in_to_fleet
from fedaoi.doctor.camera import check_source
from fedaoi.doctor.disk import check_databases, check_disk
from fedaoi.doctor.keys import check_certificates, check_keys
from fedaoi.doctor.model import check_model, check_training, released_folder
from fedaoi.doctor.permissions import ServiceUser, check_permissions
from fedaoi.doctor.plant_broker import check_plant_broker
from fedaoi.doctor.result import CheckResult
from fedaoi.services import ServiceConfig, name_of
from models.folder import STARTER
from service.lifecycle import is_running


def check_service(path: Path, config: ServiceConfig) -> Iterator[CheckResult]:
    """Every check of the service whose config is at `path`."""
    state_dir, first = config.state_dir, config.model or STARTER
    user, running = ServiceUser(state_dir), is_running(state_dir)
    yield CheckResult("service", "ok", "Running" if running else "Not running")
    yield check_permissions(path, config, user)
    if isinstance(config, AgentConfig):
        for source in config.all_sources().values():
            yield check_source(source, user, running)
        if config.opcua and not opcua_config.is_installed():
            yield CheckResult(
                "opcua", "failed", "asyncua is missing", f"{opcua_config.HOW_TO_INSTALL}."
            )
        broker = config.learning.broker if config.learning.enabled else None
        storage, inspection = config.storage, config.inspection
        model = live_folder(state_dir, first)
    else:
        broker = config.broker
        storage, inspection = StorageConfig(), InspectionConfig()
        model = released_folder(state_dir, first)
    if broker:
        yield check_keys(config)
        yield from check_certificates(broker)
        sign_in = None if running else partial(sign_in_to_fleet, broker, name_of(config))
        yield from check_broker("broker", broker, sign_in)
    if isinstance(config, AgentConfig) and config.mqtt:
        yield from check_certificates(config.mqtt)
        yield from check_plant_broker(config, running)
    yield check_disk(state_dir, storage.min_free_mb, user)
    yield from check_databases(state_dir)
    yield check_model(model, inspection.runtime, model.is_relative_to(state_dir))
    if isinstance(config, AgentConfig):
        yield check_station_backbone(path, config, user)


def check_installation(with_starter: bool) -> Iterator[CheckResult]:
    """The checks that need no config."""
    if with_starter:
        yield check_disk(Path.cwd(), StorageConfig().min_free_mb)
        yield check_model(STARTER, "auto", is_state=False)
        yield check_backbone()
    yield check_training()
