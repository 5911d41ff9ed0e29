"""Each product's settings, and which product is on the line."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field

from service.database import Database

Zone = tuple[float, float, float, float]


@dataclass(frozen=True)
class Product:
    name: str
    golden: str | None = None
    scale: float | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """Only those that override the model's."""
    ignore: tuple[Zone, ...] = ()


class Products:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Product]:
        return [
            _product(row) for row in self._database.read("SELECT * FROM products ORDER BY name")
        ]

    def active_name(self) -> str:
        return str(self._database.value("SELECT name FROM products ORDER BY active DESC, name"))

    def save(self, product: Product) -> None:
        with self._database.write() as connection:
            connection.execute(
                """INSERT INTO products (name, golden, scale, thresholds, ignore_zones)
                   VALUES (:name, :golden, :scale, :thresholds, :ignore)
                   ON CONFLICT DO UPDATE SET golden = :golden, scale = :scale,
                       thresholds = :thresholds, ignore_zones = :ignore""",
                vars(product)
                | {
                    "thresholds": json.dumps(dict(product.thresholds)),
                    "ignore": json.dumps(product.ignore),
                },
            )

    def activate(self, name: str) -> None:
        with self._database.write() as connection:
            connection.execute("UPDATE products SET active = (name = ?)", (name,))

    def remove(self, name: str) -> None:
        with self._database.write() as connection:
            connection.execute("DELETE FROM products WHERE name = ?", (name,))


def _product(row: sqlite3.Row) -> Product:
    zones = tuple(tuple(zone) for zone in json.loads(row["ignore_zones"]))
    return Product(row["name"], row["golden"], row["scale"], json.loads(row["thresholds"]), zones)
