"""The products, ready for inspecting. Changes take effect from the next board."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from agent.capture.picture_reader import PictureReader
from agent.config import InspectionConfig
from agent.inspection.panel_finder import PanelFinder
from agent.inspection.panel_layout import Panel
from agent.inspection.recipes import recipe_of
from agent.inspection.references import LoadedReferences
from agent.store import Store
from agent.store.changes import THE_STATION
from agent.store.placements import stored_placements
from agent.store.products import Product
from boards.errors import DataError
from boards.images import Image, decode_image, read_bytes
from boards.pick_and_place import Placement
from models.folder import Manifest
from models.frame import Frame
from models.golden import Golden
from models.inspector import Recipe

FIRST_PRODUCT = "default"
LONGEST_NAME = 64
_LOST = "the reference of {} is lost or damaged, and must be taught again"


def view_name(product: str, view: str) -> str:
    """The name under which a further view has its settings. Raises `DataError` if too long."""
    if len(name := f"{product} · {view}") > LONGEST_NAME or "/" in name:
        raise DataError(f"{name!r} has a slash, or more than {LONGEST_NAME} letters")
    return name


@dataclass(frozen=True)
class LoadedProduct:
    """A product with its recipe, whose golden board or reference is in memory."""

    product: Product
    recipe: Recipe
    golden_wh: tuple[int, int] | None
    problem: str = ""
    """Why no board of this product can be judged just now. The recipe must not be used then."""
    placements: Sequence[Placement] = ()

    @property
    def template(self) -> Image | None:
        """A good board's picture at any scale, if the product has one."""
        if self.recipe.reference:
            return self.recipe.reference.data.template.image
        return self.recipe.golden.image if self.recipe.golden else None

    def working_scale(self, model: Manifest) -> float:
        """The scale at which the boards of its panel are first looked at."""
        assert self.product.layout
        if self.recipe.reference:
            return self.recipe.reference.scale
        return self.recipe.scale or model.scale_for(self.product.layout.positions[0].upright_wh)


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
        self._golden = lru_cache(maxsize=4)(self._load_golden)
        self._finder = lru_cache(maxsize=64)(self._load_finder)
        self._placements = lru_cache(maxsize=64)(partial(stored_placements, store.images.state_dir))
        self._preloader = ThreadPoolExecutor(1, "preloading")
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

    def named(self, name_or_number: str) -> Product:
        """The product that a PLC, a folder or a caller asks for. Raises `DataError`."""
        product = self.find(name_or_number)
        if product is None:
            numbered = (
                one for one in self._products.values() if str(one.number or "") == name_or_number
            )
            product = next(numbered, None) or self.get(name_or_number)
        if product.view_of:
            raise DataError(f"{product.name} is a view of {product.view_of}, and no product")
        return product

    def views(self, name: str) -> list[Product]:
        """The product, which is its own first view, and then its further ones by name."""
        further = (one for one in self._products.values() if one.view_of == name)
        views = [self.get(name), *sorted(further, key=lambda one: one.name)]
        self.references.make_room_for(len(views))
        return views

    def panel_finder(self, product: Product, scale: float) -> PanelFinder:
        """For a product that has a layout."""
        return self._finder(product.layout, scale)

    def load(self, name: str) -> LoadedProduct:
        """Slow the first time, when it loads the product's reference or golden board."""
        product = self.get(name)
        return replace(self._load(product), placements=self._placements(product.placements))

    def _load(self, product: Product) -> LoadedProduct:
        basis, problem = Recipe(), ""
        if product.reference:
            reference = self.references.get(product.reference, keep=self.active_reference)
            basis = Recipe(reference=reference)
            problem = "" if reference else _LOST.format(product.name)
        elif product.golden:
            basis = self._golden(product.golden)
        elif product.from_good_boards:
            problem = f"{product.name} is not taught from its good boards yet; see Products"
        compared_with = basis.reference or basis.golden
        size_wh = compared_with.size_wh if compared_with else None
        return LoadedProduct(product, recipe_of(product, basis), size_wh, problem)

    def preload(self, name: str) -> None:
        """Load a product on this thread, so that the inspection loop need not."""
        with suppress(DataError):  # a lost golden board is then each verdict's reason
            for view in self.views(self.named(name).name):
                self.load(view.name)

    def preload_soon(self, name: str) -> None:
        """Returns at once. For a product that the PLC has named ahead of its trigger."""
        self._preloader.submit(self.preload, name)

    def add_golden(self, data: bytes, name: str) -> str:
        """Store a golden board, unless frames could not be aligned to it."""
        data = self._reader.developed(data, name)
        image = decode_image(data, name)
        try:
            Golden(image)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        return self._store.images.add_golden(data)

    def check_number(self, product: Product) -> None:
        """Raises `DataError` if another product has this one's number."""
        for other in self._products.values():
            if product.number and other.number == product.number and other.name != product.name:
                raise DataError(f"{other.name} has the number {product.number} already")

    def save(self, product: Product, author: str = THE_STATION) -> Product:
        """Add a product, or replace the one of its name. Returns it with its new version."""
        with self.editing:
            self.check_number(product)
            product = self._store.products.save(product, author)
            self._products = self._products | {product.name: product}
            return product

    def activate(self, name: str, author: str = THE_STATION) -> None:
        """Put a product on the line. It is loaded first, so that no board waits for that."""
        with self.editing:
            for view in self.views(name := self.named(name).name):
                self.load(view.name)
            self._store.products.activate(name, author)
            self.active = name

    def remove(self, name: str, author: str = THE_STATION) -> None:
        """With its further views. Raises `DataError` for the product that is on the line."""
        with self.editing:
            if self.get(name).name == self.active:
                raise DataError(f"{name} is on the line; switch to another product first")
            for view in reversed(self.views(name)):
                self._store.products.remove(view.name, author)
                self._products = {
                    key: one for key, one in self._products.items() if one is not view
                }

    def _load_finder(self, panel: Panel, scale: float) -> PanelFinder:
        path = self._store.images.golden_path(panel.picture)
        return PanelFinder(panel, Frame.of_file(path), scale)

    def _load_golden(self, name: str) -> Recipe:
        return Recipe.of_file(self._store.images.golden_path(name))
