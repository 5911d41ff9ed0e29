"""A user's own list of layers, kept as one more tensor, so that it goes wherever the weights go.

ultralytics builds a network by evaluating parts of such a list. A station may get one from an
aggregator, so only the layers and plain values named here get that far.
"""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, StrictBool, StringConstraints, ValidationError

from models.errors import ModelError

TENSOR = "description"

_Layer = Literal[
    "A2C2f", "AConv", "ADown", "Bottleneck", "BottleneckCSP", "C1", "C2", "C2PSA", "C2f", "C2fCIB",
    "C2fPSA", "C3", "C3Ghost", "C3k2", "C3x", "CBFuse", "CBLinear", "Concat", "Conv", "DWConv",
    "Detect", "ELAN1", "GhostBottleneck", "GhostConv", "PSA", "RepC3", "RepNCSPELAN4", "SCDown",
    "SPP", "SPPELAN", "SPPF", "v10Detect", "nn.ConvTranspose2d", "nn.Identity", "nn.MaxPool2d",
    "nn.Upsample", "nn.ZeroPad2d",
]  # fmt: skip
_Whole = Annotated[int, Field(strict=True, ge=-4096, le=4096)]
_Factor = Annotated[float, Field(strict=True, ge=0, le=8)]
_Argument = StrictBool | _Whole | _Factor | list[_Whole] | Literal[
    "None", "nc", "nearest", "bilinear", None
]  # fmt: skip
_Row = tuple[_Whole | list[_Whole], Annotated[int, Field(ge=1, le=24)], _Layer, list[_Argument]]
_ACTIVATION = r"^(torch\.)?nn\.(ReLU6?|LeakyReLU|SiLU|GELU|Mish|Hardswish)\((0?\.\d+)?\)$"


class _Description(BaseModel):
    backbone: list[_Row] = Field(max_length=100)
    head: list[_Row] = Field(max_length=100)
    activation: Annotated[str, StringConstraints(pattern=_ACTIVATION)] | None = None
    reg_max: int = Field(default=16, ge=1, le=64)
    depth_multiple: float = Field(default=1, gt=0, le=4)
    width_multiple: float = Field(default=1, gt=0, le=4)
    scale: str = Field(default="", max_length=8)
    scales: dict[str, tuple[float, float, int]] | None = None


def encode_description(yaml: Mapping[str, Any]) -> NDArray[np.uint8]:
    """Encode a `DetectionModel`'s `yaml` as a tensor of integers, which rounds leave alone."""
    return np.frombuffer(_checked(json.dumps(yaml, default=str)).encode(), np.uint8).copy()


def decode_description(weights: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """What `DetectionModel` takes. Raises `ModelError`."""
    if TENSOR not in weights:
        raise ModelError("a custom architecture comes from an ultralytics .pt: give one in --from")
    return dict(json.loads(_checked(weights[TENSOR].tobytes())))


def _checked(text: str | bytes) -> str:
    try:
        return _Description.model_validate_json(text).model_dump_json()
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(map(str, first["loc"][:2]))
        raise ModelError(
            f"its layers are not all ultralytics' own: {place} has {str(first['input'])[:60]!r}"
        ) from None
