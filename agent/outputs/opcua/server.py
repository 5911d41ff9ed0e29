"""An OPC UA server that carries the handshake, with each board's results and the alarms."""

import asyncio
import logging
import math
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from asyncua import Server, ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.address_space import AddressSpace, AttributeService

from agent.outputs.handshake import Signals
from agent.outputs.opcua.access import Gatekeeper, GuardedServer, secure
from agent.outputs.opcua.certificate import ServerCertificate
from agent.outputs.opcua.inputs import InputNodes
from agent.outputs.opcua.settings import OpcUaSettings
from agent.outputs.output import Output, OutputContext
from service.server import listen

NAMESPACE = "urn:fedaoi:station"

_REFRESH_SECONDS = 0.02
_TEXT, _NUMBER, _FLAG = ua.VariantType.String, ua.VariantType.UInt16, ua.VariantType.Boolean
_NAMESPACE_INDEX = 2  # namespaces 0 and 1 are the standard's and the server's own

# asyncua logs each refused client and each closed connection as an error.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)


def readings(
    signals: Signals, alarms: list[dict[str, Any]]
) -> dict[str, tuple[ua.VariantType, Any]]:
    """Each node's type and value. Those that a PLC acts on come last, so they change last."""
    boards = signals.boards
    defects = [(board, defect) for board in boards for defect in board.all_defects()]

    def of_defects(key: str, absent: object) -> list[Any]:
        return [defect.get(key, absent) for _, defect in defects]

    return {
        "Alarms.Names": (_TEXT, [alarm["name"] for alarm in alarms]),
        "Alarms.Messages": (_TEXT, [alarm["message"] for alarm in alarms]),
        "Results.Product": (_TEXT, boards[0].product if boards else ""),
        "Results.Panel": (_TEXT, boards[0].panel if boards else ""),
        "Results.Serials": (_TEXT, [board.serial for board in boards]),
        "Results.Verdicts": (_TEXT, [board.verdict for board in boards]),
        "Results.Reasons": (_TEXT, [board.reason for board in boards]),
        "Results.Failed": (_NUMBER, signals.positions("fail", "error")),
        "Results.Skipped": (_NUMBER, signals.positions("skipped")),
        "Defects.Serials": (_TEXT, [board.serial for board, _ in defects]),
        "Defects.Classes": (_TEXT, of_defects("label", "")),
        "Defects.Views": (_TEXT, of_defects("view", "")),
        "Defects.X": (ua.VariantType.Double, of_defects("x_mm", math.nan)),
        "Defects.Y": (ua.VariantType.Double, of_defects("y_mm", math.nan)),
        "Defects.Designators": (_TEXT, of_defects("designator", "")),
        "Signals.Heartbeat": (_NUMBER, signals.heartbeat),
        "Signals.Ready": (_FLAG, signals.ready),
        "Signals.Shadow": (_FLAG, signals.shadow),
        "Signals.Alarms": (_NUMBER, signals.alarms),
        "Signals.Defects": (_NUMBER, signals.defects),
        "Signals.Verdict": (_NUMBER, signals.verdict),
        "Signals.Accept": (_FLAG, signals.accept),
        "Signals.AnsweredTrigger": (_NUMBER, signals.answered_trigger),
        "Signals.ResultId": (_NUMBER, signals.result_id),
    }


class _ClientWrites(AttributeService):
    """Hands each write request whole to `take`, in place of writing its nodes one by one."""

    def __init__(
        self,
        nodes: AddressSpace,
        take: Callable[[list[ua.WriteValue]], Awaitable[list[ua.StatusCode]]],
    ) -> None:
        super().__init__(nodes)
        self._nodes, self._take = nodes, take

    async def write(self, params: ua.WriteParameters, user: User) -> Any:
        if user.role == UserRole.Admin:  # the server itself, as no client is given that role
            return await super().write(params, user)
        items, unknown = params.NodesToWrite, ua.StatusCode(ua.StatusCodes.BadNodeIdUnknown)
        statuses = zip(items, await self._take(items), strict=True)
        return [status if item.NodeId in self._nodes else unknown for item, status in statuses]


