"""What the routes take as a product's settings. A product file is held to the same limits."""

from dataclasses import asdict
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agent.products.file_format import first_fault
from agent.products.panel_layout import Turn
from agent.store.products import Product
from agent.web.common.parameters import NAME_PATTERN, Pixels, Rectangle
from boards.errors import DataError
from models.reference import FALSE_REJECTS_RANGE

Point = tuple[Pixels, Pixels]
ViewName = Annotated[str, Field(pattern=NAME_PATTERN, max_length=30)]

_MOST_THRESHOLD_LETTERS = 20_000


class Critical(BaseModel):
    """A critical zone. With only a designator, it is drawn around that part."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    xyxy: Rectangle | None = None
    designator: str = Field(default="", max_length=40)
    limits: dict[Annotated[str, Field(max_length=40)], Annotated[float, Field(ge=-50, le=50)]] = (
        Field(default={}, max_length=16, description="Ignored, as the station sets them")
    )


class ProductSettings(BaseModel):
    """A product's settings that a technician types or draws."""

    model_config = ConfigDict(extra="forbid")

    scale: float | None = Field(default=None, ge=0.05, le=8, description="Null for the model's own")
    thresholds: dict[str, Annotated[float, Field(gt=0, lt=1)]] = {}
    ignore: list[Rectangle] = Field(default=[], max_length=500)
    critical: list[Critical] = Field(default=[], max_length=500, description="Left out, they stay")
    false_rejects: float | None = Field(
        default=None,
        ge=FALSE_REJECTS_RANGE[0],
        le=FALSE_REJECTS_RANGE[1],
        description="The share of good boards that the reference is expected to reject. "
        "Null for the default; left out, it stays as it is",
    )


class NewOutline(BaseModel):
    """The board's edge, as a person corrected it."""

    model_config = ConfigDict(extra="forbid")

    corners: list[tuple[Pixels, Pixels]] = Field(
        min_length=3, max_length=200, description="In order, in the golden board's pixels"
    )


class _StrippedBody(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Changeover(_StrippedBody):
    """How the line names the product, and how long it may take over its views."""

    number: int | None = Field(default=None, ge=1, le=65535, description="For the PLC")
    serial_pattern: str = Field(default="", max_length=200, description="With * and ?")
    view_seconds: float | None = Field(default=None, ge=0.1, le=3600)


class NewView(_StrippedBody):
    """A further view."""

    view: ViewName
    source: str = Field(default="", description="Its table under `[sources]`; empty for `[source]`")
    first_view: ViewName = Field(default="top", description="Names the product's own view, once")


class DrawnBoard(_StrippedBody):
    """One board's box in the panel's picture, with a little of what surrounds it."""

    xyxy: Rectangle
    turn: Turn = 0


class PanelPositions(_StrippedBody):
    """A panel's boards, numbered from 1 in this order. With none, the picture is one board."""

    positions: list[DrawnBoard] = Field(max_length=1000)


class KnownLength(_StrippedBody):
    """A length and an origin on the golden board. See `agent.products.geometry.Geometry`."""

    start: Point
    end: Point
    length_mm: float = Field(gt=0, le=10_000)
    origin: Point
    origin_mm: Point = (0, 0)
    turn: Turn = 0
    mirrored: bool = False


def check_limits(view: Product) -> None:
    """Raise `DataError` for settings that the routes would have refused."""
    given = asdict(view)
    try:
        for body in (ProductSettings, Changeover):
            body.model_validate({name: given[name] for name in body.model_fields})
        if view.view:
            NewView(view=view.view)
        if view.outline is not None:
            NewOutline.model_validate({"corners": view.outline})
        if view.geometry:
            KnownLength.model_validate(given["geometry"])
        if view.panel:
            PanelPositions.model_validate({"positions": given["panel"]["positions"]})
    except ValidationError as error:
        raise DataError(f"{view.name} cannot have these settings: {first_fault(error)}") from None
    # The routes take only the model's classes, but a sister line's model may have others.
    if sum(map(len, view.thresholds)) > _MOST_THRESHOLD_LETTERS:
        raise DataError(f"{view.name} has thresholds for more classes than any model has")
    if view.view_of and (view.number or view.serial_pattern):
        raise DataError(f"{view.name} is a view, so it can have no number or serial pattern")
