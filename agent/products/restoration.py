"""Putting a product's earlier settings back: saying what that would do, and then doing it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agent.products.registry import ProductRegistry
from agent.products.teacher import Teacher
from agent.store import Store
from agent.store.changes import PlannedChange
from agent.store.good_boards import StoredGoodBoard
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from boards.errors import DataError


@dataclass(frozen=True)
class _View:
    """One view, as it is today and as it is to be. `now` is None if it has been removed."""

    now: Product | None
    then: Product
    boards_now: Sequence[StoredGoodBoard]
    boards_then: Sequence[StoredGoodBoard]
    inspects_meanwhile: bool
    """A removed product inspects nothing, so its teaching can come after it is back."""


class Restoration:
    """Views with the settings and good boards that they are to get. Nothing is changed yet."""

    def __init__(
        self,
        store: Store,
        products: ProductRegistry,
        views: Sequence[Product],
        good_boards: Mapping[str, Sequence[StoredGoodBoard]],
    ) -> None:
        """Raises `DataError` if it cannot be. A view that is not in `good_boards` keeps its own."""
        self._store, self._products, self._good_boards = store, products, good_boards
        products.check(ProductEdit(views))
        self._views = [self._compared(view) for view in views]
        for view in self._views:
            if view.inspects_meanwhile and view.then.reference and not view.boards_then:
                raise DataError(f"those good boards of {view.then.name} are all labelled defective")

    def steps(self) -> Iterator[PlannedChange]:
        """What it would change, as the audit trail would record it."""
        for view in self._views:
            name, before, after = (
                view.then.name,
                view.now and view.now.snapshot(),
                view.then.snapshot(),
            )
            if before != after:
                yield PlannedChange("product", name, before, after)
            removed = _only_in(view.boards_now, view.boards_then)
            added = _only_in(view.boards_then, view.boards_now)
            if removed or added:
                yield PlannedChange("good_boards", name, removed, added)

    def consequences(self) -> Iterator[str]:
        """What it would mean for the line, in sentences."""
        for view in self._views:
            now, then, name = view.now, view.then, view.then.name
            if self._is_taught_first(view):
                yield f"{name} is taught again first. Nothing changes until that has succeeded."
            elif self._is_lost(then) or (then.from_good_boards and not then.golden):
                yield f"Boards of {name} will not be inspected until it is taught."
            elif now and then.reference and (now.scale, now.outline) != (then.scale, then.outline):
                yield f"{name} is then taught again."
            if now and now.golden and not (then.golden or then.from_good_boards):
                yield f"The model alone will judge {name}, and pass faults that it does not know."
            elif now and now.reference and not then.reference and then.golden:
                yield f"{name} will be compared with one golden board, and not with good boards."

    def apply(self, teacher: Teacher, author: str) -> None:
        """Store it as a new version, whole or not at all. Call it inside `keeping_files`.

        An earlier reference is taught again first, while today's goes on inspecting.
        """
        products, saved, references = self._products, [], []
        for view in self._views:
            wanted = view.then
            if self._is_taught_first(view):
                wanted, reference = teacher.teach_ahead(wanted, view.boards_then)
                references.append(reference)
            if view.inspects_meanwhile and wanted.name in self._good_boards:
                products.preload_views([wanted])
            saved.append(wanted)
        with products.editing:
            for view in self._views:
                if self._compared(view.then) != view:
                    raise DataError(f"{view.then.name} was changed meanwhile, and stays as it is")
            edit = ProductEdit(saved, (), self._good_boards, references, is_restore=True)
            products.apply(edit, author)
        for wanted in saved:
            teacher.retry(wanted.name)

    def _compared(self, then: Product) -> _View:
        boards = self._store.good_boards.of(then.name)
        return _View(
            self._products.find(then.name),
            then,
            boards,
            self._good_boards.get(then.name, boards),
            self._products.find(then.view_of or then.name) is not None,
        )

    def _is_lost(self, view: Product) -> bool:
        return bool(view.reference and self._products.references.is_lost(view.reference))

    def _is_taught_first(self, view: _View) -> bool:
        gets_boards = view.then.name in self._good_boards
        return view.inspects_meanwhile and gets_boards and self._is_lost(view.then)


def _only_in(pictures: Sequence[StoredGoodBoard], others: Sequence[StoredGoodBoard]) -> list[str]:
    hashes = {one.sha256 for one in others}
    return [one.name for one in pictures if one.sha256 not in hashes]
