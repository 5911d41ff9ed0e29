from rig.mosquitto import wait_for
from tests.support.federation import nudged_starter
from tests.support.station import board_file, running_station

PRODUCT = "/api/products/default"


def test_a_qualification_lapses_with_edited_thresholds_and_not_with_a_plc_number(tmp_path):
    def outcome():
        return running.get(f"{PRODUCT}/qualification")["outcome"]

    model = nudged_starter(tmp_path / "model", 0)
    with running_station(tmp_path / "state", model=model.path) as running:
        running.label(running.inspect(board_file(1))).raise_for_status()
        running.send("POST", f"{PRODUCT}/qualification")
        wait_for(outcome)
        running.send("PUT", f"{PRODUCT}/changeover", {"number": 7})
        assert not outcome()["outdated"]
        running.station.learning_port.switch_model(model.with_thresholds({"short": 0.99}))
        assert outcome()["outdated"]
