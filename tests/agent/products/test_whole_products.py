"""A product changes whole or not at all, and inspects without a gap meanwhile."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from agent.store.migrations import MIGRATIONS
from agent.store.products import Product
from rig.mosquitto import wait_for
from service.database import Database
from service.errors import ServiceError
from tests.support.panels import lay_out, panel, png, side
from tests.support.station import board_file, running_station
from tests.support.teaching import GOOD, GOOD_SEEDS, add_good, stained, teaching

PRODUCT, BOTTOM = "/api/products/default", "default · bottom"
DEFECT = [{"label": "spur", "xyxy": [1, 1, 9, 9]}]


def without_weights(folder):
    return running_station(folder, inspection={"threads": 1, "backbone": folder / "nowhere"})


@pytest.fixture
def running(tmp_path):
    with without_weights(tmp_path) as running:
        yield running


def add_view(running, product="default", view="bottom"):
    running.send("POST", f"/api/products/{product}/views", {"view": view})


def newest(running, subject="default"):
    return running.get("/api/changes", kind="product", subject=subject)["changes"][0]["id"]


def restore(running, change_id, state="after"):
    running.send("POST", f"/api/changes/{change_id}/restore", state=state)


def whole(running, name="default"):
    """Each view's name, scale and good boards."""
    good = running.station.store.good_boards
    return [
        (view.view, view.scale, [one.name for one in good.of(view.name)])
        for view in running.station.products.views(name)
    ]


def top_alone(running, product="default"):
    return running.inspect(GOOD, product=product, view="top")["verdict"]


def two_versions(running):
    """The file of one version of a product with two views, which then becomes another."""
    add_view(running)
    for name in ("default", BOTTOM):
        running.send("PUT", f"/api/products/{name}", {"scale": 0.9})
        for seed in (1, 2):
            add_good(running, board_file(seed), f"{seed}.jpg", name)
    file, filed = running.http.get(f"{PRODUCT}/file").content, whole(running)
    for name in ("default", BOTTOM):
        running.send("PUT", f"/api/products/{name}", {"scale": 0.8})
        add_good(running, board_file(3), "3.jpg", name)
    return file, filed


def test_nobody_sees_half_an_import(running):
    file, new = two_versions(running)
    old, seen = whole(running), []
    writer = running.station.store.database._writer
    writer.set_trace_callback(lambda _: seen.append(whole(running)))
    running.send("PUT", "/api/product-file", file, replace=True)
    writer.set_trace_callback(None)
    assert old in seen and all(one in (old, new) for one in seen)
    assert whole(running) == new


def test_an_import_whose_last_write_fails_leaves_the_old_product(tmp_path):
    with without_weights(tmp_path) as running:
        file, _ = two_versions(running)
        old = whole(running)
        with running.station.store.database.write() as connection:
            connection.execute("""CREATE TRIGGER fault BEFORE INSERT ON products
                                  WHEN new.view_of != ''
                                  BEGIN SELECT RAISE(ABORT, 'disk is full'); END""")
        reply = running.http.put("/api/product-file?replace=true", content=file)
        assert (reply.status_code, whole(running)) == (507, old)
    (left := tmp_path / "state/.incoming/of-a-killed-import").mkdir(parents=True)
    with without_weights(tmp_path) as running:
        assert whole(running) == old
        wait_for(lambda: not left.exists())


def test_undoing_an_import_brings_back_the_view_that_it_took(running):
    single = running.http.get(f"{PRODUCT}/file").content
    add_view(running)
    running.send("PUT", f"/api/products/{BOTTOM}", {"scale": 0.9})
    old = whole(running)
    running.send("PUT", "/api/product-file", single, replace=True)
    assert len(whole(running)) == 1
    restore(running, newest(running), "before")
    assert whole(running) == old


def test_a_version_from_before_a_view_keeps_the_view(running):
    running.send("PUT", PRODUCT, {"scale": 0.9})
    early = newest(running)
    running.send("PUT", PRODUCT, {"scale": 0.8})
    add_view(running)
    restore(running, early)
    assert whole(running) == [("top", 0.9, []), ("bottom", None, [])]
    assert top_alone(running) == "waiting"


@pytest.mark.parametrize("version", ["its removal", "its view's removal", "its first"])
def test_a_removed_product_comes_back_with_its_views(running, version):
    running.send("PUT", "/api/products/relay", {})
    first = newest(running, "relay")
    for view in ("side", "bottom"):
        add_view(running, "relay", view)
    running.send("DELETE", "/api/products/relay · side")
    running.send("DELETE", "/api/products/relay")
    if version == "its first":
        restore(running, first)
    else:
        restore(
            running, newest(running, "relay · bottom" if "view" in version else "relay"), "before"
        )
    assert [view for view, *_ in whole(running, "relay")] == ["top", "bottom"]
    assert top_alone(running, "relay") == "waiting"


