import getpass
import json
import os
import signal

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from agent.outputs import mqtt, outbox_sender, plant_connection
from fedaoi.doctor.plant_broker import check_plant_broker
from fedaoi.provision.authority import Authority, key_bytes, new_key
from rig.mosquitto import Mosquitto, free_port, wait_for
from rig.relay import Relay
from tests.support.federation import needs_mosquitto
from tests.support.mes import subscriber
from tests.support.station import defective, running_station, station_config

pytestmark = needs_mosquitto


@pytest.fixture
def broker(tmp_path):
    return Mosquitto(tmp_path / "broker")


def test_results_decisions_and_status(tmp_path, broker):
    with broker, subscriber(broker) as heard, Relay(broker.port, resets=True) as relay:
        with running_station(tmp_path, mqtt={"port": relay.port, "prefix": "plant"}) as running:
            board = running.inspect(defective(), serial="SN-1")
            (result,) = wait_for(lambda: heard("result"))
            assert (result["format_version"], result["station"]) == (1, "line-1")
            assert (result["serial"], result["verdict"], result["rejected"]) == (
                "SN-1",
                "fail",
                True,
            )
            assert result["defects"] == board["defects"]

            running.label(board, [], author="script")
            (decision,) = wait_for(lambda: heard("decision"))
            assert (decision["uid"], decision["decision"]) == (result["uid"], "pass")

            with subscriber(broker) as late:
                assert wait_for(lambda: late("status"))[0]["model"] == board["model"]

            # The link is cut with no goodbye, so the broker publishes the last will.
            relay.cut()
            relay.heal()
            wait_for(lambda: [one["online"] for one in heard("status")][-2:] == [False, True])
        wait_for(lambda: not heard("status")[-1]["online"])


