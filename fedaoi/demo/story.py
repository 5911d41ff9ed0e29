"""One line meets a fault that no model has seen, names it, and the other lines learn the name."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from boards.boxes import Boxes, intersections, iou
from boards.samples import Sample
from fedaoi.demo.client import ServiceClient
from fedaoi.demo.line import Line
from fedaoi.demo.supply import DrawnProduct
from fedaoi.demo.watch import Supervisor
from models.inspector import UNKNOWN
from service.errors import ServiceError

log = logging.getLogger(__name__)

_GOOD_BOARDS, _MORE_GOOD_BOARDS, _NAMED_BOARDS = 16, 4, 30
_MOST_MET = 5 * _NAMED_BOARDS


@dataclass(frozen=True, eq=False)
class _Seen:
    """A board with the new fault, as a station has recorded it."""

    board: dict[str, Any]
    truth: Boxes

    @classmethod
    def at(cls, line: Line, sample: Sample) -> "_Seen":
        return cls(line.inspect(sample), sample.boxes)

    @property
    def calls(self) -> Boxes:
        """The station's calls that overlap the fault."""
        calls = Boxes.from_json(self.board["defects"])
        return calls[intersections(calls.xyxy, self.truth.xyxy).sum(axis=1) > 0]

    @property
    def named(self) -> Boxes:
        return self.calls[[label in self.truth.labels for label in self.calls.labels]]


class Story:
    """The demo's script: the first of the `lines` meets a new `fault`, and all learn its name."""

    def __init__(
        self, fault: str, lines: Sequence[Line], fleet: ServiceClient, watch: Supervisor
    ) -> None:
        self._fault, self._lines, self._fleet, self._watch = fault, lines, fleet, watch
        self._first = lines[0]
        self._met: list[_Seen] = []
        self.teaching: dict[str, Any] = {}
        """The demo's `teaching` in its JSON."""
        self.figures: dict[str, Any] = {"fault": fault}

    def teach(self) -> None:
        """Teach each station its product from good boards."""
        log.info("Each station learns a product of its own from %d good boards", _GOOD_BOARDS)

        def add_good_boards(line: Line) -> None:
            for number in range(1, _GOOD_BOARDS + 1):
                line.add_good_board(_product(line).good_board(), f"good-{number:02}.jpg")

        self._watch.each(add_good_boards, self._lines)
        self._watch.until(lambda: all(line.reference() for line in self._lines), "teaching to end")

    def meet(self) -> None:
        """Show the first line good boards, and then boards with the fault."""
        self._watch.each(self._meet, [self._first])

    def name(self) -> None:
        """Name the fault at the first line, and wait for every line to know the name."""
        first, fleet, fault, watch = self._first, self._fleet, self._fault, self._watch
        stopped = [seen for seen in self._met if len(seen.calls)]
        for seen in stopped:
            first.label(seen.board, seen.truth)
        log.info("Its technician names it %s, on the %d that it stopped", fault, len(stopped))
        self.figures["named_on"] = len(stopped)
        watch.until(self._has_learnt, f"{first.name} to learn from its labels")
        first.call("/api/names/propose", {"name": fault})
        watch.until(lambda: fleet.status()["proposals"], "the proposal to reach the fleet")
        fleet.call("/api/proposals/accept", {"name": fault})
        log.info("Its admin proposes the name, with no picture, and the fleet's admin accepts it")
        watch.until(self._is_pooled, "a round of sums to bring the name")
        watch.until(
            lambda: all(self._has_name(line) for line in self._lines),
            "the stations to install the fleet's classifier",
        )

    def recall(self, boards: int) -> dict[str, dict[str, float]]:
        """Show each other line so many boards with the fault, and return the shares it finds."""

        def show(line: Line) -> dict[str, float]:
            seen = [_Seen.at(line, _product(line).faulty_board()) for _ in range(boards)]
            counts = {
                "recall": sum(bool((iou(s.named.xyxy, s.truth.xyxy) >= 0.5).any()) for s in seen),
                "named": sum(len(s.named) > 0 for s in seen),
                "stopped": sum(len(s.calls) > 0 for s in seen),
            }
            log.info(
                "Station %s makes a %s product and never labelled a %s. Of %d, it stops %d and "
                "calls %d by name, %d with a close box",
                *(line.name, _product(line).colour, self._fault, boards),
                *(counts["stopped"], counts["named"], counts["recall"]),
            )
            return {measure: count / boards for measure, count in counts.items()}

        others = self._lines[1:]
        shares = dict(zip(others, self._watch.each(show, others), strict=True))
        return {
            measure: {line.name: one[measure] for line, one in shares.items()}
            for measure in ("recall", "named", "stopped")
        }

    def test_boards(self, count: int) -> list[Sample]:
        """Boards of each line's product, with the usual defects and a golden board."""
        return [one for line in self._lines for one in _product(line).test_boards(count, True)]

    def _meet(self, line: Line) -> None:
        product, met = _product(line), self._met
        good = [line.inspect(product.good_board())["verdict"] for _ in range(_MORE_GOOD_BOARDS)]
        log.info("Station %s passes %d of %d good boards", line.name, good.count("pass"), len(good))
        # Only a board that is stopped reaches the technician.
        while sum(len(seen.calls) > 0 for seen in met) < _NAMED_BOARDS:
            if len(met) == _MOST_MET:
                raise ServiceError(
                    f"{line.name} stopped under {_NAMED_BOARDS} of {_MOST_MET} boards with a "
                    f"{self._fault}, which is too faint on the product of this seed"
                )
            met.append(_Seen.at(line, product.faulty_board()))
        unknown = sum(UNKNOWN in seen.calls.labels for seen in met)
        log.info(
            "Station %s meets %d boards with a fault that has no class: %d fail as unknown",
            *(line.name, len(met), unknown),
        )
        self.figures |= {"met_on": len(met), "caught_as_unknown": unknown}
        self.teaching = {
            "shown": unknown > 0,
            "reference": met[0].board["reference"],
            "taught_from": _GOOD_BOARDS,
            "good": len(good),
            "false_rejects": len(good) - good.count("pass"),
            "faults": [
                {
                    "kind": self._fault,
                    "verdict": seen.board["verdict"],
                    "labels": sorted({defect["label"] for defect in seen.board["defects"]}),
                }
                for seen in met
            ],
        }

    def _has_learnt(self) -> bool:
        naming = _naming(self._first)
        if naming["problem"]:
            raise ServiceError(f"{self._first.name}: {naming['problem']}")
        return not (naming["learning"] or naming["pending"])

    def _has_name(self, line: Line) -> bool:
        # Later releases bring the name too, and a station goes straight to the newest.
        release = self._fleet.status()["releases"][0]["sequence"]
        note = line.call("/api/model")["note"]
        if self._fault in _naming(line)["on_the_line"]:
            return True
        if note.startswith(f"release {release} "):
            raise ServiceError(f"{line.name} will not get the name {self._fault}: {note}")
        return False

    def _is_pooled(self) -> bool:
        classifier = self._fleet.status()["classifier"]
        for one in reversed(classifier["rounds"]):
            self._watch.say_once("Round of sums {number}: {outcome}. {reason}".format(**one))
        if waiting := classifier["waiting"]:
            self._watch.say_once(
                f"Approve the classifier at {self._fleet.url}: {waiting['reason']}"
            )
        return self._fault in classifier["examples"]


def _product(line: Line) -> DrawnProduct:
    assert line.supply.drawn
    return line.supply.drawn


def _naming(line: Line) -> Any:
    return line.call("/api/names/classifier")
