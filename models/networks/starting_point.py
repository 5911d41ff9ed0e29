"""Weights to start from: a model folder, a user's ultralytics file, or none."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from boards.class_names import ClassMatcher
from models.errors import ModelError
from models.folder import Manifest, ModelFolder, Weights
from models.framing import TWO_PASS, Framing
from models.networks.architectures import DEFAULT, architecture_named
from models.networks.building import initial_weights
from models.networks.classes import remap_classes

log = logging.getLogger(__name__)

SCRATCH = "scratch"
_ULTRALYTICS_THRESHOLD = 0.25


@dataclass(frozen=True, eq=False)
class StartingPoint:
    """Weights with all that is needed to train or export them."""

    architecture: str
    classes: tuple[str, ...]
    weights: Weights
    scale: float = 1.0
    thresholds: dict[str, float] = field(default_factory=dict)
    manifest: Manifest | None = None
    """Of the model folder that it came from."""
    framing: Framing = TWO_PASS

    @property
    def model_id(self) -> str | None:
        return self.manifest.id if self.manifest else None

    @property
    def trained(self) -> bool:
        """Whether the weights have been trained, and are not random."""
        return bool(self.thresholds)

    def with_classes(self, classes: Sequence[str]) -> "StartingPoint":
        """The same model with these classes, matched to its own by name."""
        weights = remap_classes(self.weights, self.classes, classes)
        return replace(self, classes=tuple(classes), weights=weights)


def choose_start(source: str | None, architecture: str | None) -> StartingPoint | None:
    """What `--from` and `--arch` ask for. None means random weights."""
    starter = architecture_named(architecture or DEFAULT).starter
    path = Path(source) if source else starter
    if source == SCRATCH or path is None:
        return None
    start = open_start(path)
    if architecture not in (None, start.architecture):
        raise ModelError(f"{source}: is a {start.architecture} model, not {architecture}")
    return start


def random_start(architecture: str | None, classes: Sequence[str], seed: int) -> StartingPoint:
    """An untrained model, of the default architecture unless one is named."""
    name = architecture or DEFAULT
    return StartingPoint(name, tuple(classes), initial_weights(name, classes, seed))


def open_start(path: Path, class_map: Mapping[str, str] | None = None) -> StartingPoint:
    """Read a model folder or an ultralytics `.pt` file, renaming classes. Raises `ModelError`."""
    if path.suffix.lower() == ".pt" and not path.is_dir():
        return _from_ultralytics(path, class_map or {})
    folder = ModelFolder.open(path)
    manifest = folder.manifest
    start = StartingPoint(
        manifest.architecture,
        manifest.classes,
        folder.load_weights(),
        manifest.scale,
        manifest.thresholds,
        manifest,
        manifest.framing,
    )
    return _renamed(start, ClassMatcher(start.classes, class_map), path) if class_map else start


def _from_ultralytics(path: Path, class_map: Mapping[str, str]) -> StartingPoint:
    from models.networks.ultralytics_file import read_ultralytics

    found = read_ultralytics(path)
    start = StartingPoint(
        found.architecture,
        found.names,
        found.weights,
        thresholds=dict.fromkeys(found.names, _ULTRALYTICS_THRESHOLD),
        framing=Framing(method="ultralytics", longest_side=found.image_size),
    )
    return _renamed(start, ClassMatcher(class_map=class_map), path)


def _renamed(start: StartingPoint, matcher: ClassMatcher, path: Path) -> StartingPoint:
    """Without the classes that the map leaves out."""
    names = [matcher.match(name) for name in start.classes]
    for rule in matcher.unused_rules():
        log.warning("%s has no class %r to rename", path, rule)
    if not (kept := [name for name in names if name]):
        raise ModelError(f"{path}: the class map leaves it no class")
    if twice := [name for name in kept if kept.count(name) > 1]:
        raise ModelError(f"{path}: two of its classes have the same name, {twice[0]}")
    old_names = dict(zip(names, start.classes, strict=True))
    thresholds = {name: start.thresholds[old_names[name]] for name in kept}
    return replace(start, classes=tuple(names), thresholds=thresholds).with_classes(kept)
