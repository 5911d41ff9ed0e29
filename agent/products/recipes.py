"""From a product's stored settings to its recipe, for the line and all that must see alike."""

from dataclasses import dataclass, replace
from pathlib import Path

from agent.store import Store
from agent.store.products import Product
from agent.store.references import reference_path
from models.folder import ModelFolder
from models.inspector import Recipe
from models.reference import DEFAULT_FALSE_REJECTS
from models.reference.teaching import for_model


def recipe_of(product: Product, basis: Recipe) -> Recipe:
    """Add a product's settings to `basis`, which holds only its reference or golden board."""
    return replace(
        basis,
        scale=product.scale,
        thresholds=product.thresholds,
        ignore=product.ignore,
        critical=tuple(zone.xyxy for zone in product.critical),
        critical_limits=tuple(zone.limits for zone in product.critical),
        false_rejects=product.false_rejects or DEFAULT_FALSE_REJECTS,
    )


@dataclass(frozen=True)
class StoredRecipe:
    """A recipe as files, in which form it can go to a child process."""

    product: Product
    basis: Path | None
    """The file of its reference, or else of its golden board."""
    good_boards: tuple[Path, ...] = ()

    @classmethod
    def of(cls, product: Product, store: Store) -> "StoredRecipe":
        """Name the files for these settings, which need not be today's."""
        if product.reference:
            version = store.references.get(product.name, product.reference)
            taught = {one.sha256 for one in version.boards if not one.problem} if version else ()
            pictures = (one for one in store.good_boards.of(product.name) if one.sha256 in taught)
            path = reference_path(store.images.state_dir, product.reference)
            return cls(product, path, tuple(map(store.good_boards.path, pictures)))
        return cls(product, store.images.golden_path(product.golden) if product.golden else None)

    def open(self, threads: int | None = None, model: ModelFolder | None = None) -> Recipe:
        """Load the recipe as the line has it, or as it would be once taught for `model`."""
        basis = Recipe.of_file(self.basis, threads) if self.basis else Recipe()
        if model and basis.reference:
            taught = for_model(
                basis.reference, model, self.good_boards, self.product.scale, threads
            )
            basis = replace(basis, reference=taught)
        return recipe_of(self.product, basis)
