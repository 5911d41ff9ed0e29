"""What a station publishes on the plant's broker."""

import json
from typing import Any

from agent.board import Board
from agent.labelling.decisions import Decision
from agent.store.outbox import OutboxMessage

FORMAT_VERSION = 1
_RESULT_FIELDS = (
    *("uid", "time", "serial", "product", "source", "verdict", "rejected", "shadow", "reason"),
    *("model", "thresholds", "golden", "milliseconds", "reference", "recipe_version", "lot"),
    *("panel", "panel_uid", "position", "view", "other_views", "frame_id", "classifier"),
    "anomaly_score",
)


class StationMessages:
    """The topics and payloads of one station. docs/line-integration.md lists their fields."""

    def __init__(self, prefix: str, name: str) -> None:
        self._prefix, self._name = prefix, name

    def result(self, board: Board, **more: Any) -> OutboxMessage:
        described = board.to_json()
        content = {key: described[key] for key in _RESULT_FIELDS}
        return self._message("result", content | {"defects": board.all_defects()} | more)

    def decision(self, board: Board, decision: Decision) -> OutboxMessage:
        content = {
            "uid": board.uid,
            "time": decision.time,
            "serial": board.serial,
            "product": board.product,
            "verdict": board.verdict,
            "decision": "pass" if decision.passed else "fail",
            "defects": decision.defects,
            "author": decision.author,
            "note": decision.note,
            "correction": decision.correction,
            "withdrawn": decision.withdrawn,
        }
        return self._message("decision", content)

    def status(self, state: dict[str, Any] | None) -> OutboxMessage:
        """The status message. With no state, it says that the station is offline."""
        return self._message("status", {"online": state is not None, **(state or {})})

    def _message(self, kind: str, content: dict[str, Any]) -> OutboxMessage:
        payload = {"format_version": FORMAT_VERSION, "station": self._name, **content}
        return OutboxMessage(f"{self._prefix}/{self._name}/{kind}", json.dumps(payload))
