"""A product's earlier settings, and putting them back."""

from dataclasses import replace
from typing import Literal

from agent.products.registry import ProductRegistry
from agent.products.teacher import Teacher
from agent.store import Store
from agent.store.changes import Change
from agent.store.good_boards import GoodPicture
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from agent.store.references import ReferenceVersion
from boards.errors import DataError

State = Literal["before", "after"]


def product_at(store: Store, products: ProductRegistry, name: str, version: int | None) -> Product:
    """The settings of a version. Before any recorded one, they are the earliest that are known."""
    change = store.changes.get(version) if version else store.changes.first("product", name)
    snapshot = change and (change.after if version else change.before or change.after)
    return Product.from_snapshot(snapshot) if snapshot else products.get(name)


def restore_product(
    store: Store,
    products: ProductRegistry,
    teacher: Teacher,
    change: Change,
    state: State,
    author: str,
) -> None:
    """Make the settings from one side of a change today's, as a new version.

    No view is ever removed by this. An earlier reference is taught again first, while today's
    goes on inspecting, and nothing changes if that fails.
    """
    with products.keeping_files():
        wanted = _views_to_restore(store, products, change, state)
        products.check(ProductEdit(wanted))
        views, good_boards, versions = [], {}, []
        for view in wanted:
            view, good_boards[view.name] = _with_its_boards(store, products, view, author)
            # A removed product inspects nothing meanwhile, so its teaching can come afterwards.
            if products.find(view.view_of or view.name) and view.reference:
                if not good_boards[view.name]:
                    raise DataError(f"those good boards of {view.name} are all labelled defective")
                if products.references.is_lost(view.reference):
                    view, version = teacher.teach_ahead(view, good_boards[view.name])
                    versions.append(version)
                products.preload_views([view])
            views.append(view)
        products.apply(ProductEdit(views, good_boards=good_boards, references=versions), author)
    for view in views:
        teacher.retry(view.name)


def _views_to_restore(
    store: Store, products: ProductRegistry, change: Change, state: State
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
        # Settings from before it had views give its own no name, which it needs beside the others.
        today = products.find(first)
        view = wanted[first].view or (today and today.view) or changes.last_view_name(first)
        wanted[first] = replace(wanted[first], view=view)
    return list(wanted.values())


def _with_its_boards(
    store: Store, products: ProductRegistry, wanted: Product, author: str
) -> tuple[Product, list[GoodPicture]]:
    """Earlier settings with the reference that suits them best, and their good boards."""
    now, good = products.find(wanted.name) or Product(wanted.name), store.good_boards
    then = store.references.get(wanted.name, wanted.reference)
    if then is None and wanted.from_good_boards:
        # It was still being taught, so the boards that it has today are the nearest to that.
        golden = now.golden if now.reference else wanted.golden
        return replace(wanted, reference=now.reference, golden=golden), good.of(wanted.name)
    if then is None:
        return wanted, []
    if _serves_as_well(store.references.get(now.name, now.reference), then, now, wanted):
        wanted = replace(wanted, reference=now.reference)
    return wanted, [
        GoodPicture.new(
            one.sha256, good.file_of(one.sha256).suffix, one.name, author, one.confirmed
        )
        for one in then.boards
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
