"""A product's earlier settings, and working out what it takes to go back to them."""

from dataclasses import replace
from typing import Literal

from agent.products.merging import merge
from agent.products.registry import ProductRegistry
from agent.products.restoration import Restoration
from agent.products.settings_check import check_layout, check_settings
from agent.store import Store
from agent.store.changes import Change
from agent.store.good_boards import StoredGoodBoard
from agent.store.products import Product
from agent.store.references import ReferenceVersion
from boards.errors import DataError
from models.folder import Manifest

BeforeOrAfter = Literal["before", "after"]


def product_at(store: Store, products: ProductRegistry, name: str, version: int | None) -> Product:
    """The settings of a version. Before any recorded one, they are the earliest that are known."""
    change = store.changes.get(version) if version else store.changes.first("product", name)
    if version and not (change and (change.kind, change.subject) == ("product", name)):
        raise DataError(f"{name} has no version {version}")
    snapshot = change and (change.after if version else change.before or change.after)
    return Product.from_snapshot(snapshot) if snapshot else products.get(name)


def plan_restore(
    store: Store, products: ProductRegistry, change: Change, state: BeforeOrAfter, author: str
) -> Restoration:
    """Plan to bring back all settings and good boards from one side of a change.

    No view is ever removed by this.
    """
    views, good_boards = [], {}
    for wanted in _views_to_restore(store, products, change, state):
        view, good_boards[wanted.name] = _with_its_boards(store, products, wanted, author)
        views.append(view)
    return Restoration(store, products, views, good_boards)


def plan_undo(
    store: Store, products: ProductRegistry, model: Manifest, change: Change, author: str
) -> Restoration:
    """Plan to take back one change, with those made together with it, and to keep later ones.

    Raises `DataError` if a later change altered the same setting. No view is ever removed.
    """
    if change.before is None:
        raise DataError(f"{change.subject} was created by this change. Remove it on Products.")
    if change.after is None and products.find(change.subject):
        raise DataError(f"{change.subject} is back already.")
    batch = store.changes.made_with(change)
    if not any(one.after for one in batch if one.kind == "product"):  # a removal
        return plan_restore(store, products, change, "before", author)
    views, good_boards = [], {}
    for one in batch:
        today = products.find(one.subject)
        if one.kind != "product" or not one.before or (today and not one.after):
            continue
        view = Product.from_snapshot(one.before)
        if one.after:
            view = _without_change(store, products.get(one.subject), one, batch)
        if not one.after or _changed_teaching(one, batch):
            view, good_boards[view.name] = _with_its_boards(store, products, view, author)
        elif today:
            check_layout(today, view)
            check_settings(view, model, store)
        if today and len(products.views(today.name)) > 1:  # beside other views it needs a name
            view = replace(view, view=view.view or today.view)
        views.append(view)
    return Restoration(store, products, views, good_boards)


def _without_change(store: Store, today: Product, change: Change, batch: list[Change]) -> Product:
    """Today's settings, but for those that this change made."""
    before, after = map(Product.from_snapshot, (change.before, change.after))
    if _changed_teaching(change, batch):
        boards = store.changes.latest("good_boards", today.name)
        if boards and boards.id > batch[-1].id:
            raise _changed_again("the good boards")
        # The reference and its golden picture follow from the good boards, which go back too.
        today = replace(today, golden=before.golden, reference=before.reference)
        today = replace(today, from_good_boards=before.from_good_boards)
    merged = merge(after, before, today)
    if merged.conflicts:
        raise _changed_again(", ".join(merged.conflicts))
    return merged.product if today.reference else replace(merged.product, outline=None)


def _changed_teaching(change: Change, batch: list[Change]) -> bool:
    """Whether a change to a product's settings came with other good boards or another reference."""
    if any((one.kind, one.subject) == ("good_boards", change.subject) for one in batch):
        return True
    return any(change.before[key] != change.after[key] for key in ("reference", "from_good_boards"))


def _changed_again(settings: str) -> DataError:
    return DataError(
        f"A later change altered {settings} again. Take that back first, or restore a version."
    )


def _views_to_restore(
    store: Store, products: ProductRegistry, change: Change, state: BeforeOrAfter
) -> list[Product]:
    """What was changed together, and the views that the product had then and lacks now.

    A removed product also gets the views that were removed with it. A further view of a product
    that is still there is restored alone.
    """
    name, changes = change.subject, store.changes
    batch = changes.made_with(change)
    moments = [batch[0].id - 1 if state == "before" else batch[-1].id]
    if not products.find(name):
        moments.insert(0, changes.made_with(changes.latest("product", name) or change)[0].id - 1)
    views = (view for moment in moments for view in changes.views_at(name, moment))
    snapshots = {view.subject: view.after for view in views if not products.find(view.subject)}
    is_one_view = products.find(getattr(change, state).get("view_of", ""))
    for one in [change] if is_one_view else batch:
        if one.kind == "product" and getattr(one, state):
            snapshots[one.subject] = getattr(one, state)
    wanted = {key: Product.from_snapshot(snapshots[key]) for key in sorted(snapshots)}
    for first in {one.view_of for one in (*products.all(), *wanted.values())} & wanted.keys():
        # Settings from before the product had views lack a name for its own view, which needs one
        # beside the others.
        today = products.find(first)
        view = wanted[first].view or (today and today.view) or changes.last_view_name(first)
        wanted[first] = replace(wanted[first], view=view)
    return list(wanted.values())


def _with_its_boards(
    store: Store, products: ProductRegistry, wanted: Product, author: str
) -> tuple[Product, list[StoredGoodBoard]]:
    """Earlier settings with the reference that suits them best, and their good boards."""
    now, good = products.find(wanted.name) or Product(wanted.name), store.good_boards
    then = store.references.get(wanted.name, wanted.reference)
    if then is None and wanted.from_good_boards:
        # The product was still being taught then, so today's good boards are the best match.
        golden = now.golden if now.reference else wanted.golden
        return replace(wanted, reference=now.reference, golden=golden), good.of(wanted.name)
    if then is None:
        return wanted, []
    if _serves_as_well(store.references.get(now.name, now.reference), then, now, wanted):
        wanted = replace(wanted, reference=now.reference)
    return wanted, good_boards_of(then, store, author)


def good_boards_of(version: ReferenceVersion, store: Store, author: str) -> list[StoredGoodBoard]:
    """The boards that a reference was taught from, but for those since labelled defective."""
    good = store.good_boards
    return [
        StoredGoodBoard.new(
            one.sha256, good.file_of(one.sha256).suffix, one.name, author, one.confirmed
        )
        for one in version.boards
        if not good.is_labelled_defective(one.sha256)
    ]


def _serves_as_well(
    present: ReferenceVersion | None, then: ReferenceVersion, now: Product, wanted: Product
) -> bool:
    """Whether today's reference differs only by the model that it was taught with."""
    return (
        present is not None
        and {(one.sha256, one.confirmed) for one in present.boards}
        == {(one.sha256, one.confirmed) for one in then.boards}
        and (now.golden, now.outline, now.scale) == (wanted.golden, wanted.outline, wanted.scale)
    )
