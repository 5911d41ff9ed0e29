"""Which checks apply to which service. None changes its state or disturbs it while it runs."""

from collections.abc import Iterator
from pathlib import Path

from agent.config import AgentConfig, InspectionConfig, StorageConfig
from agent.learning.model_slots import live_folder
from fedaoi.doctor.backbone import check_backbone, check_station_backbone
from fedaoi.doctor.broker import check_broker
from fedaoi.doctor.camera import check_source
from fedaoi.doctor.disk import check_databases, check_disk
from fedaoi.doctor.finding import Finding
from fedaoi.doctor.keys import check_certificates, check_keys
from fedaoi.doctor.model import check_model, check_training, released_folder
from fedaoi.doctor.permissions import ServiceUser, check_permissions
from fedaoi.services import ServiceConfig, name_of
from models.folder import STARTER
from service.lifecycle import is_running


def check_service(path: Path, config: ServiceConfig) -> Iterator[Finding]:
    """Every check of the service whose config is at `path`."""
    state_dir, first = config.state_dir, config.model or STARTER
    user, running = ServiceUser(state_dir), is_running(state_dir)
    yield Finding("service", "ok", "Running" if running else "Not running")
    yield check_permissions(path, config, user)
    if isinstance(config, AgentConfig):
        yield check_source(config.source, user, running)
        federation = config.learning.broker if config.learning.enabled else None
        brokers = {"broker": federation, "plant broker": config.mqtt}
        storage, inspection = config.storage, config.inspection
        model = live_folder(state_dir, first)
    else:
        brokers = {"broker": config.broker}
        storage, inspection = StorageConfig(), InspectionConfig()
        model = released_folder(state_dir, first)
    if brokers["broker"]:
        yield check_keys(config)
    for check, broker in brokers.items():
        if broker:
            yield from check_certificates(broker)
            client_id = name_of(config) if check == "broker" else f"{name_of(config)}-doctor"
            yield from check_broker(check, broker, client_id, running)
    yield check_disk(state_dir, storage.min_free_mb, user)
    yield from check_databases(state_dir)
    yield check_model(model, inspection.runtime, model.is_relative_to(state_dir))
    if isinstance(config, AgentConfig):
        yield check_station_backbone(path, config, user)


def check_installation(with_starter: bool) -> Iterator[Finding]:
    """The checks that need no config."""
    if with_starter:
        yield check_disk(Path.cwd(), StorageConfig().min_free_mb)
        yield check_model(STARTER, "auto", is_state=False)
        yield check_backbone()
    yield check_training()
