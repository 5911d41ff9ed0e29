"""New names, renames, the gallery and undo, through the routes."""

import csv
import io
from contextlib import closing

import pytest

from agent.labelling.import_export import station_labels
from agent.learning.selection import with_classes
from agent.store import Store
from boards.images import encode_image
from boards.samples import STARTER_CLASSES
from boards.synthetic.unnamed import paint_fault
from tests.support.mes import in_outbox, stopped_broker
from tests.support.station import board_image, defective, record, running_station, stored
from tests.support.teaching import GOOD, stained

BOX = [100, 100, 120, 120]


@pytest.fixture
def running(tmp_path):
    with running_station(tmp_path, mqtt=stopped_broker()) as running:
        yield running


def queued(running, calls=(("unknown", 100, 100),), **fields):
    return stored(running.station.store, "fail", calls, **{"priority": 1} | fields).to_json()


def name(running, board, label):
    return running.label(board, [{"label": label, "xyxy": BOX}], new_names=True)


def undo(running, board, label):
    labels = [{"board": board["id"], "revision": label["revision"]}]
    return running.http.post("/api/labels/undo", json={"labels": labels})


def states(running):
    return {one["name"]: one["state"] for one in running.get("/api/names")["names"]}


def test_a_new_name_is_counted_searched_and_exported_and_never_taught_as_background(running):
    first, second = queued(running), queued(running)
    assert name(running, first, "Solder Splash").json()["boxes"][0]["label"] == "solder_splash"
    assert name(running, second, "solder-splash ").is_success
    assert states(running).items() - dict.fromkeys(STARTER_CLASSES, "class").items() == {
        ("solder_splash", "proposed")
    }
    assert running.get("/api/quality")["labelled"] == [{"label": "solder_splash", "defects": 2}]
    assert len(running.boards(label="solder_splash")) == 2
    rows = csv.DictReader(io.StringIO(running.http.get("/api/boards.csv").text))
    assert [row["labelled_classes"] for row in rows] == ["solder_splash:1"] * 2
    assert station_labels(running.station.store, STARTER_CLASSES).classes[-1] == "solder_splash"
    boards = running.station.learning_port.labelled_boards()
    assert with_classes(boards, STARTER_CLASSES) == []
    assert len(with_classes(boards, [*STARTER_CLASSES, "solder_splash"])) == 2


@pytest.mark.parametrize(
    ("text", "similar", "new"),
    [
        ("mousebite", ["mouse_bite"], None),
        ("short circuit", ["short"], None),
        ("spurr", ["spur"], "spurr"),
        ("ball", [], "ball"),
        ("a/b", [], None),
    ],
)
def test_names_in_use_come_first(running, text, similar, new):
    found = running.get("/api/names/like", text=text)
    assert (found["similar"][:1], found["new"], bool(found["problem"])) == (
        similar,
        new,
        text == "a/b",
    )


def test_renaming_and_merging_keep_the_history_and_can_be_taken_back(running):
    board = queued(running)
    name(running, board, "splsh")
    running.send("POST", "/api/names/rename", {"name": "splsh", "to": "splash"})
    merge = running.send("POST", "/api/names/rename", {"name": "splash", "to": "spur"})
    assert running.get(f"/api/boards/{board['id']}")["labels"][0]["boxes"][0]["label"] == "spur"
    assert running.station.store.labels.log(board["id"])[0].boxes.labels == ("splsh",)
    assert [one["id"] for one in running.boards(label="spur")] == [board["id"]]
    running.send("POST", f"/api/changes/{merge['change']}/restore", state="before")
    assert "splash" in states(running)
    running.send("POST", "/api/names/rename", {"name": "splash", "to": "splsh"})
    assert "splsh" in states(running) and "splash" not in states(running)
    assert "cannot be renamed" in running.refusal(
        "POST", "/api/names/rename", {"name": "spur", "to": "unknown"}
    )


