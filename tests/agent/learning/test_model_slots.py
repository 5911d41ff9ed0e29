import pytest

from agent.learning.model_slots import ModelEntry, ModelSlots, live_folder
from federation.errors import FederationError
from fileio.errors import NewerFormatError
from models.errors import ModelError
from models.folder import STARTER, ModelFolder
from rig.sites import LabelsOnlyStation
from tests.support.federation import nudged_starter

FIRST = ModelFolder.open(STARTER).manifest.id


@pytest.fixture
def station():
    return LabelsOnlyStation()


@pytest.fixture
def restart(tmp_path, station):
    return lambda: ModelSlots(tmp_path / "learning", STARTER, station)


def offer(slots, number, **fields):
    folder = nudged_starter(slots.new_folder(), number)
    entry = ModelEntry(id=folder.manifest.id, folder=folder.path.name, source="release 2", **fields)
    entry.proved_against = slots.live.manifest.detector_id
    slots.offer(entry, instead_of=slots.live.manifest.id)
    return entry.id


def switches(station):
    return [folder.manifest.id for folder in station.models]


def test_the_previous_model_is_kept_older_ones_go_and_a_rollback_lasts(restart, station, tmp_path):
    slots = restart()
    with pytest.raises(FederationError, match="no previous model"):
        slots.roll_back("ana")
    ids = [offer(slots, number) for number in range(1, 5)]
    assert len(list((tmp_path / "learning/models").iterdir())) == 3
    restart().roll_back("ana")
    assert switches(station) == [*ids, ids[2]]
    assert restart().live.manifest.id == ids[2]
    assert live_folder(tmp_path, STARTER) == restart().live.path
    assert "rolled back by ana" in restart().state.events[0].text


def test_under_change_control_only_the_model_that_was_approved_goes_live(restart, station):
    slots = restart()
    seen, newer = (offer(slots, number, needs_approval=True) for number in (1, 2))
    slots.pin(False, "ana")
    with pytest.raises(FederationError, match=f"waiting is {newer}, not {seen}"):
        slots.approve(seen, "ana")
    assert switches(station) == [] and "needs approval" in slots.state.note
    restart().approve(newer, "ana")
    assert switches(station) == [newer] and restart().state.note == ""


def test_a_pin_holds_across_restarts_until_it_is_lifted(restart, station):
    restart().pin(True, "ana")
    model = offer(restart(), 1)
    assert switches(station) == []
    restart().pin(False, "ana")
    assert switches(station) == [model]


@pytest.mark.parametrize("lose", ["rejected", "superseded", "displaced"])
def test_an_unpinned_line_leaves_a_withdrawn_model_whatever_became_of_the_rollback(
    restart, tmp_path, lose
):
    slots = restart()
    withdrawn = offer(slots, 1), offer(slots, 2)
    slots.pin(True, "ana")
    slots.withdraw(withdrawn)
    rollback = offer(slots, 3)
    if lose == "rejected":
        slots.reject(rollback, "ana")
    elif lose == "superseded":
        slots.refuse_release("release 5", "5" * 12, "it does not load", "it does not load")
    else:
        slots.approve(rollback, "ana")
        for number in (1, 2):
            slots.restore(nudged_starter(tmp_path / "history", number), "ana")
    slots.new_folder()  # removes the models that are no longer needed
    assert restart().runs_withdrawn
    restart().pin(False, "ana")
    assert restart().live.manifest.id == rollback


def test_a_record_of_a_newer_format_is_not_taken_for_a_station_on_its_first_model(
    restart, tmp_path
):
    restart()
    (tmp_path / "learning/lineup.json").write_text('{"format_version": 2}')
    for read in (restart, lambda: live_folder(tmp_path, STARTER)):
        with pytest.raises(NewerFormatError, match="a newer fedaoi wrote this"):
            read()


def test_a_model_that_the_line_cannot_load_is_not_recorded(restart, station):
    def refuse(*_):
        raise ModelError("it does not load")

    station.switch_model = refuse
    with pytest.raises(ModelError):
        offer(restart(), 1)
    assert restart().live.manifest.id == FIRST


def test_damaged_models_give_way_to_older_ones_with_an_alarm(restart):
    slots = restart()
    older, _ = offer(slots, 1), offer(slots, 2)
    for expected in (older, FIRST):
        (slots.live.path / "model.onnx").write_bytes(b"rot")
        slots = restart()
        assert slots.live.manifest.id == expected and "damaged" in slots.alarm


def test_a_damaged_record_stops_neither_the_line_nor_change_control(restart, tmp_path):
    restart()
    (tmp_path / "learning/lineup.json").write_text("{")
    slots = restart()
    assert slots.live.manifest.id == FIRST and slots.state.pinned and slots.alarm
    assert (tmp_path / "learning/lineup.damaged").read_text() == "{"


@pytest.mark.parametrize("change_control", [False, True])
def test_a_changed_first_model_is_recorded_and_obeys_change_control(tmp_path, change_control):
    def start_on(number):
        first = nudged_starter(tmp_path / "first", number)
        slots = ModelSlots(tmp_path / "learning", first.path, LabelsOnlyStation(), change_control)
        return slots, first.manifest.id

    (_, old), (slots, new) = start_on(1), start_on(2)
    assert slots.live.manifest.id == (old if change_control else new)
    assert f"has changed, to {new}" in slots.state.events[0].text
    if change_control:
        slots.approve(new, "ana")
    learned = offer(start_on(2)[0], 3)
    assert start_on(4)[0].live.manifest.id == learned
