"""Who may connect, and what they may write. test_handshake_rule.py holds it to the handshake."""

import asyncio
import ipaddress
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from asyncua import ua
from asyncua.crypto import cert_gen
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from pydantic import ValidationError

from agent.capture.source import TriggerContext
from agent.outputs import opcua
from agent.outputs.handshake import Handshake
from agent.outputs.opcua.config import OpcUaConfig
from agent.outputs.output import OutputContext
from rig.mosquitto import wait_for
from service import sign_in_limit
from service.errors import ServiceError
from tests.support.plc import OPCUA, OpcUaPlc
from tests.support.station import defective, record, running_station

PASSWORD = "long enough"


@contextmanager
def serving(folder, name="line-1", **settings):
    """The server alone. `asked` holds each trigger that it took."""
    handshake, asked = Handshake(shadow=False), []
    handshake.request_picture = asked.append
    context = OutputContext(name, folder, handshake, None, lambda: {"alarms": []})
    server = OpcUaConfig(**OPCUA | settings).open(context)
    server.handshake, server.asked = handshake, asked
    server.start()
    try:
        yield server
    finally:
        server.stop()


def numbers(value):
    return ua.Variant(value, ua.VariantType.UInt16)


def write(plc, index_range=None, **values):
    """One request, and the name of each item's status. `index_range` is that of `Skip`."""
    request = ua.WriteParameters()
    request.NodesToWrite = [
        ua.WriteValue(
            NodeId=plc.node(f"Inputs.{name}").nodeid,
            AttributeId=ua.AttributeIds.Value,
            IndexRange=index_range if name == "Skip" else None,
            Value=value if isinstance(value, ua.DataValue) else ua.DataValue(value),
        )
        for name, value in values.items()
    ]
    return [status.name for status in plc.tloop.post(plc.aio_obj.uaclient.write(request))]


def test_no_trigger_fires_on_inputs_that_were_refused(tmp_path):
    unsure = ua.DataValue("mk3", StatusCode=ua.StatusCode(ua.StatusCodes.BadCommunicationError))
    wrong = [
        ("Product", numbers(7), "BadTypeMismatch", "mk2"),
        ("Product", ua.Variant(["mk3"]), "BadTypeMismatch", "mk2"),
        ("Product", unsure, "BadWriteNotSupported", "mk2"),
        ("Skip", ua.Variant([2], ua.VariantType.Int32), "BadTypeMismatch", numbers([])),
        ("Skip", numbers(2), "BadTypeMismatch", numbers([])),
        ("Serial", numbers(5), "BadTypeMismatch", ua.Variant(None, ua.VariantType.String)),
    ]
    with serving(tmp_path) as server, OpcUaPlc(server.port) as plc:
        plc.ask(1, Product="mk2")
        for taken, (name, value, status, right) in enumerate(wrong, 1):
            server.handshake.answer([record("pass")], server.asked[-1].ticket)
            assert plc.read()["accept"]
            trigger = numbers(taken + 1)
            assert write(plc, Trigger=trigger, **{name: value}) == ["BadInvalidState", status]
            assert write(plc, Trigger=trigger) == ["BadInvalidState"]
            assert f"Inputs.{name} ({status})" in server.alarms()["opcua"]
            assert (len(server.asked), plc.read()["accept"]) == (taken, False)
            assert plc.values("Inputs.Trigger", "Inputs.Product") == [taken, "mk2"]
            assert write(plc, Trigger=trigger, **{name: right}) == ["Good", "Good"]
            assert (server.asked[taken].context, server.alarms()["opcua"]) == (
                TriggerContext("mk2"),
                None,
            )
        misspelt = write(plc, Prodcut="mk3", Trigger=numbers(99), Skip=numbers([4]))
        assert misspelt == ["BadNodeIdUnknown", "BadInvalidState", "Good"]
        plc.ask(100)
        assert [one.context for one in server.asked] == [TriggerContext("mk2")] * (len(wrong) + 2)


