"""A change to a product that spans tables or views, and is stored whole or not at all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agent.store.baselines import Baseline, set_baselines
from agent.store.changes import one_batch
from agent.store.good_boards import StoredGoodBoard, set_good_boards
from agent.store.products import Product, remove_product, save_product
from agent.store.references import ReferenceVersion, add_version
from service.database import Database


@dataclass(frozen=True)
class ProductEdit:
    """What to save and remove together. Every file that it names is on disk already."""

    saved: Sequence[Product] = ()
    removed: Sequence[str] = ()
    good_boards: Mapping[str, Sequence[StoredGoodBoard]] = field(default_factory=dict)
    """For each view that is named, all the good boards that it is to have."""
    references: Sequence[ReferenceVersion] = ()
    views_wait: bool = False
    """The views that it adds and removes wait for its proof too, as those of an import must."""
    is_restore: bool = False
    """A removed view that it brings back is the same view, and so is proved against that."""

    def commit(
        self, database: Database, author: str, baselines: Mapping[str, Baseline]
    ) -> list[Product]:
        """Store it with the `baselines` that it leaves, and return the views' new versions."""
        with database.write() as connection, one_batch(connection):
            set_baselines(connection, baselines)
            for version in self.references:
                add_version(connection, version)
            for name, pictures in self.good_boards.items():
                set_good_boards(connection, name, pictures, author)
            for name in self.removed:
                remove_product(connection, name, author)
            return [save_product(connection, product, author) for product in self.saved]
