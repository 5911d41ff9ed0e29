"""A change is proved on the product's labelled boards before it inspects any."""

import math
from dataclasses import replace

import pytest

from agent.products.proof import lost_faults
from agent.store import Store
from agent.store.cleanup import clean_up
from agent.store.label_rows import Label
from boards.boxes import Boxes
from boards.samples import STARTER_CLASSES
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