def test_a_renamed_class_is_called_by_its_new_name_and_still_trains(running):
    old = running.inspect(defective())["defects"][0]["label"]
    running.send("POST", "/api/names/rename", {"name": old, "to": "whisker"})
    board = running.inspect(defective())
    assert board["defects"][0]["label"] == "whisker" and len(running.boards(label="whisker")) == 2
    name(running, board, "whisker")
    (trained,) = running.station.learning_port.labelled_boards()
    assert trained.sample.boxes.labels == (old,)
    assert trained.sample.annotated_classes == set(STARTER_CLASSES)


def test_undo_restores_the_label_the_queue_and_the_plants_decision(running, tmp_path):
    _, board, _ = (queued(running, priority=priority) for priority in (3, 2, 1))

    def state():
        shown = running.get(f"/api/boards/{board['id']}")
        return (
            shown,
            running.get("/api/queue"),
            running.get("/api/status")["alerts"],
            running.get("/api/quality")["models"],
        )

    unlabelled, first = state(), name(running, board, "spur").json()
    labelled, second = state(), running.label(board | first).json()
    assert undo(running, board, first).status_code == 409
    assert undo(running, board, second).is_success and state() == labelled
    assert undo(running, board, first).is_success and state() == unlabelled
    told = [
        (one["decision"], one["correction"], one["withdrawn"])
        for one in in_outbox(running, "decision")
    ]
    assert told == [
        ("fail", False, False),
        ("pass", True, False),
        ("fail", True, False),
        ("fail", True, True),
    ]
    assert not running.station.learning_port.labelled_boards()


def test_an_undone_label_stays_undone_when_the_database_is_rebuilt_from_the_copies(tmp_path):
    with running_station(tmp_path) as running:
        kept, board = queued(running), queued(running)
        name(running, kept, "splash")
        undo(running, board, running.label(board).json())
    for path in (tmp_path / "state").glob("station.db*"):
        path.unlink()
    with closing(Store(tmp_path / "state")) as store:
        store.labels.reconcile_copies()
        assert (store.labels.count(), store.queue.count()) == (1, 1)
        assert store.names.states() == {"splash": "proposed"}


def test_undo_puts_the_good_boards_back_too(taught_folder):
    with running_station(taught_folder) as running:
        running.station.teacher.stop()

        def good():
            return {one.sha256 for one in running.station.store.good_boards.of("default")}

        before, taught_from, cleared = good(), running.inspect(GOOD), running.inspect(stained())
        labels = [name(running, taught_from, "spur").json(), running.label(cleared).json()]
        running.send("POST", "/api/products/default/good-boards", board=cleared["id"])
        assert len(good() ^ before) == 2
        for board, label in zip((taught_from, cleared), labels, strict=True):
            undo(running, board, label).raise_for_status()
        assert good() == before


def test_the_gallery_puts_look_alikes_together_and_names_many_at_once(running, backbone):
    store, kinds = running.station.store, {}
    golden = store.images.add_golden(encode_image(board_image()))
    for seed in range(18):
        image, truth = paint_fault(
            board_image(), kind := ("splash", "hair", "stain")[seed % 3], seed
        )
        called = record("fail", golden=golden, to_frame=[[1, 0, 0], [0, 1, 0]], priority=1)
        vars(called).update(
            defects=truth.of(truth.xyxy, ["unknown"], [0.7]),
            image=store.images.add(str(seed), encode_image(image)),
        )
        kinds[store.boards.add(called).id] = kind
    groups = running.get("/api/gallery", name="unknown")["groups"]
    found = [[kinds[item["board"]] for item in group] for group in groups]
    in_place = sum(max(map(group.count, group)) for group in found)
    assert in_place >= 16 and len(groups) <= 6, found

    chosen = [{key: item[key] for key in ("board", "revision", "index")} for item in groups[0]]
    running.label({"id": chosen[0]["board"], "revision": 0})
    done = running.send("POST", "/api/gallery", {"boxes": chosen, "name": "Blob"})
    assert (done["name"], done["changed"], len(done["refused"])) == ("blob", len(chosen) - 1, 1)
    assert (
        sum(map(len, running.get("/api/gallery", name="blob", which="labelled")["groups"]))
        == done["changed"]
    )
    running.send("POST", "/api/labels/undo", {"labels": done["saved"]})
    assert "blob" not in states(running)