def test_an_upgrade_names_a_first_view_and_finds_the_views_of_a_removed_product(tmp_path):
    bottom = Product("relay · bottom", view="bottom", view_of="relay")
    relay = Product("relay", view="top")
    with closing(Database(tmp_path / "state/station.db", MIGRATIONS[:7])) as old, old.write() as db:
        history = [(None, relay), (None, bottom), (bottom, None), (relay, None)]
        for sides in history:
            snapshots = [json.dumps(one and one.snapshot()) for one in sides]
            name = (sides[0] or sides[1]).name
            db.execute(
                "INSERT INTO changes VALUES (NULL, 5, 'ana', 'product', ?, ?, ?)",
                (name, *snapshots),
            )
        db.executemany(
            """INSERT INTO products (name, active, view, view_of, thresholds, ignore_zones)
               VALUES (?, ?, ?, ?, '{}', '[]')""",
            [("default", 1, "", ""), (BOTTOM, 0, "bottom", "default")],
        )
    with without_weights(tmp_path) as running:
        restore(running, 4, "before")
        assert [top_alone(running, name) for name in ("default", "relay")] == ["waiting"] * 2


def test_today_s_reference_inspects_until_the_restored_one_is_taught(
    taught_folder, prompt_teaching
):
    with running_station(taught_folder) as running:
        early, then = newest(running), teaching(running)["reference"]["id"]
        add_good(running, board_file(200))
        now = teaching(running)["reference"]["id"]
        wait_for(lambda: running.station.products.references.is_lost(then))
        with ThreadPoolExecutor(1) as other:
            restoring = other.submit(restore, running, early)
            teaching(running, "teaching")
            running.send("POST", f"{PRODUCT}/activate")
            boards = [running.inspect(stained())]
            restoring.result()
        boards.append(running.inspect(stained()))
        assert [(one["verdict"], one["reference"]) for one in boards] == [
            ("fail", now),
            ("fail", then),
        ]
        assert len(teaching(running)["good_boards"]) == len(GOOD_SEEDS)
        later = newest(running)
        wait_for(lambda: running.station.products.references.is_lost(now))
    with without_weights(taught_folder) as running:
        before = whole(running)
        refusal = running.refusal("POST", f"/api/changes/{later}/restore", state="before")
        assert ("could not be taught" in refusal, whole(running)) == (True, before)
        assert running.inspect(GOOD)["verdict"] == "pass"


def test_a_refused_good_panel_adds_none_of_its_boards(running, monkeypatch):
    picture, positions = panel(faulty={n: side(defects=n)[0] for n in range(1, 7)})
    lay_out(running, "six", picture, positions, golden=False)
    monkeypatch.setattr("agent.products.good_boards.MAX_BOARDS", 4)
    assert "4 is the most" in add_good(running, png(picture), product="six").text
    assert whole(running, "six") == [("", None, [])]
    assert not running.station.products.get("six").from_good_boards


def test_taking_out_the_last_good_board_does_not_leave_the_model_to_pass_boards(taught_folder):
    with without_weights(taught_folder) as running:
        for board in running.get(f"{PRODUCT}/teaching")["good_boards"]:
            running.send("DELETE", f"{PRODUCT}/good-boards/{board['sha256']}")
        assert running.inspect(stained())["verdict"] == "error"


def test_a_taught_station_that_lost_its_database_passes_no_board(taught_folder):
    for path in taught_folder.glob("state/station.db*"):
        path.unlink()
    with pytest.raises(ServiceError, match="the database is gone"), without_weights(taught_folder):
        pass
    (taught_folder / "state/has-database").unlink()
    with without_weights(taught_folder) as running:
        assert running.inspect(stained())["verdict"] == "error"


def test_a_reference_that_learned_a_defect_stops_if_it_cannot_be_replaced(
    taught_folder, prompt_teaching
):
    with without_weights(taught_folder) as running:
        running.label(running.inspect(GOOD), DEFECT).raise_for_status()
        wait_for(lambda: running.station.products.distrusted)
        board = running.inspect(GOOD)
        assert (board["verdict"], "learned a defective" in board["reason"]) == ("error", True)


def test_a_further_view_that_cannot_be_taught_raises_the_alarm(running, prompt_teaching):
    add_view(running)
    add_good(running, GOOD, product=BOTTOM)
    wait_for(lambda: BOTTOM in running.alarms().get("teaching", ""), 30)
