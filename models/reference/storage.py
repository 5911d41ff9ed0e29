"""A reference as one file: arrays in NumPy's zip format, with the rest as JSON among them.

It holds the backbone too, so it opens on a machine that has never had the weights. The zip's
checksums expose damage, and nothing in it is unpickled.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from boards.boxes import Boxes
from models.errors import ModelError
from models.golden.frame_check import FrameCheck
from models.golden.template import Template
from models.image_quality import Norms
from models.reference import format_1
from models.reference.calibration import Calibration
from models.reference.comparison import Comparison
from models.reference.known_calls import KnownCalls
from models.reference.memory_bank import MemoryBank
from models.reference.pixel_model import PixelModel
from models.reference.planes import PLANES
from models.reference.reference_data import GoodBoard, ReferenceData
from models.reference.signatures import UsualPlaces

FORMAT_VERSION = 2
_PLAIN = ("id", "model", "scale", "anchored", "bit_depth", "feature_side")


def encode(data: ReferenceData) -> bytes:
    """The contents of a reference's file."""
    comparison, calibration = data.comparison, data.calibration
    manifest = {name: getattr(data, name) for name in _PLAIN} | {
        "format_version": FORMAT_VERSION,
        "boards": [asdict(board) for board in data.boards],
        "frame_check": asdict(data.frame_check),
        "calibration": vars(calibration) | {"tolerances": list(calibration.tolerances)},
        "reach": comparison.bank.reach,
        "calls": data.known_calls.calls.to_json(),
        "boards_called": data.known_calls.boards,
    }
    arrays: dict[str, Any] = {
        "manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8),
        "template": data.template.image,
        "outline": data.template.outline,
        "covered": data.template.covered,
        "variation": data.variation,
        "call_owners": data.known_calls.owners,
        "bank": comparison.bank.features.astype(np.float16),
        "backbone.onnx": np.frombuffer(data.graph, np.uint8),
    }
    for name, model in comparison.pixels.items():
        arrays[f"{name}.components"] = model.components.astype(np.float16)
        arrays[f"{name}.spread"] = model.spread.astype(np.float16)
    arrays |= {f"{name}.tolerance": cells for name, cells in calibration.tolerances.items()}
    arrays |= {f"usual.{name}": values for name, values in vars(data.usual_places).items()}
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def read(path: Path) -> ReferenceData:
    """Raises `ModelError` for a file that is missing, damaged or of a newer format."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            arrays: Mapping[str, Any] = stored
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise ModelError(f"{path}: the reference is from a newer fedaoi")
            template = Template(arrays["template"], arrays["outline"], arrays["covered"])
            if manifest["format_version"] == 1:
                manifest, arrays = format_1.converted(manifest, arrays, template)
            return _data(manifest, arrays, template)
    except OSError as error:
        raise ModelError(f"{path}: the reference cannot be read: {error.strerror}") from error
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path}: the reference is damaged") from error


def is_reference(path: Path) -> bool:
    """Whether a file begins as a reference does, and so is no picture."""
    with suppress(OSError), path.open("rb") as file:  # whoever reads it reports that
        return file.read(4) == b"PK\x03\x04"
    return False


def _data(
    manifest: Mapping[str, Any], arrays: Mapping[str, Any], template: Template
) -> ReferenceData:
    def floats(name: str) -> Any:
        return arrays[name].astype(np.float32)

    check, calibration = manifest["frame_check"], manifest["calibration"]
    tolerances = {name: floats(f"{name}.tolerance") for name in calibration["tolerances"]}
    pixels = {
        name: PixelModel(kind, floats(f"{name}.components"), floats(f"{name}.spread"))
        for name, kind in PLANES.items()
        if name in calibration["centres"]
    }
    boards = (GoodBoard(**board) for board in manifest["boards"])
    calls = Boxes.from_json(manifest["calls"])
    usual = vars(UsualPlaces.none())
    return ReferenceData(
        **{name: manifest[name] for name in _PLAIN},
        boards=tuple(replace(one, places=tuple(map(tuple, one.places))) for one in boards),  # type: ignore[arg-type]
        template=template,
        frame_check=FrameCheck(**check | {"norms": Norms(**check["norms"])}),
        graph=arrays["backbone.onnx"].tobytes(),
        comparison=Comparison(MemoryBank(floats("bank"), manifest["reach"]), pixels),
        calibration=Calibration(**calibration | {"tolerances": tolerances}),
        known_calls=KnownCalls(calls, arrays["call_owners"], manifest["boards_called"]),
        variation=arrays["variation"],
        usual_places=UsualPlaces(**{key: arrays.get(f"usual.{key}", usual[key]) for key in usual}),
    )
