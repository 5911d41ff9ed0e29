"""Converting a reference of format 1 as it is read.

Its bank of features is of today's kind. For pixels it kept no boards to blend, only the range that
they span at each place and how far beyond that a board could lie. So the golden board becomes the
one component, and range and limit together become the spread. That is less sensitive than teaching
again.
"""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from boards.images import size_of
from models.golden.template import Template
from models.reference.comparison import STRUCTURE
from models.reference.planes import PLANES, Plane, planes_of

_FEATURE_SIDE = 320
_PRIOR_BOARDS = 16
"""Its spreads rest on a prior that counted as this many boards."""
_USUAL_LIMIT = 2.0
"""The spreads above its centre at which a measure failed a board, at the default sensitivity."""
_CONTRAST_SHARE = 0.35
"""Its boards were given the golden board's light and colours first, and now are not."""
_PIXEL_CENTRE, _PIXEL_SPREAD = -1.15, 0.17
"""These put today's default limit at a distance of 0.5, where about as many boards fail as did."""


def converted(
    manifest: Mapping[str, Any], arrays: Mapping[str, Any], template: Template
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The manifest and arrays that a file of format 2 would hold."""
    old = manifest["calibration"]
    planes = {
        name: one
        for name, one in planes_of(template.window_image).items()
        if name in old["centres"]
    }
    centres, spreads = dict.fromkeys(planes, _PIXEL_CENTRE), dict.fromkeys(planes, _PIXEL_SPREAD)
    new = {name: arrays[name] for name in ("variation", "call_owners")}
    new |= {"bank": arrays[f"{STRUCTURE}.bank"], "backbone.onnx": arrays[f"{STRUCTURE}.onnx"]}
    for name, plane in planes.items():
        limit = np.exp(old["centres"][name] + _USUAL_LIMIT * old["spreads"][name])
        low, high = (_like(plane, arrays[f"{name}.{end}"]) for end in ("low", "high"))
        reach = (high - plane).clip(0) if PLANES[name].excess_only else (high - low) / 4
        beyond = limit * _like(plane, arrays[f"{name}.tolerance"]) / plane.shape[2]
        new[f"{name}.components"] = plane.reshape(1, -1) / max(float(np.linalg.norm(plane)), 1)
        new[f"{name}.spread"] = reach + beyond + _CONTRAST_SHARE * np.abs(plane)
    calibration = {
        "levels": {},
        "centres": centres | {STRUCTURE: old["centres"][STRUCTURE]},
        "spreads": spreads | {STRUCTURE: old["spreads"][STRUCTURE]},
        "boards": old["boards"] + _PRIOR_BOARDS,
        "tolerances": [],
    }
    changes = {
        "feature_side": _FEATURE_SIDE,
        "frame_check": manifest["admission"],
        "calibration": calibration,
        "reach": manifest["reaches"][STRUCTURE],
    }
    return {**manifest, **changes}, new


def _like(plane: Plane, values: Any) -> Plane:
    """At the plane's size, and with no more channels than it has."""
    resized = cv2.resize(values.astype(np.float32), size_of(plane), interpolation=cv2.INTER_AREA)
    return np.atleast_3d(resized)[..., : plane.shape[2]]
