import cv2
import numpy as np
import pytest

from agent.products.cross_outs import is_crossed_out, thumbnail
from boards.synthetic.panel import crossed_out
from tests.support.panels import lay_out, panel, png, side
from tests.support.station import running_station

GOOD = side()[0]


def marked(*lines, width=12, colours=((15, 15, 15),) * 2):
    board = GOOD.copy()
    for line, colour in zip(lines, colours, strict=True):
        cv2.line(board, line[:2], line[2:], colour, width)
    return board


def stained():
    return cv2.circle(GOOD.copy(), (200, 160), 112, (20, 40, 70), cv2.FILLED)


def spattered():
    board = GOOD.copy()
    for along in np.linspace(0, 1, 10):
        for x in (40 + 320 * along, 360 - 320 * along):
            cv2.circle(board, (round(x), round(30 + 260 * along)), 9, (200, 200, 200), cv2.FILLED)
    return board


DIAGONALS = (40, 30, 350, 290), (360, 50, 50, 280)
FAULTS = {
    "stain": stained(),
    "solder balls": spattered(),
    "scratches": marked(*DIAGONALS, width=2, colours=[(190, 200, 210)] * 2),
    "two unlike wires": marked(*DIAGONALS, colours=[(20, 20, 200), (200, 200, 200)]),
    "cracks along the axes": marked((20, 160, 380, 160), (200, 20, 200, 300)),
    "a V": marked((40, 30, 200, 290), (360, 30, 200, 290)),
    "a small X": marked((150, 120, 250, 200), (250, 120, 150, 200)),
    "turned round": cv2.flip(GOOD, -1),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_no_cross(fault):
    assert not is_crossed_out(thumbnail(FAULTS[fault]), thumbnail(GOOD))


@pytest.mark.parametrize("seed", range(8))
def test_a_cross_is_found_in_any_ink_on_a_shifted_and_defective_board(seed):
    board = np.roll(side(defects=4)[0], (seed, -seed), (0, 1))
    assert is_crossed_out(thumbnail(crossed_out(board, seed)), thumbnail(GOOD))


def test_a_board_with_a_large_fault_holds_its_panel_back(tmp_path):
    with running_station(tmp_path) as running:
        lay_out(running, "default", *panel())
        result = running.inspect(png(panel(faulty={3: FAULTS["solder balls"]}, crossed=[5])[0]))
        verdicts = [board["verdict"] for board in result["boards"]]
        assert verdicts == ["pass", "pass", "fail", "pass", "skipped", "pass"]
        assert (result["verdict"], running.get("/api/status")["alerts"]) == ("fail", 1)


def test_with_nothing_taught_a_panel_of_two_crossed_out_boards_does_not_pass(tmp_path):
    picture, positions = panel()
    with running_station(tmp_path) as running:
        lay_out(running, "default", picture, positions[:2], golden=False)
        result = running.inspect(png(panel(crossed=[1, 2])[0]))
        assert [board["verdict"] for board in result["boards"]] == ["skipped"] * 2