def test_results_outlast_an_outage_and_a_restart(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(mqtt, "_ALARM_AFTER_SECONDS", 0.1)
    settings = {"port": broker.port, "prefix": "plant"}
    with running_station(tmp_path, mqtt=settings) as running:
        sent = [running.inspect(b"")["uid"] for _ in range(25)]
        wait_for(lambda: "plant broker" in running.alarms())
    with broker, subscriber(broker) as heard, running_station(tmp_path, mqtt=settings) as running:
        sent.append(running.inspect(b"")["uid"])
        wait_for(lambda: len(heard("result")) == len(sent))
        assert [result["uid"] for result in heard("result")] == sent
        wait_for(lambda: running.station.store.outbox.count() == 0)


def test_a_long_outage_drops_the_oldest_messages_and_says_so(tmp_path, broker, monkeypatch):
    monkeypatch.setattr("agent.store.outbox.MAX_MESSAGES", 3)
    with running_station(tmp_path, mqtt={"port": broker.port}) as running:
        sent = [running.inspect(b"")["uid"] for _ in range(5)]
        wait_for(lambda: "being dropped" in running.alarms().get("plant broker", ""))
        kept = running.station.store.outbox.after(0, 10)
        assert [json.loads(message.payload)["uid"] for _, message in kept] == sent[2:]
        assert len(running.boards()) == 5
        with broker:
            wait_for(lambda: "plant broker" not in running.alarms())


def test_the_brokers_certificate_is_an_alarm_before_it_expires(tmp_path):
    authority, key, port = Authority.self_signed(new_key()), new_key(), free_port()
    certificate = authority.issue("plant", key.public_key(), days=10, hosts=["127.0.0.1"])
    (tmp_path / "ca.pem").write_bytes(authority.certificate.public_bytes(Encoding.PEM))
    (tmp_path / "tls.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (tmp_path / "tls.key").write_bytes(key_bytes(key))
    listener = (
        f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\n"
        f"certfile {tmp_path / 'tls.pem'}\nkeyfile {tmp_path / 'tls.key'}"
    )
    with (
        Mosquitto(tmp_path / "broker", listener),
        running_station(tmp_path, mqtt={"port": port, "ca": tmp_path / "ca.pem"}) as running,
    ):
        message = wait_for(lambda: running.alarms().get("plant certificate"))
        assert f"expires on {certificate.not_valid_after_utc:%Y-%m-%d}" in message


def with_acl(tmp_path, rights):
    (acl := tmp_path / "acl").write_text(rights)
    return Mosquitto(tmp_path / "broker", f"user {getpass.getuser()}\nacl_file {acl}")


def doctor(tmp_path, broker, **settings):
    config = station_config(tmp_path, mqtt={"port": broker.port, "prefix": "plant", **settings})
    (finding,) = check_plant_broker(config, running=False)
    return finding.state, finding.found


def test_a_broker_that_turns_down_mqtt_5_gets_no_chance_to_lose_results(tmp_path, monkeypatch):
    """As one that is just restarting does. Mosquitto always speaks 5, so the refusal is staged."""
    connection = plant_connection.PlantConnection

    def hang_up_on_five(config, client_id, terms, will):
        if terms.reason_codes:
            raise ConnectionResetError
        return connection(config, client_id, terms, will)

    monkeypatch.setattr(plant_connection, "PlantConnection", hang_up_on_five)
    monkeypatch.setattr(mqtt, "_ALARM_AFTER_SECONDS", 1)
    broker = with_acl(tmp_path, "topic read #\n")
    with broker, running_station(tmp_path, mqtt={"port": broker.port}) as running:
        running.inspect(b"")
        wait_for(lambda: 'protocol = "3.1.1"' in running.alarms().get("plant broker", ""))
        assert running.station.store.outbox.count() == 1


def test_results_that_the_acl_denies_are_kept_until_it_allows_them(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox_sender, "RETRY_SECONDS", 0.3)
    broker = with_acl(tmp_path, "topic read #\ntopic write plant/line-1/decision\n")
    settings = {"port": broker.port, "prefix": "plant"}
    with broker, subscriber(broker) as heard, running_station(tmp_path, mqtt=settings) as running:
        boards = [running.inspect(b"") for _ in range(14)] + [running.inspect(defective())]
        running.label(boards[-1], [])
        wait_for(lambda: heard("decision"))
        alarm = wait_for(lambda: running.alarms().get("plant broker"))
        assert "plant/line-1/result (Not authorized)" in alarm
        wait_for(lambda: running.station.store.outbox.count() == len(boards))

        (tmp_path / "acl").write_text("topic readwrite #\n")
        os.kill(broker.pid, signal.SIGHUP)
        wait_for(lambda: len(heard("result")) == len(boards))
        assert {result["uid"] for result in heard("result")} == {board["uid"] for board in boards}
        wait_for(lambda: "plant broker" not in running.alarms())


@pytest.mark.parametrize(
    ("rights", "state", "words"),
    [
        ("readwrite", "ok", "came back"),
        ("write", "ok", "accepted"),
        ("read", "failed", "Not authorized"),
    ],
)
def test_the_doctor_proves_that_a_result_arrives(tmp_path, rights, state, words):
    with with_acl(tmp_path, f"topic {rights} plant/#\n") as broker:
        found = doctor(tmp_path, broker)
    assert (found[0], words in found[1]) == (state, True)


def test_the_doctor_does_not_trust_an_old_brokers_acknowledgement(tmp_path):
    with with_acl(tmp_path, "topic read plant/#\n") as broker:
        assert doctor(tmp_path, broker, protocol="3.1.1")[0] == "warning"


@pytest.mark.parametrize("version", ["5", "3.1.1"])
@pytest.mark.parametrize(
    "rule", ["retain_available false", "clientid_prefixes mes-", "max_packet_size 900"]
)
def test_brokers_as_plants_set_them_up(tmp_path, monkeypatch, rule, version):
    monkeypatch.setattr(mqtt, "_RECONNECT_SECONDS", (0.1, 0.1))
    broker = Mosquitto(tmp_path / "broker", rule)
    settings = {"port": broker.port, "prefix": "plant", "client_id": "mes-7", "protocol": version}
    with broker, subscriber(broker) as heard, running_station(tmp_path, mqtt=settings) as running:
        wait_for(lambda: heard("status"))
        large = running.inspect(defective(), serial="S" * 200, name="N" * 200)["uid"]
        small = running.inspect(b"")["uid"]
        wait_for(lambda: small in [result["uid"] for result in heard("result")])
        if "packet" in rule:
            wait_for(lambda: " bytes" in running.alarms().get("plant broker", ""))
            wait_for(lambda: running.station.store.outbox.count() == 1)
            assert large in running.station.store.outbox.after(0, 9)[0][1].payload
        else:
            assert [result["uid"] for result in heard("result")] == [large, small]


def test_two_stations_with_one_client_id_both_name_the_cause(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(mqtt, "_RECONNECT_SECONDS", (0.2, 0.2))
    with (
        broker,
        running_station(tmp_path / "first", mqtt={"port": broker.port}) as first,
        running_station(tmp_path / "clone", mqtt={"port": broker.port}) as clone,
    ):
        wait_for(
            lambda: all(
                "cloning" in each.alarms().get("plant broker", "") for each in (first, clone)
            )
        )
