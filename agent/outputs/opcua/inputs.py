"""The OPC UA nodes that a PLC writes: checks each write, and hands it to the handshake."""

from collections.abc import Sequence
from typing import Any

from asyncua import ua
from asyncua.server.index_range import IndexRangeError, write_index_range

from agent.capture.serials import tidy
from agent.outputs.handshake import Handshake, TriggerRefused
from agent.products.panel_layout import MAX_POSITIONS

INPUTS: dict[str, tuple[ua.VariantType, Any]] = {
    "Inputs.Trigger": (ua.VariantType.UInt16, 0),
    "Inputs.Serial": (ua.VariantType.String, ""),
    "Inputs.Product": (ua.VariantType.String, ""),
    "Inputs.View": (ua.VariantType.String, ""),
    "Inputs.Lot": (ua.VariantType.String, ""),
    "Inputs.Skip": (ua.VariantType.UInt16, []),
}
"""Each node's type, and its value at the start."""
_TRIGGER, _SKIP = "Inputs.Trigger", "Inputs.Skip"


class InputNodes:
    """Shows the handshake's inputs as nodes, and takes the writes to them.

    After a refused write an input may still have an earlier board's value, so no trigger is taken
    until that input has been written again.
    """

    def __init__(self, handshake: Handshake, namespace: int) -> None:
        self._handshake = handshake
        self._paths = {ua.NodeId(path, namespace): path for path in INPUTS}
        self._skip_as_written: list[int] = []
        self._refused: dict[str, str] = {}

    def readings(self) -> dict[str, tuple[ua.VariantType, Any]]:
        """Each node's type and value."""
        inputs, skip = self._handshake.inputs, self._skip_as_written
        # The handshake keeps only a set, but an index range refers to the PLC's own order.
        if _positions(skip) != inputs.skipped:
            skip = sorted(inputs.skipped)
        values = vars(inputs) | {"skip": skip}
        return {path: (kind, values[_field(path)]) for path, (kind, _) in INPUTS.items()}

    def problem(self) -> str | None:
        """An alarm's text, while the last write to some input was refused."""
        refused = ", ".join(f"{path} ({why})" for path, why in self._refused.copy().items())
        if not refused:
            return None
        return f"The PLC's last write was refused for {refused}. It must write that again."

    def write(self, items: Sequence[ua.WriteValue]) -> list[ua.StatusCode]:
        """Take one request, and give each item's status. The trigger acts last, wherever it is."""
        written: dict[str, Any] = {}
        statuses = [self._check(item, written) for item in items]
        refusal = ua.StatusCode(ua.StatusCodes.BadInvalidState)
        if written.get(_TRIGGER) and (self._refused or not all(one.is_good() for one in statuses)):
            self._refused[_TRIGGER] = "another write had been refused"
            del written[_TRIGGER]
            # The PLC will reject this board, so what it said of it must not reach the next.
            written |= {"Inputs.Serial": "", "Inputs.View": "", _SKIP: []}
            statuses = [
                refusal if self._paths.get(item.NodeId) == _TRIGGER else status
                for item, status in zip(items, statuses, strict=True)
            ]
        try:
            self._handshake.write(**_as_fields(written))
        except TriggerRefused:
            return [refusal] * len(items)
        self._skip_as_written = written.get(_SKIP, self._skip_as_written)
        return statuses

    def _check(self, item: ua.WriteValue, written: dict[str, Any]) -> ua.StatusCode:
        """Add the item's value to `written`, unless it is refused."""
        path = self._paths.get(item.NodeId)
        if path is None or item.AttributeId != ua.AttributeIds.Value:
            return ua.StatusCode(ua.StatusCodes.BadNotWritable)
        kind, shown = self.readings()[path]
        try:
            written[path] = _value_after(item, kind, written.get(path, shown))
        except (ua.UaStatusCodeError, IndexRangeError) as error:
            status = ua.StatusCode(error.code)
            self._refused[path] = status.name
            return status
        self._refused.pop(path, None)
        return ua.StatusCode()


def _field(path: str) -> str:
    return path.removeprefix("Inputs.").lower()


def _positions(skip: list[int]) -> frozenset[int]:
    """Without the zeros that pad a PLC's arrays, which have a fixed length."""
    return frozenset(skip) - {0}


def _as_fields(written: dict[str, Any]) -> dict[str, Any]:
    """Values by node, as the handshake's inputs."""
    fields: dict[str, Any] = {
        _field(path): tidy(value) if isinstance(value, str) else value
        for path, value in written.items()
    }
    if _SKIP in written:
        fields["skipped"] = _positions(fields.pop("skip"))
    return fields


def _value_after(item: ua.WriteValue, kind: ua.VariantType, current: Any) -> Any:
    """An input's whole value after this write, which may be to an index range of it."""
    written = item.Value
    if written.StatusCode and not written.StatusCode.is_good():
        raise ua.UaStatusCodeError(ua.StatusCodes.BadWriteNotSupported)
    if written.Value is None or written.Value.VariantType != kind:
        raise ua.UaStatusCodeError(ua.StatusCodes.BadTypeMismatch)
    if item.IndexRange:
        if isinstance(current, list):
            # `Skip` is empty between boards, yet any of its elements may be written.
            current = current + [0] * (MAX_POSITIONS - len(current))
        whole = ua.DataValue(ua.Variant(current, kind))
        written = write_index_range(whole, written, item.IndexRange)
    value = written.Value.Value
    if value is None and not isinstance(current, int):  # a null string or array is an empty one
        return type(current)()
    is_nested = isinstance(value, list) and any(isinstance(one, list) for one in value)
    if type(value) is not type(current) or is_nested:
        raise ua.UaStatusCodeError(ua.StatusCodes.BadTypeMismatch)
    return value
