"""What a station publishes on the plant's broker."""

import json
from typing import Any

from agent.inspection.board import Board
from agent.store.labels import Label
from agent.store.outbox import Message

FORMAT_VERSION = 1
_RESULT_FIELDS = (
    *("uid", "time", "serial", "product", "source", "verdict", "rejected", "shadow", "reason"),
    *("defects", "model", "thresholds", "golden", "milliseconds", "reference"),
)


class StationMessages:
    """The topics and payloads of one station. docs/line-integration.md lists their fields."""

    def __init__(self, prefix: str, name: str) -> None:
        self._prefix, self._name = prefix, name

    def result(self, board: Board, **more: Any) -> Message:
        described = board.to_json()
        return self._message("result", {key: described[key] for key in _RESULT_FIELDS} | more)

    def decision(self, board: Board, label: Label) -> Message:
        content = {
            "uid": board.uid,
            "time": label.time,
            "serial": board.serial,
            "product": board.product,
            "verdict": board.verdict,
            "decision": "fail" if len(label.boxes) else "pass",
            "defects": label.boxes.to_json(),
            "author": label.author,
            "note": label.note,
            "correction": board.revision > 0,
        }
        return self._message("decision", content)

    def status(self, state: dict[str, Any] | None) -> Message:
        """With no state, the station is offline."""
        return self._message("status", {"online": state is not None, **(state or {})})

    def _message(self, kind: str, content: dict[str, Any]) -> Message:
        payload = {"format_version": FORMAT_VERSION, "station": self._name, **content}
        return Message(f"{self._prefix}/{self._name}/{kind}", json.dumps(payload))
