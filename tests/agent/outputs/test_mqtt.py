import getpass
import json
import socket
from contextlib import contextmanager

import pytest
from cryptography.hazmat.primitives.serialization import Encoding
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from agent.outputs import mqtt
from benchmarks.rig.mosquitto import Mosquitto, free_port, wait_for
from fedaoi.provision.authority import Authority, key_bytes, new_key
from tests.support.federation import needs_mosquitto
from tests.support.station import defective, running_station

pytestmark = needs_mosquitto


@pytest.fixture
def broker(tmp_path):
    return Mosquitto(tmp_path / "broker")


@contextmanager
def subscriber(broker):
    """Yields a function that lists the messages so far under one last topic level."""
    heard, subscribed = [], []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: heard.append(message)
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("plant/line-1/#", qos=1)
    client.loop_start()
    wait_for(lambda: subscribed)
    yield lambda kind: [json.loads(m.payload) for m in heard if m.topic.endswith(f"/{kind}")]
    client.disconnect()
    client.loop_stop()


def test_results_decisions_and_status(tmp_path, broker):
    settings = {"port": broker.port, "prefix": "plant"}
    with broker, subscriber(broker) as heard:
        with running_station(tmp_path, mqtt=settings) as running:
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
            running.station.outputs.of_type(mqtt.MqttOutput)._client.socket().shutdown(
                socket.SHUT_RDWR
            )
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
