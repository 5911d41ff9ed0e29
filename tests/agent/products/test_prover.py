"""A change is proved on the product's labelled boards before it inspects any."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from agent.products.proof import lost_faults
from agent.store import Store
from agent.store.cleanup import clean_up
from agent.store.label_rows import Label
from agent.store.products import Product
from boards.boxes import Boxes
from boards.images import decode_image, encode_image
from boards.samples import STARTER_CLASSES
from models.folder import STARTER, ModelFolder
from models.inspector import Inspection
from rig.mosquitto import wait_for
from tests.support.federation import nudged_starter
from tests.support.station import board_file, defective, running_station, station_config, stored
from tests.support.teaching import STAIN, STAIN_ZONE, add_good, proof, stained, teaching

PRODUCT = "/api/products/default"
BLIND = {"thresholds": dict.fromkeys(STARTER_CLASSES, 0.99999)}


def confirm_calls(running, picture):
    board = running.inspect(picture)
    boxes = [{key: call[key] for key in ("label", "xyxy")} for call in board["defects"]]
    running.label(board, boxes).raise_for_status()
    return board


def test_a_harmless_change_goes_live_and_one_that_loses_a_fault_waits_for_a_person(tmp_path):
    with running_station(tmp_path) as running:
        faulty = confirm_calls(running, defective())
        running.label(running.inspect(board_file(1))).raise_for_status()
        harmless = running.send("PUT", PRODUCT, {"ignore": [[0, 0, 4, 4]]})
        last = proof(running)["last"]
        counts = [last[key] for key in ("outcome", "faulty", "caught", "good", "false_rejects")]
        assert counts == ["passed", 1, 1, 1, 0]

        running.send("PUT", PRODUCT, BLIND)
        at_once = running.inspect(defective())
        assert (at_once["verdict"], at_once["recipe_version"]) == ("fail", harmless["version"])
        held = proof(running, "held")["last"]
        assert [one["board"] for one in held["escapes"]] == [faulty["id"]]
        wait_for(lambda: "is held" in running.alarms().get("change", ""))
        assert "not on the line" in running.refusal("GET", f"{PRODUCT}/file")
        # What decides no verdict does not wait, and the change is proved again with it.
        running.send("PUT", f"{PRODUCT}/changeover", {"number": 7})
        assert running.inspect(defective(), product="7")["verdict"] == "fail"
        again = proof(running, "held")["last"]
    with running_station(tmp_path) as running:
        assert running.get(f"{PRODUCT}/proof")["last"] == again
        assert running.inspect(defective())["verdict"] == "fail"
        stale = running.refusal("POST", f"{PRODUCT}/proof/approve", proof=held["id"])
        assert "look at it again" in stale
        running.send("POST", f"{PRODUCT}/proof/approve", proof=again["id"])
        assert running.inspect(defective())["verdict"] == "pass"
        # A fault that already escapes is not the next change's doing.
        running.send("PUT", PRODUCT, BLIND | {"ignore": [[0, 0, 8, 8]]})
        assert proof(running)["last"]["caught"] == 0
        trail = running.get("/api/changes", kind="proof")["changes"][::-1]
        outcomes = [change["after"]["outcome"] for change in trail]
        assert outcomes == ["passed", "held", "held", "approved", "passed"]
        wait_for(lambda: "change" not in running.alarms())


def test_a_hold_lapses_with_the_label_that_caused_it(tmp_path):
    with running_station(tmp_path) as running:
        board = confirm_calls(running, defective())
        running.send("PUT", PRODUCT, BLIND)
        proof(running, "held")
        running.label(running.get(f"/api/boards/{board['id']}")).raise_for_status()
        assert proof(running)["last"]["outcome"] == "passed"


def test_a_critical_zone_is_not_widened_by_a_new_good_board_unless_that_is_confirmed(
    taught_folder, prompt_teaching
):
    with running_station(taught_folder) as running:
        before = running.send("PUT", PRODUCT, {"critical": [{"xyxy": STAIN_ZONE}]})
        (zone,) = running.send("PUT", PRODUCT, {"critical": before["critical"]})["critical"]
        on_the_line = wait_for(
            lambda: running.station.products.load("default").recipe.critical_limits
        )
        assert zone["limits"] and on_the_line == (zone["limits"],)
        add_good(running, stained(0), "stained.jpg").raise_for_status()
        held = proof(running, "held")["last"]
        assert ([one["name"] for one in held["widening"]], held["escapes"]) == (["stained.jpg"], [])
        assert running.inspect(stained(0))["reference"] == before["reference"]
        running.send("POST", f"{PRODUCT}/proof/discard")
        now = teaching(running)
        assert (now["reference"]["id"], len(now["good_boards"])) == (before["reference"], 4)


def test_removing_the_good_boards_one_by_one_stops_the_line_and_evades_no_proof(taught_folder):
    with running_station(taught_folder) as running:
        running.label(running.inspect(stained(1)), [STAIN]).raise_for_status()
        for board in running.get(f"{PRODUCT}/teaching")["good_boards"]:
            running.send("DELETE", f"{PRODUCT}/good-boards/{board['sha256']}")
        assert running.inspect(board_file(100))["verdict"] == "error"
        running.send("DELETE", f"{PRODUCT}/good-boards")  # the model alone sees no stain
        assert proof(running, "held")["last"]["escapes"]
        assert running.inspect(stained(1))["verdict"] == "error"


def test_discarding_brings_back_what_teaching_cleared_with_the_golden_board(tmp_path):
    length = {"start": [8, 8], "end": [408, 8], "length_mm": 40, "origin": [8, 8]}
    with running_station(tmp_path) as running:
        running.send("PUT", f"{PRODUCT}/golden", board_file(100))
        running.send("PUT", f"{PRODUCT}/geometry", length)
        confirm_calls(running, defective())
        products = running.station.products
        before = products.get("default")
        # As teaching leaves a product whose good boards do not match its golden board.
        products.save(replace(before, golden=None, geometry=None, notice="cleared", **BLIND))
        proof(running, "held")
        assert "x_mm" in running.inspect(defective())["defects"][0]
        running.send("POST", f"{PRODUCT}/proof/discard")
        assert replace(products.get("default"), version=before.version) == before


def test_a_model_that_loses_a_known_fault_is_named(tmp_path):
    with running_station(tmp_path) as running:
        confirm_calls(running, defective())
        same = nudged_starter(tmp_path / "same", 1e-6)
        blind = nudged_starter(tmp_path / "blind", 2e-6).with_thresholds(BLIND["thresholds"])
        prove = running.station.learning_port.prove_model
        assert [prove(model, lambda: False) for model in (same, blind)] == [[], ["default"]]
        (newest, _) = running.get("/api/changes", kind="model_proof")["changes"]
        assert (newest["after"]["model"], newest["after"]["outcome"]) == (blind.manifest.id, "held")


def test_a_model_that_must_go_live_at_once_is_proved_afterwards(tmp_path):
    blind = nudged_starter(tmp_path / "blind", 2e-6).with_thresholds(BLIND["thresholds"])
    with running_station(tmp_path / "state") as running:
        faulty = confirm_calls(running, defective())
    with running_station(tmp_path / "state", model=blind.path) as running:
        assert running.inspect(defective())["verdict"] == "pass"
        wait_for(lambda: "lets a known fault of default" in running.alarms().get("change", ""))
        lost = (status := proof(running))["last"]
        assert status["is_losing"] and [one["board"] for one in lost["escapes"]] == [faulty["id"]]
        running.send("POST", f"{PRODUCT}/proof/approve", proof=lost["id"])
        wait_for(lambda: "change" not in running.alarms())
        running.send(
            "POST", "/api/model/rollback", {"model": ModelFolder.open(STARTER).manifest.id}
        )
        assert running.inspect(defective())["verdict"] == "fail"
        wait_for(lambda: proof(running)["last"]["outcome"] == "passed")


def test_a_change_that_cannot_judge_the_known_faults_waits_for_a_person(tmp_path):
    with running_station(tmp_path) as running:
        running.send("PUT", f"{PRODUCT}/golden", board_file(100))
        faulty = confirm_calls(running, defective())
        other_design = encode_image(decode_image(board_file(100), "golden")[:, ::-1].copy())
        running.send("PUT", f"{PRODUCT}/golden", other_design)
        held = proof(running, "held")["last"]
        assert (held["caught"], [one["board"] for one in held["unjudged"]]) == (0, [faulty["id"]])
        assert running.inspect(defective())["verdict"] == "fail"
        running.send("POST", f"{PRODUCT}/proof/approve", proof=held["id"])
        # A board that already gets an error is not the next change's doing.
        running.send("PUT", PRODUCT, {"ignore": [[0, 0, 4, 4]]})
        assert proof(running)["last"]["outcome"] == "passed"

        # A lost file is no fault of a model's, which waits and is not refused.
        station = running.station
        station.store.images.golden_path(station.products.get("default").golden).unlink()
        model = nudged_starter(tmp_path / "same", 1e-6)
        assert station.learning_port.prove_model(model, lambda: False) == ["default"]
        (entry,) = running.get("/api/changes", kind="model_proof")["changes"]
        assert "golden" in entry["after"]["unjudged"][0]["reason"]


def test_views_that_are_removed_or_come_with_an_import_wait_for_the_proof(tmp_path):
    def on_the_line():
        return [view.view for view in running.station.products.live_views("default")]

    def saved():
        return [replace(view, version=0) for view in running.station.products.views("default")]

    with running_station(tmp_path) as running:
        running.send("POST", f"{PRODUCT}/views", {"view": "side", "first_view": "front"})
        file = running.http.get(f"{PRODUCT}/file").content
        running.send("DELETE", f"{PRODUCT} · side")
        running.send("POST", f"{PRODUCT}/views", {"view": "bottom", "first_view": "top"})
        with ThreadPoolExecutor(1) as pool:
            pool.submit(running.inspect, board_file(1), serial="A", view="top")
            running.inspect(defective(), serial="A", view="bottom")
        (faulty,) = wait_for(lambda: [one for one in running.boards() if one["view"] == "bottom"])
        boxes = [{key: call[key] for key in ("label", "xyxy")} for call in faulty["defects"]]
        running.label(faulty, boxes).raise_for_status()
        running.send("PUT", f"{PRODUCT}/changeover", {"number": 7})
        before = saved()

        running.send("DELETE", f"{PRODUCT} · bottom")
        assert [one["board"] for one in proof(running, "held")["last"]["escapes"]] == [faulty["id"]]
        assert on_the_line() == ["top", "bottom"]
        running.send("POST", f"{PRODUCT}/proof/discard")
        assert saved() == before

        running.send("PUT", "/api/product-file", file, replace=True)
        assert on_the_line() == ["top", "bottom"]
        assert [one["board"] for one in proof(running, "held")["last"]["escapes"]] == [faulty["id"]]
        running.send("POST", f"{PRODUCT}/proof/discard")
        assert (saved(), on_the_line()) == (before, ["top", "bottom"])
        assert running.get(f"{PRODUCT}/proof")["state"] == "live"
        running.send("PUT", "/api/product-file", file, replace=True)
    with running_station(tmp_path) as running:
        held = proof(running, "held")["last"]
        assert on_the_line() == ["top", "bottom"]
        running.send("POST", f"{PRODUCT}/proof/approve", proof=held["id"])
        assert on_the_line() == ["front", "side"] and not running.station.products.baselines
        assert saved()[0].number == 7


def test_a_removed_product_comes_back_with_its_change_still_held(tmp_path):
    def remove():
        running.send("DELETE", PRODUCT)
        return running.get("/api/changes", kind="product", subject="default")["changes"][0]["id"]

    with running_station(tmp_path) as running:
        products = running.station.products
        confirm_calls(running, defective())
        running.send("PUT", PRODUCT, BLIND)
        products.activate(products.save(Product("other")).name)
        removal = remove()
    with running_station(tmp_path) as running:
        assert "no product" in running.refusal("GET", PRODUCT + "/proof")
        running.send("POST", f"/api/changes/{removal}/restore", state="before")
        assert running.inspect(defective(), product="default")["verdict"] == "fail"
        assert proof(running, "held")["last"]["escapes"]
        remove()
        running.station.products.save(Product("default", scale=0.9))  # another of that name
        assert running.station.products.live("default").scale == 0.9


FIRST, SECOND = Boxes.of([[0, 0, 9, 9]], ["short"]), Boxes.of([[50, 50, 59, 59]], ["spur"])


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        (Inspection("fail", Boxes.join([FIRST, SECOND])), Inspection("fail", SECOND), 1),
        (Inspection("fail", SECOND), Inspection("fail", SECOND), 0),
        (Inspection("fail", SECOND), Inspection("pass"), 1),
        (Inspection("error"), Inspection("pass"), 1),
        (Inspection("pass"), Inspection("pass"), 0),
    ],
)
def test_a_fault_is_lost_if_its_call_goes_or_its_board_now_passes(before, after, lost):
    assert len(lost_faults(FIRST, before, after)) == lost


def test_the_challenge_set_outlasts_clean_up_and_holds_only_what_a_person_has_seen(tmp_path):
    store = Store(tmp_path)
    none = Boxes.of()
    for boxes, unseen in [(FIRST, none), (SECOND, FIRST), (none, FIRST), (none, none)]:
        label = Label("ann", 2.0, boxes, unseen_calls=unseen)
        store.labels.save(stored(store, "fail", time=1.0), label, 0)
    unlabelled = stored(store, "fail", time=1.0)
    while clean_up(store, station_config(tmp_path).storage, 1e10, lambda _: math.inf):
        pass
    boards = store.challenge_sets.of("default")
    assert [board.faults.labels for board in boards] == [("short",), ("spur",), ()]
    assert all(board.image.exists() for board in boards)
    assert not store.images.path(unlabelled.image).exists()
    assert not store.challenge_sets.has_faults(["other"])