def test_a_serial_a_view_and_a_skip_hold_for_one_trigger_and_a_product_and_lot_stand(tmp_path):
    with serving(tmp_path) as server, OpcUaPlc(server.port) as plc:
        asked = []
        server.handshake.request_picture = lambda one: asked.append((one.serial, one.context))
        write(plc, Serial="BAD-0001", Product="mk2", View="top", Lot="L1", Skip=numbers([2]))
        for number in (1, 2):
            write(plc, Trigger=numbers(number))
        assert asked == [
            ("BAD-0001", TriggerContext("mk2", "top", "L1", {2})),
            ("", TriggerContext("mk2", lot="L1")),
        ]
        shown = plc.values(*(f"Inputs.{name}" for name in ("Serial", "View", "Skip", "Lot")))
        assert shown == ["", "", [], "L1"]


def test_a_write_to_a_range_of_skip_keeps_the_other_positions(tmp_path):
    with serving(tmp_path) as server, OpcUaPlc(server.port) as plc:
        write(plc, Skip=numbers([7, 3, 0, 0]))
        assert write(plc, "1:2", Skip=numbers([5, 6]), Trigger=numbers(1)) == ["Good", "Good"]
        assert write(plc, "1", Skip=numbers([4]), Trigger=numbers(2)) == ["Good", "Good"]
        beyond = write(plc, "999", Skip=numbers([1]), Trigger=numbers(3))
        assert beyond == ["BadIndexRangeNoData", "BadInvalidState"]
        assert [one.context.skipped for one in server.asked] == [{7, 5, 6}, {4}]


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


def client(port, files=None, password=None):
    plc = OpcUaPlc(port)
    plc.application_uri = "urn:plc"
    if password:
        plc.set_user("plc")
        plc.set_password(password)
    if files:
        plc.set_security_string("Basic256Sha256,SignAndEncrypt,{},{}".format(*files))
    return plc


def may_read(port, files=None, password=None):
    plc = client(port, files, password)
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
        assert [may_read(running.opcua_port, *given) for given in tries] == [False] * 4 + [True]
    (tmp_path / "clients").mkdir()
    (tmp_path / "clients/plc.der").write_bytes(known[0].read_bytes())
    with running_station(tmp_path, opcua=OPCUA | {"clients_dir": tmp_path / "clients"}) as running:
        assert [may_read(running.opcua_port, files) for files in (None, stranger, known)] == [
            False,
            False,
            True,
        ]


@pytest.fixture
def secured(tmp_path):
    (tmp_path / "password").write_text(PASSWORD)
    return {"username": "plc", "password_file": tmp_path / "password"}


def test_an_address_that_gave_too_many_wrong_passwords_waits(tmp_path, secured, monkeypatch):
    files, clock = client_files(tmp_path, "plc"), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(sign_in_limit, "FAILURES_A_MINUTE", 2)
    monkeypatch.setattr(sign_in_limit, "time", clock)
    with serving(tmp_path, **secured) as server, client(server.port, files, PASSWORD) as plc:
        tries = ("wrong", "wrong", PASSWORD)
        assert not any(may_read(server.port, files, password) for password in tries)
        assert plc.read()  # a session that is open goes on
        clock.monotonic = lambda: 61
        assert may_read(server.port, files, PASSWORD)


def test_a_listed_certificate_raises_an_alarm_before_its_end_and_is_refused_after(
    tmp_path, monkeypatch
):
    (tmp_path / "clients").mkdir()
    files = client_files(tmp_path, "plc")
    (tmp_path / "clients/plc.der").write_bytes(files[0].read_bytes())
    end = x509.load_der_x509_certificate(files[0].read_bytes()).not_valid_after_utc
    with serving(tmp_path, clients_dir=tmp_path / "clients") as server:
        assert server.alarms()["opcua certificate"] is None
        clock = SimpleNamespace(now=lambda _: end - timedelta(days=29))
        for module in (opcua.access, opcua.certificate):
            monkeypatch.setattr(module, "datetime", clock)
        assert f"plc.der expires on {end:%F}" in server.alarms()["opcua certificate"]
        assert may_read(server.port, files)
        clock.now = lambda _: end
        assert not may_read(server.port, files)


