"""A reference as one file: arrays in NumPy's zip format, with the rest as JSON among them.

It holds the backbone too, so it opens on a machine that has never had the weights. The zip's
checksums expose damage, and nothing in it is unpickled.
"""

import io
import json
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from boards.boxes import Boxes
from models.errors import ModelError
from models.image_quality import Norms
from models.reference.admission import Admission
from models.reference.calibration import Calibration
from models.reference.canvas import Canvas
from models.reference.comparison import Comparison
from models.reference.envelope import Envelope
from models.reference.knowledge import GoodBoard, Knowledge
from models.reference.known_calls import KnownCalls
from models.reference.memory_bank import MemoryBank

FORMAT_VERSION = 1
_PLAIN = ("id", "model", "scale", "anchored", "bit_depth")

Part = TypeVar("Part")


def encode(known: Knowledge) -> bytes:
    """The contents of a reference's file."""
    comparison, admission = known.comparison, known.admission
    manifest = {name: getattr(known, name) for name in _PLAIN} | {
        "format_version": FORMAT_VERSION,
        "boards": [asdict(board) for board in known.boards],
        "admission": vars(admission) | {"norms": admission.norms.to_json()},
        "calibration": asdict(known.calibration),
        "envelopes": list(comparison.envelopes),
        "reaches": {name: bank.reach for name, bank in comparison.banks.items()},
        "calls": known.known_calls.calls.to_json(),
        "boards_called": known.known_calls.boards,
    }
    arrays: dict[str, Any] = {
        "manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8),
        "template": known.canvas.template,
        "outline": known.canvas.outline,
        "covered": known.canvas.covered,
        "variation": known.variation,
        "call_owners": known.known_calls.owners,
    }
    for name, envelope in comparison.envelopes.items():
        arrays |= {f"{name}.low": envelope.low, f"{name}.high": envelope.high}
    for name, bank in comparison.banks.items():
        arrays[f"{name}.bank"] = bank.features.astype(np.float16)
        arrays[f"{name}.onnx"] = np.frombuffer(known.graphs[name], np.uint8)
    arrays |= {f"{name}.tolerance": cells for name, cells in comparison.tolerances.items()}
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def read(path: Path) -> Knowledge:
    """Raises `ModelError` for a file that is missing, damaged or of a newer format.

    What only a doubtful board needs is most of the file. It is read when it is first used, which
    may raise that too. The file stays open for this, so it may be deleted meanwhile.
    """
    with _explained(path):
        arrays = np.lib.npyio.NpzFile(path)  # type: ignore[arg-type]  # it takes paths too
        manifest = json.loads(arrays["manifest"].tobytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path}: the reference is from a newer fedaoi")
        return _knowledge(path, manifest, arrays)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"{path}: the reference cannot be read: {error.strerror}") from error
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path}: the reference is damaged") from error


class _OnDemand(Mapping[str, Part]):
    """Reads each part once, from whichever thread asks first."""

    def __init__(self, path: Path, names: Iterable[str], load: Callable[[str], Part]) -> None:
        self._path, self._names, self._load = path, list(names), load
        self._parts: dict[str, Part] = {}
        self._lock = threading.Lock()

    def __getitem__(self, name: str) -> Part:
        if name not in self._names:
            raise KeyError(name)
        with self._lock, _explained(self._path):
            if name not in self._parts:
                self._parts[name] = self._load(name)
            return self._parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _knowledge(path: Path, manifest: Mapping[str, Any], arrays: Mapping[str, Any]) -> Knowledge:
    def envelope(name: str) -> Envelope:
        return Envelope(arrays[f"{name}.low"], arrays[f"{name}.high"])

    def bank(name: str) -> MemoryBank:
        return MemoryBank(arrays[f"{name}.bank"].astype(np.float32), manifest["reaches"][name])

    envelopes = _OnDemand(path, manifest["envelopes"], envelope)
    banks = _OnDemand(path, manifest["reaches"], bank)
    tolerances = _OnDemand(path, (*envelopes, *banks), lambda name: arrays[f"{name}.tolerance"])
    admission, calls = manifest["admission"], Boxes.from_json(manifest["calls"])
    return Knowledge(
        **{name: manifest[name] for name in _PLAIN},
        boards=tuple(GoodBoard(**board) for board in manifest["boards"]),
        canvas=Canvas(arrays["template"], arrays["outline"], arrays["covered"]),
        admission=Admission(**admission | {"norms": Norms.from_json(admission["norms"])}),
        graphs=_OnDemand(path, banks, lambda name: arrays[f"{name}.onnx"].tobytes()),
        comparison=Comparison(envelopes, banks, tolerances),
        calibration=Calibration(**manifest["calibration"]),
        known_calls=KnownCalls(calls, arrays["call_owners"], manifest["boards_called"]),
        variation=arrays["variation"],
    )
