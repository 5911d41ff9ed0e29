"""Each product's settings, and which product is on the line."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from service.database import Database

Zone = tuple[float, float, float, float]
Outline = tuple[tuple[float, float], ...]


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

    def without_reference(self) -> "Product":
        """The golden picture and the outline go with it. A person's own golden board stays."""
        return replace(self, reference=None, golden=None, outline=None) if self.reference else self


class Products:
    """The products table. A running station goes through `ProductRegistry` instead."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Product]:
        """In order of name."""
        return [
            _product(row) for row in self._database.read("SELECT * FROM products ORDER BY name")
        ]

    def active_name(self) -> str:
        """The name of the product on the line."""
        return str(self._database.value("SELECT name FROM products ORDER BY active DESC, name"))

    def save(self, product: Product) -> None:
        """Add a product, or replace the one of its name."""
        with self._database.write() as connection:
            connection.execute(
                """INSERT INTO products (name, golden, scale, thresholds, ignore_zones,
                       from_good_boards, reference, outline, false_rejects, notice)
                   VALUES (:name, :golden, :scale, :thresholds, :ignore,
                       :from_good_boards, :reference, :outline, :false_rejects, :notice)
                   ON CONFLICT DO UPDATE SET golden = :golden, scale = :scale,
                       thresholds = :thresholds, ignore_zones = :ignore,
                       from_good_boards = :from_good_boards, reference = :reference,
                       outline = :outline, false_rejects = :false_rejects, notice = :notice""",
                vars(product)
                | {
                    "thresholds": json.dumps(dict(product.thresholds)),
                    "ignore": json.dumps(product.ignore),
                    "outline": json.dumps(product.outline),
                },
            )

    def activate(self, name: str) -> None:
        """Record which product is on the line."""
        with self._database.write() as connection:
            connection.execute("UPDATE products SET active = (name = ?)", (name,))

    def remove(self, name: str) -> None:
        """Its good boards go with it."""
        with self._database.write() as connection:
            connection.execute("DELETE FROM products WHERE name = ?", (name,))
            connection.execute("UPDATE good_boards SET removed = 1 WHERE product = ?", (name,))


def _product(row: sqlite3.Row) -> Product:
    outline = json.loads(row["outline"])
    return Product(
        row["name"],
        row["golden"],
        row["scale"],
        json.loads(row["thresholds"]),
        ignore=tuple(tuple(zone) for zone in json.loads(row["ignore_zones"])),
        from_good_boards=bool(row["from_good_boards"]),
        reference=row["reference"],
        outline=outline and tuple((x, y) for x, y in outline),
        false_rejects=row["false_rejects"],
        notice=row["notice"],
    )
