"""The products, ready for inspecting. Changes take effect from the next board."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from agent.capture.picture_reader import PictureReader
from agent.config import InspectionConfig
from agent.inspection.references import LoadedReferences
from agent.store import Store
from agent.store.products import Product
from boards.errors import DataError
from boards.images import bit_depth_of, decode_image, read_bytes, read_image
from models.golden import Golden
from models.inspector import Recipe
from models.reference import DEFAULT_FALSE_REJECTS

FIRST_PRODUCT = "default"


@dataclass(frozen=True)
class LoadedProduct:
    """A product with its recipe, whose golden board or reference is in memory."""

    product: Product
    recipe: Recipe
    golden_wh: tuple[int, int] | None
    problem: str = ""
    """Why no board of this product can be judged just now. The recipe must not be used then."""


class ProductRegistry:
    """All products, held in memory too, so that inspecting needs nothing from the database."""

    def __init__(
        self, store: Store, config: InspectionConfig, threads: int, reader: PictureReader
    ) -> None:
        self._store = store
        self._reader = reader
        self.references = LoadedReferences(store.images.state_dir, threads)
        self.editing = threading.RLock()
        """Hold this from reading a product to saving it."""
        self._golden = lru_cache(maxsize=2)(self._load_golden)
        if not store.products.all():
            path = config.golden
            golden = self.add_golden(read_bytes(path), str(path)) if path else None
            store.products.save(Product(FIRST_PRODUCT, golden, config.scale))
            store.products.activate(FIRST_PRODUCT)
        self._products = {product.name: product for product in store.products.all()}
        self.active = store.products.active_name()

    @property
    def active_reference(self) -> str | None:
        """The version that the product on the line uses."""
        return self.get(self.active).reference

    def all(self) -> list[Product]:
        """In order of name."""
        return [product for _, product in sorted(self._products.items())]

    def find(self, name: str) -> Product | None:
        """The product of this name, if there is one."""
        return self._products.get(name)

    def get(self, name: str) -> Product:
        """Raises `DataError` for a name that no product has."""
        try:
            return self._products[name]
        except KeyError:
            raise DataError(f"no product is called {name}") from None

    def load(self, name: str) -> LoadedProduct:
        """Slow the first time, when it loads the product's reference or golden board."""
        product = self.get(name)
        recipe = Recipe(scale=product.scale, thresholds=product.thresholds, ignore=product.ignore)
        if product.reference:
            reference = self.references.get(product.reference, keep=self.active_reference)
            if reference is None:
                problem = f"the reference of {name} is lost or damaged, and must be taught again"
                return LoadedProduct(product, recipe, None, problem)
            false_rejects = product.false_rejects or DEFAULT_FALSE_REJECTS
            recipe = replace(recipe, reference=reference, false_rejects=false_rejects)
            return LoadedProduct(product, recipe, reference.size_wh)
        if product.golden:
            golden, bit_depth = self._golden(product.golden)
            recipe = replace(recipe, golden=golden, bit_depth=bit_depth)
            return LoadedProduct(product, recipe, golden.size_wh)
        if product.from_good_boards:
            problem = f"{name} is not taught from its good boards yet; see Products"
            return LoadedProduct(product, recipe, None, problem)
        return LoadedProduct(product, recipe, None)

    def preload(self, name: str) -> None:
        """Load a product on this thread, so that the inspection loop need not."""
        with suppress(DataError):  # a lost golden board is then each verdict's reason
            self.load(name)

    def add_golden(self, data: bytes, name: str) -> str:
        """Store a golden board, unless frames could not be aligned to it."""
        data = self._reader.developed(data, name)
        image = decode_image(data, name)
        try:
            Golden(image)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        return self._store.images.add_golden(data)

    def save(self, product: Product) -> None:
        """Add a product, or replace the one of its name."""
        with self.editing:
            self._store.products.save(product)
            self._products = self._products | {product.name: product}

    def activate(self, name: str) -> None:
        """Put a product on the line. It is loaded first, so that no board waits for that."""
        with self.editing:
            self.load(name)
            self._store.products.activate(name)
            self.active = name

    def remove(self, name: str) -> None:
        """Raises `DataError` for the product that is on the line."""
        with self.editing:
            if self.get(name).name == self.active:
                raise DataError(f"{name} is on the line; switch to another product first")
            self._store.products.remove(name)
            self._products = {key: kept for key, kept in self._products.items() if key != name}

    def _load_golden(self, name: str) -> tuple[Golden, int | None]:
        path = self._store.images.golden_path(name)
        return Golden(read_image(path)), bit_depth_of([path])
