"""Each product's settings, and which product is on the line."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from pydantic import TypeAdapter

from agent.products.geometry import Geometry
from agent.products.panel_layout import Panel
from agent.store.changes import THE_STATION, record_change
from models.recipe_checks import Zone
from service.database import Database

Outline = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class CriticalZone:
    """A place that is judged more strictly, in the golden board's pixels."""

    xyxy: Zone
    designator: str = ""
    limits: Mapping[str, float] = field(default_factory=dict, compare=False)
    """The reference's limits when it was marked. Boards that are added later cannot raise them."""


@dataclass(frozen=True)
class Product:
    """One product's settings, as stored."""

    name: str
    golden: str | None = None
    """The golden board's file; once the product is taught, the median of its good boards."""
    scale: float | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Only those that override the model's."""
    ignore: tuple[Zone, ...] = ()
    from_good_boards: bool = False
    """It was given good boards, and nobody has removed them all: the model alone cannot pass it."""
    reference: str | None = None
    """The id of the version in use."""
    outline: Outline | None = None
    """The board's corners as a person corrected them, in the golden board's pixels."""
    false_rejects: float | None = None
    """The share of good boards that the reference is expected to reject, if not the default."""
    notice: str = ""
    """What teaching changed in these settings. It is shown until a person next saves them."""
    version: int = 0
    """The id of the change that gave it these settings."""
    number: int | None = None
    """What a PLC that can send only numbers calls it."""
    serial_pattern: str = ""
    """Boards whose serial fits this, with * and ?, are of this product."""
    view: str = ""
    """Such as `top`, once the product has several. Each further one is stored as a product."""
    view_of: str = ""
    """For a further view, the product that it belongs to."""
    source: str = ""
    """For a further view, its table under `[sources]`; empty for `[source]`."""
    view_seconds: float | None = None
    """How long after a board's first picture the others may come, if not the default."""
    panel: Panel | None = None
    geometry: Geometry | None = None
    placements: str | None = None
    """The stored file with its parts' places, from a pick-and-place file."""
    critical: tuple[CriticalZone, ...] = ()

    @property
    def owner(self) -> str:
        """The name of the product that this is, or that it is a further view of."""
        return self.view_of or self.name

    @property
    def is_untaught(self) -> bool:
        """Whether it needs good boards and has nothing to compare with, so that no board passes."""
        return self.from_good_boards and not (self.reference or self.golden)

    @property
    def layout(self) -> Panel | None:
        """Its panel, once boards have been laid out on that."""
        return self.panel if self.panel and self.panel.positions else None

    @property
    def is_drawn_on(self) -> bool:
        """Whether any of its settings is in the golden board's pixels."""
        return bool(self.ignore or self.critical or self.outline or self.geometry)

    def snapshot(self) -> dict[str, Any]:
        """The settings as the audit trail and a product's file hold them."""
        return dict(_ADAPTER.dump_python(self, mode="json", exclude={"notice", "version"}))

    @staticmethod
    def from_snapshot(snapshot: Mapping[str, Any]) -> "Product":
        """Read a snapshot. Raises pydantic's `ValidationError` for one that is malformed."""
        return _ADAPTER.validate_python(snapshot)

    def without_reference(self) -> "Product":
        """The product less its reference, and less the golden board and outline made with it."""
        return replace(self, reference=None, golden=None, outline=None) if self.reference else self


class Products:
    """The products table. A running station goes through `ProductRegistry` instead."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Product]:
        """Every product and further view, in order of name."""
        return [
            _product(row) for row in self._database.read("SELECT * FROM products ORDER BY name")
        ]

    def active_name(self) -> str:
        """The name of the product on the line."""
        return str(self._database.value("SELECT name FROM products ORDER BY active DESC, name"))

    def save(self, product: Product, author: str = THE_STATION) -> Product:
        """Add a product, or replace the one of its name. Returns it with its new version."""
        with self._database.write() as connection:
            return save_product(connection, product, author)

    def activate(self, name: str, author: str = THE_STATION) -> None:
        """Record which product is on the line."""
        with self._database.write() as connection:
            old = connection.execute("SELECT name FROM products WHERE active").fetchone()
            connection.execute("UPDATE products SET active = (name = ?)", (name,))
            if old and old["name"] != name:
                record_change(connection, author, "active", "", old["name"], name)


def save_product(connection: sqlite3.Connection, product: Product, author: str) -> Product:
    """Add or replace a product, as part of a larger transaction."""
    old = _find(connection, product.name)
    before, after = old and old.snapshot(), product.snapshot()
    version = old.version if old else 0
    if before != after:
        version = record_change(connection, author, "product", product.name, before, after)
    product = replace(product, version=version)
    connection.execute(_UPSERT, _values(product))
    return product


def remove_product(connection: sqlite3.Connection, name: str, author: str) -> None:
    """Remove one product or view with its good boards, as part of a larger transaction."""
    if old := _find(connection, name):
        record_change(connection, author, "product", name, old.snapshot(), None)
    connection.execute("DELETE FROM products WHERE name = ?", (name,))
    connection.execute("UPDATE good_boards SET removed = 1 WHERE product = ?", (name,))


_ADAPTER = TypeAdapter(Product)
_AS_JSON = ("thresholds", "ignore", "critical", "outline", "panel", "geometry")
_COLUMNS = {one.name: one.name for one in fields(Product)} | {"ignore": "ignore_zones"}
_UPSERT = f"""INSERT INTO products ({", ".join(_COLUMNS.values())})
              VALUES (:{", :".join(_COLUMNS)}) ON CONFLICT DO UPDATE
              SET {", ".join(f"{column} = :{name}" for name, column in _COLUMNS.items())}"""


def _find(connection: sqlite3.Connection, name: str) -> Product | None:
    row = connection.execute("SELECT * FROM products WHERE name = ?", (name,)).fetchone()
    return row and _product(row)


def _values(product: Product) -> dict[str, Any]:
    values = _ADAPTER.dump_python(product, mode="json")
    return dict(values | {name: json.dumps(values[name]) for name in _AS_JSON})


def _product(row: sqlite3.Row) -> Product:
    values = {name: row[column] for name, column in _COLUMNS.items()}
    return Product.from_snapshot(values | {name: json.loads(values[name]) for name in _AS_JSON})
