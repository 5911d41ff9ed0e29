"""Weights to start from: a model folder, a user's ultralytics file, or none."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from boards.class_names import ClassMatcher
from models.errors import ModelError
from models.folder import Manifest, ModelFolder, Weights
from models.networks.architectures import ARCHITECTURES, DEFAULT, architecture_named
from models.networks.building import build_network, initial_weights, weights_of
from models.networks.classes import remap_classes

SCRATCH = "scratch"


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

    @property
    def model_id(self) -> str | None:
        return self.manifest.id if self.manifest else None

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


def open_start(path: Path) -> StartingPoint:
    """Read a model folder or an ultralytics `.pt` file. Raises `ModelError`."""
    if path.suffix.lower() == ".pt" and not path.is_dir():
        return _from_ultralytics(path)
    folder = ModelFolder.open(path)
    manifest = folder.manifest
    return StartingPoint(
        manifest.architecture,
        manifest.classes,
        folder.load_weights(),
        manifest.scale,
        manifest.thresholds,
        manifest,
    )


def _from_ultralytics(path: Path) -> StartingPoint:
    """Opening the file runs whatever code it holds, as with every PyTorch pickle."""
    from ultralytics.nn.tasks import load_checkpoint

    # Given the name of a missing file, ultralytics would try to download it.
    if not path.is_file():
        raise ModelError(f"{path}: no such file")
    try:
        network = load_checkpoint(str(path.resolve()))[0]
    except Exception as error:  # Unpickling can raise anything.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"{path}: not a model that ultralytics can open: {cause}") from error
    matcher = ClassMatcher()
    classes = tuple(matcher.match(str(name)) for name in network.names.values())
    if len(set(classes)) < len(classes):
        raise ModelError(f"{path}: two of its classes have the same name")
    weights = weights_of(network)
    for architecture in ARCHITECTURES:
        try:
            build_network(architecture, len(classes), weights)
        except ModelError:
            continue
        return StartingPoint(architecture, classes, weights)
    raise ModelError(f"{path}: not an unfused detector of the kinds {', '.join(ARCHITECTURES)}")
