"""An OPC UA server that carries the handshake, with each board's results and the alarms."""

import asyncio
import logging
import math
import threading
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from asyncua import Server, ua
from asyncua.common.callback import CallbackType
from asyncua.common.utils import ServiceError as Refusal

from agent.capture.serials import tidy
from agent.capture.source import Order
from agent.outputs.handshake import Signals, TriggerRefused
from agent.outputs.opcua_access import Gatekeeper, secure
from agent.outputs.opcua_config import OpcUaConfig
from agent.outputs.output import Output, OutputContext
from service.server import listen

NAMESPACE = "urn:fedaoi:station"

_REFRESH_SECONDS = 0.02
_TEXT, _NUMBER, _FLAG = ua.VariantType.String, ua.VariantType.UInt16, ua.VariantType.Boolean
_INPUTS: dict[str, tuple[ua.VariantType, Any]] = {
    "Trigger": (_NUMBER, 0),
    "Serial": (_TEXT, ""),
    "Product": (_TEXT, ""),
    "View": (_TEXT, ""),
    "Lot": (_TEXT, ""),
    "Skip": (_NUMBER, []),
}

# It logs each refused client and each closed connection as an error of its own.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)


def readings(
    signals: Signals, alarms: list[dict[str, Any]]
) -> dict[str, tuple[ua.VariantType, Any]]:
    """By node. Subscribers hear of changes in this order, so those that a PLC acts on come last."""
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


class OpcUaOutput(Output):
    """A busy port or a bad certificate is reported before any work starts."""

    def __init__(self, config: OpcUaConfig, context: OutputContext) -> None:
        self._config, self._context, self._handshake = config, context, context.handshake
        self._gatekeeper = Gatekeeper(config)
        with listen(config.host, config.port, "opcua") as trial:
            self.port: int = trial.getsockname()[1]
        self._shown: dict[str, Any] = {}
        self._inputs = {name: empty for name, (_, empty) in _INPUTS.items()}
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
        return {"opcua": "The OPC UA server has ended. Restart the station." if has_ended else None}

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)

    async def _serve(self) -> None:
        config, name = self._config, self._context.station_name
        self._server = server = Server(user_manager=self._gatekeeper)
        await server.init()
        await server.set_application_uri(uri := f"urn:fedaoi:{quote(name)}:server")
        server.set_server_name(f"fedaoi {name}")
        host = f"[{config.host}]" if ":" in config.host else config.host
        server.set_endpoint(f"opc.tcp://{host}:{self.port}")
        await secure(server, config, self._context.state_dir / "opcua", uri)
        self._namespace = await server.register_namespace(NAMESPACE)
        await self._add_nodes()
        server.subscribe_server_callback(CallbackType.PreRead, self._before_read)
        server.subscribe_server_callback(CallbackType.PostWrite, self._after_write)
        async with server:
            self._started.set_result(None)
            while not self._stop.is_set():
                await self._refresh()
                await asyncio.sleep(_REFRESH_SECONDS)

    def _node(self, path: str) -> ua.NodeId:
        return ua.NodeId(path, self._namespace)

    def _readings(self) -> dict[str, tuple[ua.VariantType, Any]]:
        signals = self._handshake.signals(self._config.hold_seconds)
        trigger = {"Inputs.Trigger": (_NUMBER, self._handshake.trigger)}
        return readings(signals, self._context.state()["alarms"]) | trigger

    async def _add_nodes(self) -> None:
        def named(text: str) -> ua.QualifiedName:
            return ua.QualifiedName(text, self._namespace)

        station = await self._server.nodes.objects.add_object(
            self._node("Station"), named("Station")
        )
        nodes = {f"Inputs.{name}": empty for name, empty in _INPUTS.items()} | self._readings()
        groups = {}
        for path, (kind, value) in nodes.items():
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

    async def _after_write(self, event: Any, _dispatcher: object) -> None:
        """The serial and the order may come in the same request as the trigger, in any order."""
        if not event.is_external:
            return
        written = {
            str(item.NodeId.Identifier).removeprefix("Inputs."): item.Value.Value.Value
            for item, status in zip(
                event.request_params.NodesToWrite, event.response_params, strict=True
            )
            if status.is_good()
        }
        self._shown.pop("Inputs.Trigger", None)
        inputs = self._inputs | written
        try:
            product, view, lot, serial = (
                tidy(inputs[n] or "") for n in ("Product", "View", "Lot", "Serial")
            )
            self._handshake.write_order(Order(product, view, lot, frozenset(inputs["Skip"] or ())))
            self._inputs = inputs
            if "Trigger" in written:
                self._handshake.write_trigger(int(written["Trigger"]), serial)
        except TypeError:  # an array for a scalar, or the other way round
            raise Refusal(ua.StatusCodes.BadTypeMismatch) from None
        except TriggerRefused:
            raise Refusal(ua.StatusCodes.BadInvalidState) from None
        finally:
            await self._refresh()
