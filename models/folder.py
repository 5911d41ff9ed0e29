"""A model is a folder: a manifest, the weights, and ONNX files."""

import hashlib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from safetensors import SafetensorError
from safetensors.numpy import load_file

from fileio.atomic import sync, write_atomically
from fileio.hashing import file_hash
from fileio.text import decode
from models import STARTER as STARTER
from models.errors import ModelError
from models.framing import TWO_PASS, Framing

Weights = dict[str, NDArray[Any]]

FORMAT_VERSION = 3
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
PLAIN_ONNX = "model.onnx"
GOLDEN_ONNX = "golden.onnx"
SUMS = "sums.safetensors"
CLASSIFIER_ONNX = "classifier.onnx"
BACKBONE_ONNX = "backbone.onnx"
CLASSIFIER_FILES = (SUMS, CLASSIFIER_ONNX, BACKBONE_ONNX)
DEFAULT_THRESHOLD = 0.3


class Manifest(BaseModel):
    """A model folder's `manifest.json`: what the model is, and the hashes of its files."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    """Format 1 has no `framing`, and format 2 no classifier. Only the newest is written."""
    architecture: str
    classes: tuple[str, ...] = Field(min_length=1)
    scale: float = Field(gt=0)
    framing: Framing = TWO_PASS
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]]
    parent: str | None = None
    extends: str | None = None
    """If it has only gained classes since it was trained, the `detector_id` from before that."""
    hashes: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str]
    metrics: dict[str, Any] = {}
    examples: dict[str, Annotated[int, Field(gt=0)]] = {}
    """The classifier's names, in the order of its outputs, and how many examples each has."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(f"format {self.format_version} needs a newer fedaoi")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is listed twice")
        if missing := [name for name in self.classes if name not in self.thresholds]:
            raise ValueError(f"no threshold for {missing[0]}")
        if list(self.examples) != sorted(self.examples):
            raise ValueError("the classifier's names are out of order")
        needed = (WEIGHTS, PLAIN_ONNX, *(CLASSIFIER_FILES if self.examples else ()))
        if missing := [name for name in needed if name not in self.hashes]:
            raise ValueError(f"no hash for {missing[0]}")
        return self

    @property
    def id(self) -> str:
        """A short hash of the detector's weights and the classifier's sums."""
        if not self.examples:
            return self.hashes[WEIGHTS][:12]
        return hashlib.sha256((self.hashes[WEIGHTS] + self.hashes[SUMS]).encode()).hexdigest()[:12]

    @property
    def detector_id(self) -> str:
        """The same for models that differ only in their classifiers and untrained classes."""
        return self.extends or self.hashes[WEIGHTS][:12]

    def is_extended_by(self, classes: Sequence[str]) -> bool:
        """Whether these are the model's classes in their order, followed by any others."""
        return tuple(classes[: len(self.classes)]) == self.classes

    @property
    def names(self) -> tuple[str, ...]:
        """Every name that a call can get: the detector's classes, then the classifier's others."""
        return tuple(dict.fromkeys([*self.classes, *self.examples]))

    def scale_for(self, size_wh: tuple[int, int]) -> float:
        """The working scale of a picture of this size, unless its product has its own."""
        return self.framing.scale_for(size_wh, self.scale)


@dataclass(frozen=True)
class ModelFolder:
    """A model on disk. Get one from `open`, which checks its files."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path | str) -> "ModelFolder":
        """Read the manifest and check every file that it lists against its hash."""
        path = Path(path)
        if not path.exists():
            raise ModelError(f"{path}: no such model folder")
        if not (path / MANIFEST).is_file():
            hint = "; convert it with `fedaoi export`" if path.suffix == ".pt" else ""
            raise ModelError(f"{path}: not a model folder, as it has no {MANIFEST}{hint}")
        try:
            # People edit thresholds by hand, and editors on Windows choose other encodings.
            text, _ = decode((path / MANIFEST).read_bytes())
            manifest = Manifest.model_validate_json(text)
            for name, expected in manifest.hashes.items():
                if file_hash(path / name) != expected:
                    raise ModelError(f"{path / name}: damaged, as it does not match its hash")
        except UnicodeError as error:
            raise ModelError(f"{path / MANIFEST}: {error}") from error
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
            raise ModelError(f"{path / MANIFEST}: {cause}") from error
        except OSError as error:
            raise ModelError(f"{error.filename}: {error.strerror}") from error
        return cls(path, manifest)

    @classmethod
    def write(cls, path: Path, manifest: Manifest) -> "ModelFolder":
        """Put `manifest` into the folder in one step, so that a reader never sees half of it."""
        manifest = manifest.model_copy(update={"format_version": FORMAT_VERSION})
        write_atomically(path / MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())
        return cls(path, manifest)

    def copy_to(self, out: Path) -> Path:
        """Copy the manifest and the files that it lists into `out`, each on disk on return."""
        out.mkdir(parents=True, exist_ok=True)
        for name in (MANIFEST, *self.manifest.hashes):
            sync(shutil.copyfile(self.path / name, out / name))
        return out

    def load_weights(self) -> Weights:
        """The network's tensors by name, as NumPy arrays."""
        try:
            return load_file(self.path / WEIGHTS)
        except SafetensorError as error:
            raise ModelError(f"{self.path / WEIGHTS}: {error}") from error

    def with_thresholds(
        self, thresholds: Mapping[str, float], metrics: Mapping[str, Any] | None = None
    ) -> "ModelFolder":
        """Write these thresholds and metrics into the manifest, and keep the others."""
        return self.updated(
            thresholds={**self.manifest.thresholds, **thresholds},
            metrics={**self.manifest.metrics, **(metrics or {})},
        )

    def updated(self, **changes: Any) -> "ModelFolder":
        """Write the manifest again with these fields replaced."""
        return self.write(self.path, Manifest(**{**self.manifest.model_dump(), **changes}))


def int8_name(onnx_name: str) -> str:
    """The name of a float ONNX file's quantised twin."""
    return onnx_name.replace(".onnx", ".int8.onnx")
