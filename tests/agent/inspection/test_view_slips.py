"""Every single slip among a board's views, on every kind of line, without inspecting anything.

test_handshake_rule.py sends the same slips through a real station.
"""

import itertools
from dataclasses import dataclass, replace

import pytest

from agent.capture.source import Capture, Trigger, TriggerContext
from agent.inspection.board_identity import BoardIdentity
from agent.inspection.joined_verdict import joined
from agent.inspection.view_result import InspectedBoard, ViewResult
from agent.inspection.views import ViewJoiner
from agent.outputs.handshake import Handshake
from agent.store.boards import FileMark
from agent.store.products import Product
from tests.support.slips import SLIPS
from tests.support.station import record

BOARDS, SLIPPED = 7, 2
LABELS = {
    "nothing": lambda board, view: (f"{view}.jpg", ""),
    "timestamps": lambda board, view: (f"20270102_12{board:02}{len(view):02}_{view}.jpg", ""),
    "a stale serial": lambda board, view: (f"{view}.jpg", "SN0"),
    "a serial on top": lambda board, view: (f"{view}.jpg", f"SN{board}" * (view == "top")),
    "a serial below": lambda board, view: (f"{view}.jpg", f"SN{board}" * (view != "top")),
    "serials": lambda board, view: (f"{view}.jpg", f"SN{board}"),
    "names": lambda board, view: (f"SN{board}_{view}.jpg", ""),
    "names and a stale serial": lambda board, view: (f"SN{board}_{view}.jpg", "SN0"),
}


def views_from(source):
    return [
        Product("p", view="top", golden="golden.png"),
        Product("p · bottom", view="bottom", view_of="p", source=source),
    ]


@dataclass
class Line:
    source: str
    label: object
    bad: tuple = ()

    def __post_init__(self):
        self.joiner, self.handshake = ViewJoiner(), Handshake(shadow=False)
        self.views, self.accepted, self.recorded, self.sent = views_from(self.source), [], 0, 0
        self.in_station, self.alarmed, self.judged = None, False, 0

    def send(self, board, view):
        name, serial = self.label(board, view)
        source = self.source if view == "bottom" else ""
        ticket = self.handshake.open_ticket() if source else self.handshake.board_arrived()
        file = FileMark(name.encode(), "", f"{board} {view}")
        capture = Capture(name, file=file, source=source, trigger=Trigger(ticket=ticket))
        verdict = "fail" if (board, view) in self.bad else "pass"
        row = record(verdict, view=view, serial=serial)
        joining = self.joiner.add(
            ViewResult(capture, (InspectedBoard(row),), serial, view), self.views
        )
        self.sent += 1
        self.recorded += joining.own is None
        self.conclude(joining.ended)

    def conclude(self, sets):
        for one in sets:
            (rows,) = joined(list(one.results.values()), one.fault)
            self.recorded += len(rows)
            self.judged += not one.fault
            before = self.handshake.signals(600).result_id
            ticket = self.handshake.if_newest(one.ticket) if one.missing else one.ticket
            self.handshake.answer([rows[0].board], ticket)
            if (after := self.handshake.signals(600)).accept and after.result_id == before + 1:
                self.accepted.append(self.in_station)
        self.alarmed |= bool(self.joiner.problem)


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("source", ["", "below"])
def test_a_slip_passes_no_board_on_anothers_view_and_the_line_recovers(source, label, slip):
    pictures = list(itertools.product((SLIPPED, SLIPPED + 1), ("top", "bottom")))
    for times_out, bad in itertools.product((False, True), [None, *pictures]):
        line, turns = Line(source, LABELS[label], [bad]), dict(enumerate(SLIPS[slip], SLIPPED))
        for board in range(BOARDS):
            usual = [(board - SLIPPED, "top"), (board - SLIPPED, "bottom")]
            sent = [(SLIPPED + later, view) for later, view in turns.get(board, usual)]
            for picture in sent:
                # The PLC keeps a board in until the station has answered, or has its next picture.
                if times_out or picture[0] == board:
                    line.in_station = board
                line.send(*picture)
            if times_out:
                line.conclude(line.joiner.overdue(everything=True))
            if board in line.accepted:
                assert {(board, "top"), (board, "bottom")} <= set(sent) - {bad}
        line.conclude(line.joiner.overdue(everything=True))
        assert set(line.accepted) >= set(range(BOARDS)) - {SLIPPED, SLIPPED + 1}
        assert line.recorded == line.sent
        assert line.alarmed == (line.judged != BOARDS or line.recorded != 2 * BOARDS)
        if label in ("serials", "names") and not bad and slip != "later top":
            assert SLIPPED + 1 in line.accepted
        assert not (times_out and line.joiner.problem)


@pytest.mark.parametrize("source", ["", "below"])
def test_a_file_that_is_sent_again_in_the_next_boards_turn_does_not_pass_it(source):
    line = Line(source, LABELS["nothing"], bad=[(3, "bottom")])
    for line.in_station in range(5):
        line.send(line.in_station, "top")
        if line.in_station == 3:
            line.send(2, "bottom")
        line.send(line.in_station, "bottom")
    assert (line.accepted, line.alarmed) == ([0, 1, 2, 4], True)


@pytest.mark.parametrize(
    ("one", "other", "match"),
    [
        ("SN5_bottom.jpg", "SN6_top.jpg", False),
        ("SN5_bottom.jpg", "day 2/sn5-TOP.png", True),
        ("SN5/bottom.jpg", "SN6/top.jpg", False),
        ("SN5_2027-01-02T12-00-01.250_top.jpg", "SN5_2027-01-02T12-00-03.750_bottom.jpg", True),
        ("20270102_120001_top.jpg", "20270102_120003_bottom.jpg", None),
        ("top/IMG_0001.jpg", "bottom/IMG_0457.jpg", None),
    ],
)
def test_what_file_names_say_of_their_boards(one, other, match):
    one, other = (BoardIdentity.of(Capture(n, b"x"), "", views_from("")) for n in (one, other))
    assert one.matches(other) is match


def test_a_view_that_is_known_only_by_its_turn_begins_no_board_unless_it_is_located():
    def fault(verdict, views, serial="", view=""):
        capture = Capture(
            "camera",
            trigger=Trigger(context=TriggerContext(view=view), ticket=1, was_requested=True),
        )
        result = ViewResult(capture, (InspectedBoard(record(verdict)),), serial, "top")
        return ViewJoiner().add(result, views).fault

    taught = views_from("")
    untaught = [replace(view, golden=None) for view in taught]
    assert "which view" in fault("error", taught) and "which view" in fault("pass", untaught)
    assert not fault("fail", taught)
    assert not fault("pass", untaught, serial="A")
    assert not fault("pass", untaught, view="1")
