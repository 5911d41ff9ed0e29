import pytest

from agent.learning.model_slots import Entry, ModelSlots, live_folder
from benchmarks.rig.sites import LabelsOnlyStation
from federation.errors import FederationError
from models.errors import ModelError
from models.folder import STARTER, ModelFolder
from tests.support.federation import nudged_starter

FIRST = ModelFolder.open(STARTER).manifest.id


@pytest.fixture
def station():
    return LabelsOnlyStation()


@pytest.fixture
def restart(tmp_path, station):
    return lambda: ModelSlots(tmp_path / "learning", STARTER, station)


def offer(lineup, number, **fields):
    folder = nudged_starter(lineup.new_folder(), number)
    entry = Entry(id=folder.manifest.id, folder=folder.path.name, source="release 2", **fields)
    lineup.offer(entry, instead_of=lineup.live.manifest.id)
    return entry.id


def switches(station):
    return [folder.manifest.id for folder in station.models]


def test_the_previous_model_is_kept_older_ones_go_and_a_rollback_lasts(restart, station, tmp_path):
    lineup = restart()
    with pytest.raises(FederationError, match="no previous model"):
        lineup.roll_back("ana")
    ids = [offer(lineup, number) for number in range(1, 5)]
    assert len(list((tmp_path / "learning/models").iterdir())) == 3
    restart().roll_back("ana")
    assert switches(station) == [*ids, ids[2]]
    assert restart().live.manifest.id == ids[2]
    assert live_folder(tmp_path, STARTER) == restart().live.path
    assert "rolled back by ana" in restart().state.events[0].text


def test_under_change_control_only_the_model_that_was_approved_goes_live(restart, station):
    lineup = restart()
    seen, newer = (offer(lineup, number, needs_approval=True) for number in (1, 2))
    lineup.pin(False, "ana")
    with pytest.raises(FederationError, match=f"waiting is {newer}, not {seen}"):
        lineup.approve(seen, "ana")
    assert switches(station) == [] and "needs approval" in lineup.state.note
    restart().approve(newer, "ana")
    assert switches(station) == [newer] and restart().state.note == ""


def test_a_pin_holds_across_restarts_until_it_is_lifted(restart, station):
    restart().pin(True, "ana")
    model = offer(restart(), 1)
    assert switches(station) == []
    restart().pin(False, "ana")
    assert switches(station) == [model]


def test_a_model_that_the_line_cannot_load_is_not_recorded(restart, station):
    def refuse(_):
        raise ModelError("it does not load")

    station.switch_model = refuse
    with pytest.raises(ModelError):
        offer(restart(), 1)
    assert restart().live.manifest.id == FIRST


def test_damaged_models_give_way_to_older_ones_with_an_alarm(restart):
    lineup = restart()
    older, _ = offer(lineup, 1), offer(lineup, 2)
    for expected in (older, FIRST):
        (lineup.live.path / "model.onnx").write_bytes(b"rot")
        lineup = restart()
        assert lineup.live.manifest.id == expected and "damaged" in lineup.alarm


def test_a_damaged_record_stops_neither_the_line_nor_change_control(restart, tmp_path):
    restart()
    (tmp_path / "learning/lineup.json").write_text("{")
    lineup = restart()
    assert lineup.live.manifest.id == FIRST and lineup.state.pinned and lineup.alarm
    assert (tmp_path / "learning/lineup.damaged").read_text() == "{"


@pytest.mark.parametrize("change_control", [False, True])
def test_a_changed_first_model_is_recorded_and_obeys_change_control(tmp_path, change_control):
    def start_on(number):
        first = nudged_starter(tmp_path / "first", number)
        lineup = ModelSlots(tmp_path / "learning", first.path, LabelsOnlyStation(), change_control)
        return lineup, first.manifest.id

    (_, old), (lineup, new) = start_on(1), start_on(2)
    assert lineup.live.manifest.id == (old if change_control else new)
    assert f"has changed, to {new}" in lineup.state.events[0].text
    if change_control:
        lineup.approve(new, "ana")
    learned = offer(start_on(2)[0], 3)
    assert start_on(4)[0].live.manifest.id == learned
