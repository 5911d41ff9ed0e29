"""A product's earlier settings, and putting them back."""

from contextlib import suppress
from dataclasses import replace

from agent.inspection.products import ProductRegistry
from agent.store import Store
from agent.store.products import Product
from agent.store.references import ReferenceVersion
from boards.errors import DataError
from boards.images import read_bytes
from models.reference import MAX_BOARDS


def product_at(store: Store, products: ProductRegistry, name: str, version: int | None) -> Product:
    """The settings of a version. Before any recorded one, they are the earliest that are known."""
    change = store.changes.get(version) if version else store.changes.first("product", name)
    snapshot = change and (change.after if version else change.before or change.after)
    return Product.from_snapshot(snapshot) if snapshot else products.get(name)


def restore_product(
    store: Store, products: ProductRegistry, wanted: Product, author: str
) -> Product:
    """Make earlier settings today's, as a new version. The teacher must then be woken.

    An earlier reference is taught again from its good boards, and no board passes until it is.
    """
    with products.editing:
        if wanted.view_of and not products.find(wanted.view_of):
            raise DataError(f"restore {wanted.view_of} first, which this is a view of")
        now = products.find(wanted.name) or Product(wanted.name)
        then = store.references.get(wanted.name, wanted.reference)
        if then is None and wanted.from_good_boards:
            # It was still being taught, so the boards that it has today are the nearest to that.
            golden = now.golden if now.reference else wanted.golden
            return products.save(replace(wanted, reference=now.reference, golden=golden), author)
        files = {
            one: read_bytes(store.good_boards.file_of(one.sha256))
            for one in (then.boards if then else ())
        }
        if then and _serves_as_well(
            store.references.get(now.name, now.reference), then, now, wanted
        ):
            wanted = replace(wanted, reference=now.reference)
        restored = products.save(wanted, author)
        for picture in store.good_boards.of(wanted.name):
            if picture.sha256 not in {board.sha256 for board in files}:
                store.good_boards.remove(wanted.name, picture.sha256, author)
        for board, data in files.items():
            with suppress(DataError):  # it has been labelled defective since, and stays out
                store.good_boards.add(wanted.name, data, board.name, author, MAX_BOARDS)
            if board.confirmed:
                store.good_boards.confirm(wanted.name, board.sha256, author)
        return restored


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