def test_a_board_with_calls_that_nobody_saw_stays_queued_and_does_not_train(running):
    board = queued(running, [("unknown", 100, 100), ("short", 300, 200)])
    box = {"board": board["id"], "revision": 0, "index": 0}
    (saved,) = running.send("POST", "/api/gallery", {"boxes": [box], "name": None})["saved"]
    assert running.get("/api/queue")["waiting"] == 1
    assert not running.station.learning_port.labelled_boards()
    assert not in_outbox(running, "decision") and running.get("/api/status")["alerts"] == 1
    assert running.get("/api/quality")["labelled"] == []
    (label,) = running.get(f"/api/boards/{board['id']}")["labels"]
    assert (label["boxes"], len(label["unseen_calls"]), label["decides"]) == ([], 1, False)
    (row,) = csv.DictReader(io.StringIO(running.http.get("/api/boards.csv").text))
    assert (row["decision"], row["labelled_by"], row["labelled_classes"]) == ("", "", "")
    assert not any(running.get("/api/gallery", name="unknown")["groups"])
    ((item,),) = running.get("/api/gallery", name="short", which="calls")["groups"]
    assert (item["revision"], item["labelled"]) == (saved["revision"], False)
    running.send(
        "POST", "/api/gallery", {"boxes": [box | {"revision": saved["revision"]}], "name": "short"}
    )
    assert running.get("/api/queue")["waiting"] == 0
    assert len(running.station.learning_port.labelled_boards()) == 1
    undo(running, board, running.get(f"/api/boards/{board['id']}"))
    assert running.get("/api/queue")["waiting"] == 1
    told = [(one["correction"], one["withdrawn"]) for one in in_outbox(running, "decision")]
    assert told == [(False, False), (True, True)]


def test_a_number_key_keeps_its_name_through_new_names_renames_merges_and_restarts(tmp_path):
    keys = {str(key): name for key, name in enumerate(STARTER_CLASSES, 1)}
    with running_station(tmp_path) as running:
        for key, new in [("8", "whisker"), ("9", "blob"), (None, "ash")]:
            name(running, queued(running), new)
            keys |= {key: new} if key else {}
            assert running.get("/api/names/keys") == keys
        for key, to in [("8", "a_hair"), ("2", "spur")]:
            running.send("POST", "/api/names/rename", {"name": keys[key], "to": to})
            keys[key] = to
    with running_station(tmp_path) as running:
        assert running.get("/api/names/keys") == keys


def test_another_threshold_is_judged_on_the_reviewed_boards_as_qualify_would(running):
    def reviewed(score, good, verdict="fail", **fields):
        board = queued(running, [("spur", 100, 100)], **fields)
        with running.station.store.database.write() as connection:
            sql = "UPDATE boards SET verdict = ?, defects = replace(defects, '0.9', ?) WHERE id = ?"
            connection.execute(sql, (verdict, str(score), board["id"]))
        running.label(board, [] if good else [{"label": "spur", "xyxy": BOX}])

    for score, good, verdict in [
        (0.55, True, "fail"),
        (0.65, False, "fail"),
        (0.85, False, "fail"),
        (0.1, True, "error"),
    ]:
        reviewed(score, good, verdict)
    rows = {
        row["setting"]: row for row in running.get("/api/quality/what-if", label="spur")["rows"]
    }
    counted = {
        at: (rows[at]["false_rejects"]["mistakes"], rows[at]["escapes"]["mistakes"])
        for at in (0.5, 0.6, 0.7, 0.9)
    }
    assert counted == {0.5: (2, 0), 0.6: (1, 0), 0.7: (1, 1), 0.9: (1, 2)}
    assert rows[0.6]["escapes"] == {
        "mistakes": 0,
        "boards": 2,
        "bound": pytest.approx(1 - 0.05**0.5),
    }


def test_a_cleared_large_fault_is_no_false_call_of_the_name_that_it_was_given(running):
    calls = [("short", 100, 100), ("spur", 300, 200)]
    label = running.label(queued(running, calls, found_as=["large_fault", "spur"])).json()
    assert [one["label"] for one in label["false_calls"]] == ["spur"]
