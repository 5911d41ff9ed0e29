import json
import time
from contextlib import closing

import pytest

from agent.store import Store
from agent.store.boards import board_from_values, values_of
from agent.store.images import content_hash
from agent.store.label_rows import Label
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from boards.boxes import Boxes
from boards.errors import DataError
from tests.support.station import board_file, record


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield store


def add(store, seed, product="default", limit=10):
    good = store.good_boards
    new = good.admit(product, {f"{seed}.jpg": board_file(seed)}, "ana", limit)
    ProductEdit(good_boards={product: [*good.of(product), *new]}).commit(store.database, "ana", {})
    return bool(new)


def names(store, product="default"):
    return [picture.name for picture in store.good_boards.of(product)]


def files(store):
    store.good_boards.sweep()
    return {path.read_bytes() for path in store.images.path("good_boards").iterdir()}


def test_a_picture_counts_once_and_the_limit_is_named(store):
    assert [add(store, seed, limit=2) for seed in (2, 1, 2)] == [True, True, False]
    with pytest.raises(DataError, match=r"3\.jpg: default has 2 good boards, and 2 is the most"):
        add(store, 3, limit=2)
    assert names(store) == ["1.jpg", "2.jpg"]
    assert files(store) == {board_file(1), board_file(2)}


def test_adding_a_picture_again_mends_its_file(store):
    add(store, 1)
    store.good_boards.path(store.good_boards.of("default")[0]).write_bytes(b"rot")
    assert not add(store, 1)
    assert files(store) == {board_file(1)}


def test_a_file_stays_while_any_product_uses_it_or_no_row_names_it(store):
    store.products.save(Product("other"))
    for product in ("default", "other"):
        add(store, 1, product)
    store.images.path("good_boards/from-a-lost-database.jpg").write_bytes(board_file(2))
    ProductEdit(good_boards={"default": []}).commit(store.database, "ana", {})
    assert (names(store), names(store, "other")) == ([], ["1.jpg"])
    assert files(store) == {board_file(1), board_file(2)}
    ProductEdit(removed=["other"]).commit(store.database, "ana", {})
    assert files(store) == {board_file(2)}


def test_the_file_of_a_board_that_was_never_added_is_deleted(store):
    store.good_boards.admit("default", {"1.jpg": board_file(1)}, "ana", 10)
    assert (names(store), files(store)) == ([], set())


def test_only_the_latest_label_decides_whether_a_picture_may_be_good(store):
    image, digest = store.images.add("a", board_file(1)), content_hash(board_file(1))
    board = store.boards.add(record("fail", image=image, image_hash=digest))
    add(store, 1)
    defective = Label("ana", time.time(), Boxes.of([[1, 1, 9, 9]], ["unknown"]))
    revision = store.labels.save(board, defective, 0).revision
    assert names(store) == []
    with pytest.raises(DataError, match="is labelled defective"):
        add(store, 1)
    assert (names(store), files(store)) == ([], set())
    store.labels.save(board, Label("ana", time.time(), Boxes.of()), revision)
    assert add(store, 1)


def test_a_board_that_the_first_release_wrote_has_no_reference():
    values = json.loads(json.dumps(values_of(record(serial="old", reference="abc"))))
    assert board_from_values(values).reference == "abc"
    del values["reference"]
    board = board_from_values(values)
    assert (board.serial, board.reference) == ("old", None)
