"""The products, ready for inspecting.

A change takes effect from the next board, unless the product has known faults or critical zones.
Then it is saved, but the view's `Baseline` goes on inspecting until `Prover` has proved it.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from agent.capture.picture_reader import PictureReader
from agent.config import InspectionConfig
from agent.products.panel_finder import PanelFinder
from agent.products.panel_layout import Panel
from agent.products.recipes import recipe_of
from agent.products.references import LoadedReferences
from agent.products.waiting_changes import baselines_after
from agent.store import Store
from agent.store.baselines import Baseline, read_baselines, set_baselines
from agent.store.changes import THE_STATION, record_change
from agent.store.placements import stored_placements
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from boards.errors import DataError
from boards.images import Image, decode_image, read_bytes
from boards.pick_and_place import Placement
from models.folder import Manifest
from models.frame import Frame
from models.golden import Golden
from models.golden.frame_check import Conditions
from models.inspector import Recipe

FIRST_PRODUCT = "default"
LONGEST_NAME = 64
MAX_VIEWS = 16
_MISTAUGHT = "the reference of {} has learned a defective board, and has no successor yet"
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

    @property
    def good_conditions(self) -> list[Conditions]:
        """The light, focus and position of each good board that taught its reference."""
        reference = self.recipe.reference
        return list(
            map(Conditions._make, reference.data.frame_check.conditions if reference else ())
        )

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
        self.distrusted: frozenset[str] = frozenset()
        """References that must not judge, as they take a known defect for good."""
        self.prepare: Callable[[Recipe], None] = lambda _: None
        """Is given each recipe that is loaded ahead of its first board."""
        self._keepers: list[object] = []
        self._golden = lru_cache(maxsize=4)(self._load_golden)
        self._finder = lru_cache(maxsize=64)(self._load_finder)
        self._placements = lru_cache(maxsize=64)(partial(stored_placements, store.images.state_dir))
        self._preloader = ThreadPoolExecutor(1, "preloading")
        if not store.products.all():
            path = config.golden
            golden = self.add_golden(read_bytes(path), str(path)) if path else None
            # Good boards that outlived their database show that the model alone was not enough.
            was_taught = store.good_boards.has_files()
            first = Product(FIRST_PRODUCT, golden, config.scale, from_good_boards=was_taught)
            store.products.save(first)
            store.products.activate(FIRST_PRODUCT)
        self._use({one.name: one for one in store.products.all()}, read_baselines(store.database))
        self.active = store.products.active_name()

    @property
    def active_references(self) -> set[str | None]:
        """The versions that the views of the product on the line use."""
        return {view.reference for view in self.live_views(self.active)}

    @property
    def references_in_use(self) -> set[str | None]:
        """The versions that any view is saved with, or is still inspected with."""
        proved = (baseline.settings for baseline in self.baselines.values())
        return {view.reference for view in (*self._products.values(), *proved)}

    @property
    def keeps_files(self) -> bool:
        """Whether clean-up must wait. Hold `editing` from asking until the clean-up is over."""
        return bool(self._keepers)

    @contextmanager
    def keeping_files(self) -> Iterator[None]:
        """Keep the good boards and references that no product uses, without holding up an edit.

        For slow work on files that a product is about to use, or may stop using meanwhile.
        """
        with self.editing:
            self._keepers.append(keeper := object())
        try:
            yield
        finally:
            self._keepers.remove(keeper)

    def all(self) -> list[Product]:
        """Every product and further view, in order of name."""
        return [product for _, product in sorted(self._products.items())]

    def find(self, name: str) -> Product | None:
        """The product of this name, if there is one."""
        return self._products.get(name)

    def get(self, name: str) -> Product:
        """The product of this name. Raises `DataError` if there is none."""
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
        return _views_in(self._products, name)

    def live_views(self, name: str) -> list[Product]:
        """The same views as `views`, with the settings that inspect them now."""
        views = _views_in(self._live, name)
        self.references.make_room_for(len(views))
        return views

    def live(self, name: str) -> Product:
        """The settings that inspect a view now. Raises `DataError` if there is none."""
        return self.live_views(name)[0]

    def unproved(self, name: str) -> list[Product]:
        """Those of a product's views whose saved settings are not on the line yet."""
        return [v for v in self.all() if v.owner == name and v.name in self.baselines]

    def leaving(self, name: str) -> list[Product]:
        """Those of a product's views that still inspect, as their removal waits for its proof."""
        proved = (one.settings for one in self.baselines.values())
        return [view for view in proved if view.owner == name and not self.find(view.name)]

    def panel_finder(self, product: Product, scale: float) -> PanelFinder:
        """The finder for a product that has a layout."""
        return self._finder(product.layout, scale)

    def load(self, name: str) -> LoadedProduct:
        """The live settings and their recipe. The first call is slow, as it reads the files."""
        return self.load_settings(self.live(name))

    def load_settings(self, product: Product) -> LoadedProduct:
        """The recipe for the very version of the settings that the caller holds."""
        return replace(self._load(product), placements=self._placements(product.placements))

    def _load(self, product: Product) -> LoadedProduct:
        basis, problem = Recipe(), ""
        if product.reference:
            reference = self.references.get(product.reference, keep=self.active_references)
            basis = Recipe(reference=reference)
            if reference is None:
                problem = _LOST.format(product.name)
            elif product.reference in self.distrusted:
                problem = _MISTAUGHT.format(product.name)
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
            for view in self.live_views(self.named(name).name):
                self.prepare(self.load_settings(view).recipe)

    def preload_views(self, views: Sequence[Product]) -> None:
        """Load the references of views that are about to be saved, so that no board waits."""
        keep = self.active_references | {view.reference for view in views}
        for view in views:
            if view.reference and not self.references.get(view.reference, keep):
                raise DataError(_LOST.format(view.name))

    def preload_soon(self, name: str) -> None:
        """Load a product in the background, as the PLC has named it ahead of its trigger."""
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

    def check(self, edit: ProductEdit) -> None:
        """Raise `DataError` if the products could not be as this edit would leave them."""
        after, known = self._after(edit.saved, edit.removed), self._live | self._products
        for product in edit.saved:
            if (old := known.get(product.name)) and old.view_of != product.view_of:
                role = f"a view of {old.view_of}" if old.view_of else "a product of its own"
                raise DataError(f"{old.name} is {role} here")
            if product.view_of and product.view_of not in after:
                raise DataError(f"restore {product.view_of} first, which this is a view of")
            _check_views(_views_in(after, product.owner))
            for other in after.values():
                if product.number and other.number == product.number and other is not product:
                    raise DataError(f"{other.name} has the number {product.number} already")

    def apply(self, edit: ProductEdit, author: str = THE_STATION) -> list[Product]:
        """Make all of an edit take effect at once, on disk and for the line, or none of it.

        Returns the saved views with their new versions.
        """
        with self.editing:
            self.check(edit)
            views = self._products, self._after(edit.saved, edit.removed)
            has_faults = self._store.challenge_sets.has_faults
            baselines = baselines_after(edit, self._all_baselines, *views, has_faults)
            saved = edit.commit(self._store.database, author, baselines)
            self._use(self._after(saved, edit.removed), baselines)
            return saved

    def go_live(self, name: str, proof: Mapping[str, Any], author: str = THE_STATION) -> None:
        """Put all of a product's saved settings on the line, and record their proof."""
        with self.editing:
            views = self.unproved(name)
            self.preload_views(views)
            names = {view.name for view in (*views, *self.leaving(name))}
            baselines = {key: one for key, one in self._all_baselines.items() if key not in names}
            with self._store.database.write() as connection:
                set_baselines(connection, baselines)
                record_change(connection, author, "proof", name, None, proof)
            self._use(self._products, baselines)

    def _use(self, products: dict[str, Product], baselines: dict[str, Baseline]) -> None:
        """The line reads only `_live`, which is replaced in one step."""
        waiting = {name: one for name, one in baselines.items() if not one.is_removed}
        self._live: dict[str, Product] = products | {
            name: one.live(products.get(name, one.settings)) for name, one in waiting.items()
        }
        self._products: dict[str, Product] = products
        self._all_baselines = baselines
        self.baselines: dict[str, Baseline] = waiting

    def save(self, product: Product, author: str = THE_STATION) -> Product:
        """Add a product, or replace the one of its name. Returns it with its new version."""
        return self.apply(ProductEdit([product]), author)[0]

    def _after(self, saved: Sequence[Product], removed: Sequence[str]) -> dict[str, Product]:
        kept = {name: one for name, one in self._products.items() if name not in removed}
        return kept | {one.name: one for one in saved}

    def activate(self, name: str, author: str = THE_STATION) -> None:
        """Put a product on the line. It is loaded first, so that no board waits for that."""
        with self.editing:
            for view in self.live_views(name := self.named(name).name):
                self.prepare(self.load_settings(view).recipe)
            self._store.products.activate(name, author)
            self.active = name

    def remove(self, name: str, author: str = THE_STATION) -> None:
        """Remove a product and its views, or a view once that is proved to lose no known fault.

        Raises `DataError` for the product on the line.
        """
        with self.editing:
            if self.get(name).name == self.active:
                raise DataError(f"{name} is on the line; switch to another product first")
            names = [view.name for view in self.views(name)][::-1]
            self.apply(ProductEdit(removed=names, views_wait=bool(self.get(name).view_of)), author)

    def _load_finder(self, panel: Panel, scale: float) -> PanelFinder:
        path = self._store.images.golden_path(panel.picture)
        return PanelFinder(panel, Frame.of_file(path), scale)

    def _load_golden(self, name: str) -> Recipe:
        return Recipe.of_file(self._store.images.golden_path(name))


def _views_in(products: Mapping[str, Product], name: str) -> list[Product]:
    if name not in products:
        raise DataError(f"no product is called {name}")
    further = (one for one in products.values() if one.view_of == name)
    return [products[name], *sorted(further, key=lambda one: one.name)]


def _check_views(views: Sequence[Product]) -> None:
    """Pictures are joined by their views' names, so one with no name of its own passes alone."""
    if len(views) > MAX_VIEWS:
        raise DataError(f"a product has at most {MAX_VIEWS} views")
    names = [view.view for view in views]
    if len(views) > 1 and not all(names):
        raise DataError(f"each view of {views[0].name} needs a name")
    if twice := [name for name in names if names.count(name) > 1]:
        raise DataError(f"{views[0].name} has a view called {twice[0]} already")
