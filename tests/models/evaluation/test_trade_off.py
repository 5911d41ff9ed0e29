from pathlib import Path

from boards.boxes import Boxes
from boards.known_boards import KnownBoard
from boards.samples import Sample
from models.evaluation.qualification import BoardResult, Qualification
from models.evaluation.trade_off import board_trade_off
from models.inspector import Inspection, Recipe


def test_a_named_call_follows_the_threshold_of_what_found_it():
    good = KnownBoard.from_sample(Sample(Path("good.jpg"), Boxes.of()), "good")
    call = Boxes.of([[0, 0, 9, 9]], ["splash"], [0.45])

    def false_rejects(found_as):
        result = BoardResult(good, Inspection("fail", call, found_as=(found_as,)))
        points = board_trade_off(Qualification((result,)), Recipe()).settings
        return {point.setting: point.false_rejects.mistakes for point in points}

    assert (false_rejects("spur")["0.5"], false_rejects("spur")["0.4"]) == (0, 1)
    assert false_rejects("unknown")["0.5"] == 1
