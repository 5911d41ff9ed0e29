"""A reference as one file: arrays in NumPy's zip format, with the rest as JSON among them.

It holds the backbone too, so it opens on a machine that has never had the weights. The zip's
checksums expose damage, and nothing in it is unpickled.
"""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import MAX_FILE_BYTES, decode_image, encoded_size
from models.errors import ModelError
from models.golden.frame_check import FrameCheck
from models.golden.template import Template
from models.image_quality import Norms
from models.reference import format_1
from models.reference.calibration import Calibration
from models.reference.comparison import AnomalyModel
from models.reference.known_calls import KnownCalls
from models.reference.memory_bank import MemoryBank
from models.reference.packing import as_png, from_png, packed, unpacked
from models.reference.pixel_model import PixelModel
from models.reference.planes import PLANES
from models.reference.reference_data import GoodBoard, ReferenceData
from models.reference.signatures import UsualPlaces

FORMAT_VERSION = 4
"""Format 3 has pixel models of plain floats. Format 2 also has an uncompressed golden picture, and
a bank of floats with no step or axes."""
_LARGE_BYTES = 24_000_000
"""Only a larger file has its bank and backbone compressed, since that slows a changeover."""
_PLAIN = ("id", "model", "scale", "anchored", "bit_depth", "feature_side")


def encode(data: ReferenceData) -> bytes:
    """The contents of a reference's file."""
    bank, calibration = data.anomaly_model.bank, data.calibration
    manifest = {name: getattr(data, name) for name in _PLAIN} | {
        "format_version": FORMAT_VERSION,
        "boards": [asdict(board) for board in data.boards],
        "frame_check": asdict(data.frame_check),
        "calibration": vars(calibration) | {"tolerances": list(calibration.tolerances)},
        "reach": bank.reach,
        "step": bank.step,
        "settings": data.settings,
        "calls": data.known_calls.calls.to_json(),
        "boards_called": data.known_calls.boards,
    }
    arrays: dict[str, Any] = {
        "manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8),
        "template.png": as_png(data.template.image),
        "outline": data.template.outline,
        "covered": data.template.covered,
        "variation": data.variation,
        "call_owners": data.known_calls.owners,
        "bank": bank.features,
        "axes": bank.axes,
        "backbone.onnx": np.frombuffer(data.graph, np.uint8),
    }
    for name, model in data.anomaly_model.pixels.items():
        parts = packed(model.components, model.spread)
        arrays |= {f"{name}.{part}": values for part, values in parts.items()}
    arrays |= {f"{name}.tolerance": cells for name, cells in calibration.tolerances.items()}
    arrays |= {f"usual.{name}": values for name, values in vars(data.usual_places).items()}
    is_large = sum(values.nbytes for values in arrays.values()) > _LARGE_BYTES
    if is_large and bank.features.dtype == np.uint8:
        cells = bank.features.reshape(-1, bank.features[0, 0].size)
        arrays |= {"bank.png": as_png(cells), "bank.shape": np.array(arrays.pop("bank").shape)}
    return _zipped(arrays, is_large)


def _zipped(arrays: Mapping[str, Any], compress: bool) -> bytes:
    """As `np.savez` writes them, or else with the quickest compression."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, values in arrays.items():
            np.save(member := io.BytesIO(), values, allow_pickle=False)
            shrinks = compress and not name.endswith(".png")
            method = zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), member.getvalue(), method, 1)
    return file.getvalue()


def read(path: Path) -> ReferenceData:
    """Read a reference's file. Raises `ModelError` if it is missing, damaged or too new."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            # A small file must not be able to fill the memory.
            if any(size > MAX_FILE_BYTES for size in accumulate(_unpacked_sizes(stored))):
                raise ModelError(f"{path}: the reference unpacks to over {MAX_FILE_BYTES:,} bytes")
            arrays: Mapping[str, Any] = stored
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise ModelError(f"{path}: the reference is from a newer fedaoi")
            template = Template(_golden_picture(arrays), arrays["outline"], arrays["covered"])
            if manifest["format_version"] == 1:
                manifest, arrays = format_1.converted(manifest, arrays, template)
            return _data(manifest, arrays, template)
    except OSError as error:
        raise ModelError(f"{path}: the reference cannot be read: {error.strerror}") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        cv2.error,
        DataError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{path}: the reference is damaged") from error


def _unpacked_sizes(stored: Any) -> Iterator[int]:
    """Of the zip's members, and only then of the pictures in them, at two bytes a pixel."""
    yield from (entry.file_size for entry in stored.zip.infolist())
    for name in stored:
        if name.endswith(".png"):
            yield 2 * math.prod(encoded_size(stored[name].tobytes(), name))


def is_reference(path: Path) -> bool:
    """Whether a file begins as a reference does, and so is no picture."""
    with suppress(OSError), path.open("rb") as file:  # whoever reads it reports that
        return file.read(4) == b"PK\x03\x04"
    return False


def _golden_picture(arrays: Mapping[str, Any]) -> Any:
    if "template" in arrays:
        return arrays["template"]
    return decode_image(arrays["template.png"].tobytes(), "the golden board")


def _bank(arrays: Mapping[str, Any]) -> Any:
    if "bank" in arrays:
        return arrays["bank"]
    return from_png(arrays["bank.png"]).reshape(arrays["bank.shape"])


def _data(
    manifest: Mapping[str, Any], arrays: Mapping[str, Any], template: Template
) -> ReferenceData:
    def floats(name: str) -> Any:
        return arrays[name].astype(np.float32)

    def pixel_arrays(name: str) -> tuple[Any, Any]:
        if f"{name}.steps" in arrays:
            return unpacked(arrays, f"{name}.")
        return floats(f"{name}.components"), floats(f"{name}.spread")

    check, calibration = manifest["frame_check"], manifest["calibration"]
    tolerances = {name: floats(f"{name}.tolerance") for name in calibration["tolerances"]}
    pixels = {
        name: PixelModel(kind, *pixel_arrays(name))
        for name, kind in PLANES.items()
        if name in calibration["centres"]
    }
    boards = (GoodBoard(**board) for board in manifest["boards"])
    bank = MemoryBank(_bank(arrays), manifest.get("step", 1), manifest["reach"], arrays.get("axes"))
    calls = Boxes.from_json(manifest["calls"])
    usual = vars(UsualPlaces.none())
    return ReferenceData(
        **{name: manifest[name] for name in _PLAIN},
        boards=tuple(replace(one, places=tuple(map(tuple, one.places))) for one in boards),  # type: ignore[arg-type]
        settings=manifest.get("settings", ""),
        template=template,
        frame_check=FrameCheck(**check | {"norms": Norms(**check["norms"])}),
        graph=arrays["backbone.onnx"].tobytes(),
        anomaly_model=AnomalyModel(bank, pixels),
        calibration=Calibration(**calibration | {"tolerances": tolerances}),
        known_calls=KnownCalls(calls, arrays["call_owners"], manifest["boards_called"]),
        variation=arrays["variation"],
        usual_places=UsualPlaces(**{key: arrays.get(f"usual.{key}", usual[key]) for key in usual}),
    )
