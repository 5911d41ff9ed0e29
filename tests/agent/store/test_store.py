import time
from contextlib import closing

import pytest

from agent.config import StorageConfig
from agent.store import Store
from agent.store.boards import record_board
from agent.store.cleanup import clean_up
from agent.store.label_rows import Label
from agent.store.labels import LabelConflict
from agent.store.search import Search, query
from boards.boxes import Boxes
from boards.errors import DataError
from boards.samples import Sample
from tests.support.station import board_file, record, stored

DAY = 86_400
SPUR = Boxes.of([[10, 10, 30, 30]], ["spur"])


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "state")
    yield store
    store.close()


def label(store, board, boxes=SPUR, base=0, author="a"):
    return store.labels.save(board, Label(author, time.time(), boxes), base)


def clean_all(store, **settings):
    config = StorageConfig(**{"min_free_mb": 0} | settings)
    # As a station that has run for years would count them.
    sql = "SELECT ifnull(max(id), 0) FROM boards WHERE time < unixepoch() - ?"
    while clean_up(store, config, time.time(), lambda age: store.database.value(sql, (age,))):
        pass


def test_the_correction_trains_and_the_history_stays(store):
    board = stored(store, "fail", [("spur", 10, 10)], serial="S1")
    first = label(store, board, author="early")
    with pytest.raises(LabelConflict):
        label(store, board, Boxes.of(), base=0)
    label(store, board, Boxes.of(), base=first.revision, author="late")

    (labelled,) = store.labels.labelled()
    assert (labelled.key, labelled.revision, len(labelled.sample.boxes)) == ("S1", 2, 0)
    assert [one.author for one in store.labels.history(board.id)] == ["late", "early"]
    assert store.quality.by_model(0, "")[0]["false_rejects"] == 1


def test_importing_twice_adds_nothing(store, tmp_path):
    (tmp_path / "a.jpg").write_bytes(board_file(1))
    (tmp_path / "golden.jpg").write_bytes(board_file(2))
    sample = Sample(tmp_path / "a.jpg", SPUR, golden=tmp_path / "golden.jpg", group="p")
    assert [store.labels.import_sample(sample, "import") for _ in range(2)] == [True, False]

    (labelled,) = store.labels.labelled()
    assert labelled.sample.image.read_bytes() == board_file(1)
    assert labelled.sample.golden.read_bytes() == board_file(2)
    assert labelled.sample.boxes.to_json() == SPUR.to_json()
    assert store.queue.count() == store.alerts.count() == sum(store.quality.totals().values()) == 0


def test_a_retest_is_no_first_pass_and_an_error_is_no_first_try(store):
    for verdict, serial in [("fail", "A"), ("pass", "A"), ("error", "B"), ("pass", "B")]:
        store.boards.add(record(verdict, serial=serial))
    store.boards.add(record("pass"))
    store.boards.add(record("pass"))
    expected = {"passed": 4, "failed": 1, "errors": 1, "first_passed": 3, "first_failed": 1}
    expected["skipped"] = 0
    assert store.quality.totals() == expected


def test_escapes_count_sampled_passes_only(store):
    label(store, stored(store, sampled=True))
    label(store, stored(store, sampled=True), Boxes.of())
    label(store, stored(store))
    label(store, stored(store, "fail", [("short", 12, 12), ("spur", 200, 200)], model="m2"))
    newer, older = store.quality.by_model(0, "")
    assert (older["model"], older["sampled"], older["escapes"], older["missed"]) == ("m1", 2, 1, 2)
    assert (newer["calls"], newer["false_calls"], newer["false_rejects"]) == (2, 1, 0)


def test_the_heat_map_follows_the_product_not_the_frame(store):
    turned = [[-1, 0, 480], [0, -1, 360]]
    store.boards.add(record("fail", [("spur", 20, 20)]))
    store.boards.add(record("fail", [("spur", 440, 320)], to_frame=turned), golden_wh=(480, 360))
    assert store.quality.heat(0, "default", "") == [{"x": 4, "y": 5, "calls": 2}]
    assert store.quality.heat(0, "default", "short") == []
    assert store.quality.pareto(0, "") == [{"label": "spur", "calls": 2}]


@pytest.mark.parametrize(
    ("search", "serials"),
    [
        (Search(), ["B'%", "ab-2", "AB-1"]),
        (Search(serial="ab"), ["ab-2", "AB-1"]),
        (Search(serial="%"), []),
        (Search(serial="b'%"), ["B'%"]),
        (Search(serial="ab", names=("short",)), ["ab-2"]),
        (Search(serial="ab", until=150), ["AB-1"]),
        (Search(serial="ab", since=250), []),
        (Search(serial="ab", verdict="pass"), []),
        (Search(serial="ab", product="default", since=50), ["ab-2", "AB-1"]),
        (Search(names=("spur",)), ["ab-2", "AB-1"]),
        (Search(names=("spur",), verdict="pass"), []),
        (Search(names=("spur",), until=150), ["AB-1"]),
        (Search(verdict="fail", since=150), ["ab-2"]),
        (Search(product="other"), ["B'%"]),
    ],
)
@pytest.mark.parametrize("few", [0, 1, 100])
def test_search(store, search, serials, few, monkeypatch):
    monkeypatch.setattr("agent.store.search.FEW", few)
    store.boards.add(record("fail", [("spur", 1, 1), ("spur", 50, 50)], serial="AB-1", time=100))
    store.boards.add(record("fail", [("spur", 1, 1), ("short", 50, 50)], serial="ab-2", time=200))
    store.boards.add(record(serial="B'%", time=300, product="other"))
    assert [board.serial for board in store.boards.search(search, 10)] == serials
    assert [row["serial"] for row in store.boards.export(search)] == serials