def test_a_client_that_is_refused_on_reconnecting_can_do_nothing(tmp_path, secured):
    files = client_files(tmp_path, "plc")
    with serving(tmp_path, **secured) as server, client(server.port, files, PASSWORD) as plc:
        plc.ask(1, Product="mk2")
        for given in (files, None):
            again = client(server.port, given)
            again.connect_sessionless()
            try:
                token = plc.aio_obj.uaclient.session.authentication_token
                again.aio_obj.uaclient.session.restore_authentication_token(token)
                with pytest.raises(ua.UaError):
                    again.activate_session("plc", "wrong")
                with pytest.raises(ua.uaerrors.BadUserAccessDenied):
                    again.ask(2, Product="other")
                with pytest.raises(ua.uaerrors.BadUserAccessDenied):
                    again.read()
                entry = ua.RegisteredServer(ServerUri="urn:other", ServerNames=[ua.LocalizedText()])
                with pytest.raises(ua.uaerrors.BadServiceUnsupported):
                    again.tloop.post(again.aio_obj.uaclient.register_server(entry))
                with suppress(ua.UaError):
                    again.close_session()
            finally:
                again.disconnect_sessionless()
        plc.ask(3)
        assert [one.context.product for one in server.asked] == ["mk2", "mk2"]


def shown_by(server, files):
    """The server's certificate and its application URI, as a client that signs in gets them."""
    with client(server.port, files, PASSWORD) as plc:
        endpoint = plc.get_endpoints()[0]
    certificate = x509.load_der_x509_certificate(endpoint.ServerCertificate)
    return certificate, endpoint.Server.ApplicationUri


def test_its_certificate_lasts_names_its_address_and_fits_any_station_name(tmp_path, secured):
    files = client_files(tmp_path, "plc")
    with serving(tmp_path, "深圳工厂二号线检测站" * 4, **secured) as server:
        certificate, uri = shown_by(server, files)
        assert not any(server.alarms().values())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert ipaddress.ip_address("127.0.0.1") in names.get_values_for_type(x509.IPAddress)
    assert names.get_values_for_type(x509.UniformResourceIdentifier) == [uri]
    assert certificate.not_valid_after_utc > datetime.now(UTC) + timedelta(days=19 * 365)
    with serving(tmp_path, "renamed", **secured) as server:
        assert shown_by(server, files) == (certificate, uri)


def test_a_certificate_near_its_end_is_kept_and_raises_an_alarm(tmp_path, secured):
    key, uses = cert_gen.generate_private_key(), [ExtendedKeyUsageOID.SERVER_AUTH]
    names = [x509.UniformResourceIdentifier("urn:fedaoi:line-1:server")]
    old = cert_gen.generate_self_signed_app_certificate(key, "line-1", {}, names, uses, days=20)
    (tmp_path / "opcua").mkdir()
    (tmp_path / "opcua/key.pem").write_bytes(cert_gen.dump_private_key_as_pem(key))
    (tmp_path / "opcua/server.der").write_bytes(old.public_bytes(Encoding.DER))
    files = client_files(tmp_path, "plc")
    with serving(tmp_path, **secured) as server:
        assert shown_by(server, files)[0] == old
        assert f"expires on {old.not_valid_after_utc:%F}" in server.alarms()["opcua certificate"]
    (tmp_path / "opcua/key.pem").write_bytes(files[1].read_bytes())
    with pytest.raises(ServiceError, match="is not the key of"), serving(tmp_path, **secured):
        pass


def test_beyond_loopback_it_needs_one_of_them():
    with pytest.raises(ValidationError, match="set clients_dir, or username and password_file"):
        OpcUaConfig(host="0.0.0.0")
