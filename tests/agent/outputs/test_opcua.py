"""Who may connect, and what they may write. test_handshake_rule.py holds it to the handshake."""

import asyncio

import pytest
from asyncua import ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from cryptography.x509.oid import ExtendedKeyUsageOID
from pydantic import ValidationError

from agent.outputs.opcua_config import OpcUaConfig
from benchmarks.rig.mosquitto import wait_for
from tests.support.plc import OPCUA, OpcUaPlc
from tests.support.station import defective, running_station


def test_results_alarms_subscriptions_and_what_cannot_be_written(tmp_path):
    class Heard(list):
        def datachange_notification(self, _node, value, _data):
            self.append(value)

    with running_station(tmp_path, opcua=OPCUA) as running, OpcUaPlc(running.opcua_port) as plc:
        plc.create_subscription(20, heard := Heard()).subscribe_data_change(
            plc.node("Signals.Verdict")
        )
        board = running.inspect(defective(), serial="SN-1")
        wait_for(lambda: heard[-1:] == [2])
        serials, classes = plc.values("Results.Serials", "Defects.Classes")
        assert (serials, classes) == (["SN-1"], [defect["label"] for defect in board["defects"]])
        with pytest.raises(ua.uaerrors.BadInvalidState):
            plc.ask(1)
        assert plc.values("Inputs.Trigger") == [0]
        with pytest.raises(ua.UaStatusCodeError):
            plc.node("Signals.Accept").write_value(True)
        running.pass_everything()
        wait_for(lambda: plc.values("Alarms.Names") == [["settings"]])


def client_files(folder, name):
    key, certificate = folder / f"{name}.pem", folder / f"{name}.der"
    uses = [ExtendedKeyUsageOID.CLIENT_AUTH]
    asyncio.run(setup_self_signed_certificate(key, certificate, "urn:plc", "plc", uses, {}))
    return certificate, key


def may_read(running, files=None, password=None):
    plc = OpcUaPlc(running.opcua_port)
    plc.application_uri = "urn:plc"
    if password:
        plc.set_user("plc")
        plc.set_password(password)
    if files:
        plc.set_security_string("Basic256Sha256,SignAndEncrypt,{},{}".format(*files))
    try:
        with plc:
            return bool(plc.read())
    except ua.UaError:
        return False


def test_a_password_or_a_listed_certificate_lets_a_client_in_and_nothing_else(tmp_path):
    known, stranger = (client_files(tmp_path, name) for name in ("known", "stranger"))
    (tmp_path / "password").write_text("long enough\n")
    with running_station(
        tmp_path, opcua=OPCUA | {"username": "plc", "password_file": tmp_path / "password"}
    ) as running:
        tries = [
            (None, None),
            (None, "long enough"),
            (known, None),
            (known, "wrong"),
            (known, "long enough"),
        ]
        assert [may_read(running, *given) for given in tries] == [False] * 4 + [True]
    (tmp_path / "clients").mkdir()
    (tmp_path / "clients/plc.der").write_bytes(known[0].read_bytes())
    with running_station(tmp_path, opcua=OPCUA | {"clients_dir": tmp_path / "clients"}) as running:
        assert [may_read(running, files) for files in (None, stranger, known)] == [
            False,
            False,
            True,
        ]


def test_beyond_loopback_it_needs_one_of_them():
    with pytest.raises(ValidationError, match="set clients_dir, or username and password_file"):
        OpcUaConfig(host="0.0.0.0")
