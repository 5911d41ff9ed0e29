"""What was sent to a station and what it promised, and the checks of its records against that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["clean", "defective", "unreadable"]
Verdict = Mapping[str, Any]


@dataclass(frozen=True)
class SavedLabel:
    uid: str
    """Of the board."""
    note: str
    boxes: Sequence[tuple[str, Sequence[float]]]
    image_hash: str


@dataclass
class Ledger:
    """Boards go by their names, which are never used twice."""

    sent: dict[str, Kind] = field(default_factory=dict)
    unanswered: set[str] = field(default_factory=set)
    """Uploads that got no reply. The station may or may not have taken them."""
    replies: list[Verdict] = field(default_factory=list)
    published: list[Verdict] = field(default_factory=list)
    labels: list[SavedLabel] = field(default_factory=list)
    """Those that the station acknowledged."""
    written_off: set[str] = field(default_factory=set)
    """Boards whose records a drill itself destroyed. They must still get no second verdict."""

    def lost_labels(self, stored: Sequence[SavedLabel]) -> list[str]:
        return [
            f"{label.note} is lost, or it or its image has changed"
            for label in self.labels
            if label not in stored
        ]

    def verdict_faults(self, records: Sequence[Verdict]) -> list[str]:
        verdicts = defaultdict(set)
        for told in (*records, *self.replies, *self.published):
            verdicts[told["source"]].add((told["uid"], told["verdict"]))
        recorded, published = defaultdict[str, int](int), {v["source"] for v in self.published}
        for record in records:
            recorded[record["source"]] += 1
        faults = [f"{name} was never sent" for name in verdicts.keys() - self.sent.keys()]
        for name in self.sent:
            if (count := max(len(verdicts[name]), recorded[name])) != 1:
                if count or name not in self.unanswered:
                    faults.append(f"{name} has {count} verdicts")
            elif not recorded[name] and name not in self.written_off:
                faults.append(f"{name} has a verdict but no record")
            elif name not in published:
                faults.append(f"the verdict of {name} never reached the plant's broker")
        return faults

    def false_passes(self, records: Sequence[Verdict]) -> list[str]:
        faults = set()
        for told in (*records, *self.replies, *self.published):
            name, kind = told["source"], self.sent.get(told["source"])
            if told["verdict"] == "pass" and kind != "clean":
                faults.add(f"{name} passed, though it is {kind}")
            elif told["verdict"] == "pass" and not (told["model"] and told["thresholds"]):
                faults.add(f"{name} passed without a model")
        return sorted(faults)
