"""Saving a product's settings from a page that may be showing an earlier version."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query

from agent.products.merging import merge
from agent.products.registry import ProductRegistry
from agent.products.versions import product_at
from agent.store import Store
from agent.store.products import Product
from agent.web.common.dependencies import ProductsDep, StoreDep
from agent.web.common.parameters import ProductName
from service.access import Technician

_BASE_VERSION = (
    "The product's `version` that the caller changed. Only what differs from that is saved, and "
    "a setting that has been changed since gets a 412. Left out, it is today's"
)


@dataclass(frozen=True)
class SettingsEdit:
    """One request's change to the settings of one product."""

    store: Store
    products: ProductRegistry
    name: str
    author: str
    base_version: int | None
    overwrite: bool

    def applied(self, today: Product, **settings: Any) -> Product:
        """Today's product with those of `settings` that the caller has changed."""
        if self.base_version is None:
            return replace(today, **settings)
        base = product_at(self.store, self.products, self.name, self.base_version)
        merged = merge(base, replace(base, **settings), today)
        if merged.conflicts and not self.overwrite:
            changed = ", ".join(merged.conflicts)
            raise HTTPException(412, f"Not saved: somebody else has just changed {changed}.")
        return merged.product

    def save(self, **settings: Any) -> Product:
        """Store `applied` as the product's next version."""
        with self.products.editing:
            product = self.applied(self.products.get(self.name), **settings)
            return self.products.save(product, self.author)


def _settings_edit(
    store: StoreDep,
    products: ProductsDep,
    person: Technician,
    name: ProductName,
    base_version: Annotated[int | None, Query(ge=0, lt=2**63, description=_BASE_VERSION)] = None,
    overwrite: Annotated[bool, Query(description="Save in spite of such a conflict")] = False,
) -> SettingsEdit:
    return SettingsEdit(store, products, name, person.name, base_version, overwrite)


EditDep = Annotated[SettingsEdit, Depends(_settings_edit)]