class OpcUaOutput(Output):
    """Runs the server. A busy port or a bad certificate is reported before any work starts."""

    def __init__(self, config: OpcUaSettings, context: OutputContext) -> None:
        self._config, self._context, self._handshake = config, context, context.handshake
        self._gatekeeper = Gatekeeper(config)
        self._uri = f"urn:fedaoi:{quote(context.station_name)}:server"
        self._certificate = None
        if config.is_secured:
            folder, name = context.state_dir / "opcua", f"fedaoi {context.station_name}"
            self._certificate = ServerCertificate.load(config, folder, name, self._uri)
            self._uri = self._certificate.application_uri or self._uri
        with listen(config.host, config.port, "opcua") as trial:
            self.port: int = trial.getsockname()[1]
        self._shown: dict[str, Any] = {}
        self._inputs = InputNodes(context.handshake, _NAMESPACE_INDEX)
        self._started: Future[None] = Future()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="opcua", daemon=True)

    def start(self) -> None:
        self._thread.start()
        self._started.result()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(2)

    def alarms(self) -> dict[str, str | None]:
        has_ended = not (self._thread.is_alive() or self._stop.is_set())
        ended = "The OPC UA server has ended. Restart the station." if has_ended else None
        own_expiry = self._certificate.warning() if self._certificate else None
        return {
            "opcua": ended or self._inputs.problem(),
            "opcua certificate": own_expiry or self._gatekeeper.warning(),
        }

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)

    async def _serve(self) -> None:
        config, name = self._config, self._context.station_name
        core = GuardedServer(self._gatekeeper)
        core.attribute_service = _ClientWrites(core.aspace, self._write)
        self._server = server = Server(core)
        await server.init()
        await server.set_application_uri(self._uri)
        server.set_server_name(f"fedaoi {name}")
        host = f"[{config.host}]" if ":" in config.host else config.host
        server.set_endpoint(f"opc.tcp://{host}:{self.port}")
        await secure(server, config, self._certificate)
        await server.register_namespace(NAMESPACE)
        await self._add_nodes()
        server.subscribe_server_callback(CallbackType.PreRead, self._before_read)
        async with server:
            self._started.set_result(None)
            while not self._stop.is_set():
                await self._refresh()
                await asyncio.sleep(_REFRESH_SECONDS)

    def _node(self, path: str) -> ua.NodeId:
        return ua.NodeId(path, _NAMESPACE_INDEX)

    def _readings(self) -> dict[str, tuple[ua.VariantType, Any]]:
        signals = self._handshake.signals(self._config.hold_seconds)
        if self._inputs.problem():
            # A board judged by an earlier board's inputs, or not at all, must not be let through.
            signals = replace(signals, accept=signals.accept and signals.shadow)
        return self._inputs.readings() | readings(signals, self._context.state()["alarms"])

    async def _add_nodes(self) -> None:
        def named(text: str) -> ua.QualifiedName:
            return ua.QualifiedName(text, _NAMESPACE_INDEX)

        station = await self._server.nodes.objects.add_object(
            self._node("Station"), named("Station")
        )
        groups = {}
        for path, (kind, value) in self._readings().items():
            group, _, name = path.partition(".")
            if group not in groups:
                groups[group] = await station.add_object(self._node(group), named(group))
            node = await groups[group].add_variable(self._node(path), named(name), value, kind)
            if isinstance(value, list):
                await node.write_value_rank(ua.ValueRank.OneDimension)
            await node.set_writable(group == "Inputs")

    async def _refresh(self) -> None:
        for path, (kind, value) in self._readings().items():
            if self._shown.get(path) != value:
                self._shown[path] = value
                reading = ua.DataValue(ua.Variant(value, kind), SourceTimestamp=datetime.now(UTC))
                await self._server.write_attribute_value(self._node(path), reading)

    async def _before_read(self, event: Any, _dispatcher: object) -> None:
        """So that one request reads one moment, and never an `Accept` that has been withdrawn."""
        if event.is_external:
            await self._refresh()

    async def _write(self, items: list[ua.WriteValue]) -> list[ua.StatusCode]:
        statuses = self._inputs.write(items)
        await self._refresh()
        return statuses