@pytest.mark.parametrize(
    "rare", [{"verdict": "error"}, {"names": ("spur",)}, {"product": "old"}, {"until": 1.5}]
)
def test_a_rare_filter_spares_the_walk_over_every_serial(store, rare, monkeypatch):
    monkeypatch.setattr("agent.store.search.FEW", 10)
    with store.database.write() as connection:
        record_board(connection, record("error", serial="SN-0000", product="old", time=0))
        record_board(connection, record("fail", [("spur", 1, 1)], serial="SN-0001", time=1))
        for number in range(2, 500):
            record_board(connection, record(serial=f"SN-{number:04}", time=number))
    found, steps = counting_steps(store, Search("SN", **rare))
    assert len(found) == (2 if "until" in rare else 1)
    assert steps < 500


@pytest.mark.parametrize("common", [{"names": ("spur", "burr")}, {"lot": "wo-7"}])
def test_the_first_page_of_a_common_class_or_a_large_lot_reads_few_boards(store, common):
    with store.database.write() as connection:
        for number in range(500):
            record_board(connection, record("fail", [("spur", 1, 1)], time=number, lot="WO-7"))
    found, steps = counting_steps(store, Search(**common))
    assert [row["time"] for row in found] == [499, 498, 497]
    assert steps < 1500


def counting_steps(store, search):
    """The first three matches, and the steps of SQLite's virtual machine that they took."""
    steps, (sql, arguments) = [], query(store.database, search)
    with closing(store.database._connect()) as connection:
        connection.execute("SELECT 1 FROM boards LIMIT 1")  # loads the schema
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection.execute(f"{sql} LIMIT 3", arguments).fetchall(), len(steps)


@pytest.mark.parametrize("few", [0, 1, 100])
@pytest.mark.parametrize("narrower", [{}, {"serial": "s"}, {"lot": "wo-7"}, {"product": "default"}])
def test_a_class_finds_calls_and_labels_under_each_name_once(store, narrower, few, monkeypatch):
    monkeypatch.setattr("agent.store.search.FEW", few)
    calls = {1: ["spur", "burr"], 2: [], 3: ["burr"], 4: ["short"], 5: ["spur"], 6: ["short"]}
    for number, names in calls.items():
        verdict, found = "fail" if names else "pass", [(name, 1, 1) for name in names]
        board = stored(store, verdict, found, serial=f"S{number}", time=number, lot="WO-7")
        if number in (1, 2, 4):
            label(store, board)
    search = Search(names=("burr", "spur"), **narrower)
    assert [board.time for board in store.boards.search(search, 10)] == [5, 4, 3, 2, 1]
    assert [row["time"] for row in store.boards.export(search)] == [5, 4, 3, 2, 1]
    assert [board.time for board in store.boards.search(search, 2, offset=2)] == [3, 2]
    escapes = store.boards.search(Search(names=("spur",), verdict="pass", **narrower), 10)
    assert [board.serial for board in escapes] == ["S2"]


def test_a_lot_matches_in_any_case(store):
    for lot in ("WO-7", "wo-7", "WO-70"):
        label(store, stored(store, "fail", [("spur", 1, 1)], lot=lot))
    assert store.quality.totals(lot="Wo-7")["failed"] == 2
    assert store.quality.labelled(0, "", "Wo-7") == [{"label": "spur", "defects": 2}]
    assert len(store.labels.reviewed("default", 0, "Wo-7")) == 2


def test_a_board_with_no_serial_is_found_by_its_file_name(store):
    store.boards.add(record(source="Panel 7.jpg"))
    assert len(store.boards.search(Search(serial="panel"), 10)) == 1


def test_every_fifth_board_labelled_is_a_sampled_pass(store):
    for number in range(12):
        stored(store, "fail", priority=number)
        stored(store, sampled=True, priority=0)
    order = []
    for _ in range(10):
        (board,) = store.queue.head(1, store.labels.revision())
        order.append("sample" if board.sampled else board.priority)
        label(store, board)
    assert order == [11, 10, 9, 8, "sample", 7, 6, 5, 4, "sample"]


def test_clean_up_by_age_spares_labelled_boards(store):
    now = time.time()
    old_pass, old_fail = (stored(store, kind, time=now - 10 * DAY) for kind in ("pass", "fail"))
    ancient, labelled = (stored(store, "fail", [("spur", 1, 1)], time=1000) for _ in range(2))
    label(store, labelled)
    clean_all(store)

    boards = (old_pass, old_fail, ancient, labelled)
    assert [store.images.path(b.image).exists() for b in boards] == [False, True, False, True]
    assert [store.boards.get(b.id) is not None for b in boards] == [True, True, False, True]
    with pytest.raises(DataError, match="no stored image"):
        label(store, old_pass)


def test_clean_up_for_space_spares_labelled_and_new_boards(store):
    old, labelled = (stored(store, "fail", time=time.time() - DAY) for _ in range(2))
    new = stored(store)
    label(store, labelled)
    clean_all(store, min_free_mb=10**12)
    assert [store.images.path(b.image).exists() for b in (old, labelled, new)] == [
        False,
        True,
        True,
    ]


def test_clean_up_removes_nothing_without_the_database(store, tmp_path):
    image = store.images.path(stored(store, time=1000).image)
    for path in (tmp_path / "state").glob("station.db*"):
        path.unlink()
    clean_all(store, min_free_mb=10**12)
    clean_all(Store(tmp_path / "state"), min_free_mb=10**12)
    assert image.exists()
