"""The format of a product file: a zip of `product.json` and the files that it names."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from agent.products.registry import MAX_VIEWS
from agent.store.products import Product
from agent.store.references import ReferenceVersion
from boards.errors import DataError
from boards.pick_and_place import Placement
from models.reference import MAX_BOARDS

FORMAT_VERSION = 2
"""Format 2 adds critical zones. A product that has none is written as format 1."""
CONTENTS = "product.json"
MAX_CONTENTS_BYTES = 10_000_000
PIECE_BYTES = 1 << 20
"""Files are copied in pieces of this size, so that no picture is ever in memory whole."""

_LONGEST_DESIGNATOR = 40
_MOST_BRACKETS = 500_000

_Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Title = Annotated[str, Field(max_length=5000)]  # it may be the path of a watched file


class FiledView(BaseModel):
    """One view. Its files are named by their SHA-256, under `files/`."""

    model_config = ConfigDict(allow_inf_nan=False)

    settings: Product
    golden: _Hash | None = None
    panel_picture: _Hash | None = None
    good_boards: dict[_Hash, _Title] = Field(default={}, max_length=MAX_BOARDS)
    """Each file's name for people."""
    confirmed: list[_Hash] = Field(default=[], max_length=MAX_BOARDS)
    parts: list[Placement] = Field(default=[], fail_fast=True)
    version: ReferenceVersion | None = None
    reference: _Hash | None = None
    variation: _Hash | None = None

    @property
    def files(self) -> list[str]:
        """The hashes of all that it names."""
        single = self.golden, self.panel_picture, self.reference, self.variation
        return [*filter(None, single), *self.good_boards]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        """A view that lacked a part would judge by less than it did where it came from."""
        settings, version = self.settings, self.version
        if (settings.reference or version) and not (
            version and version.id.isalnum() and self.reference and self.variation
        ):
            raise ValueError("its reference is missing")
        if (settings.golden and not self.golden) or (settings.panel and not self.panel_picture):
            raise ValueError("a picture is missing")
        if version and (
            len(version.boards) > MAX_BOARDS or not all(b.sha256.isalnum() for b in version.boards)
        ):
            raise ValueError(f"its reference must list up to {MAX_BOARDS} boards by their hash")
        if not all(0 < len(part.designator) <= _LONGEST_DESIGNATOR for part in self.parts):
            raise ValueError(f"a designator has 1 to {_LONGEST_DESIGNATOR} letters")
        return self


class _Format(BaseModel):
    format_version: int


class Contents(BaseModel):
    """The content of `product.json`. The first view is the product itself."""

    format_version: int = FORMAT_VERSION
    views: list[FiledView] = Field(min_length=1, max_length=MAX_VIEWS, fail_fast=True)

    @classmethod
    def parse(cls, data: bytes) -> "Contents":
        """Read `product.json`. Raises `DataError` if it is damaged, too large or too new."""
        # Each list or table costs far more memory than its two brackets take in the file.
        if len(data) > MAX_CONTENTS_BYTES or data.count(b"[") + data.count(b"{") > _MOST_BRACKETS:
            raise DataError(
                f"a product file's settings and parts take at most {MAX_CONTENTS_BYTES:,} bytes "
                f"and {_MOST_BRACKETS:,} entries"
            )
        try:
            if _Format.model_validate_json(data).format_version > FORMAT_VERSION:
                raise DataError("a newer fedaoi wrote this product file; upgrade this station")
            return cls.model_validate_json(data)
        except ValidationError as error:
            raise DataError(f"the product file is damaged at {first_fault(error)}") from None


def member_of(sha256: str) -> str:
    """The name in the zip of the file with this hash."""
    return f"files/{sha256}"


def first_fault(error: ValidationError) -> str:
    """The place and the cause of the first thing that is wrong."""
    first = error.errors(include_input=False)[0]
    place = ".".join(str(step)[:64] for step in first["loc"]) or CONTENTS
    return f"{place}: {first['msg'].removeprefix('Value error, ')}"
