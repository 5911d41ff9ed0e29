import pytest

from agent.products.geometry import Geometry, places_of
from boards.errors import DataError
from boards.pick_and_place import Placement


@pytest.mark.parametrize(
    ("turn", "mirrored", "pixel"),
    [(0, False, (130, 60)), (90, False, (140, 130)), (180, False, (70, 140)), (0, True, (70, 60))],
)
def test_three_right_and_four_up_however_the_board_lies(turn, mirrored, pixel):
    geometry = Geometry((0, 0), (0, 200), 20, (100, 100), (10, -50), turn, mirrored)
    parts = [Placement("R1", 13, -45), Placement("C2", 10, -50)]
    assert places_of([pixel], geometry, parts) == [
        {"x_mm": 13, "y_mm": -46, "designator": "R1", "designator_mm": 1}
    ]
    assert geometry.to_pixels([(13, -46)])[0] == pytest.approx(pixel)


def test_a_length_of_a_few_pixels_measures_nothing():
    with pytest.raises(DataError, match="at least 20 pixels"):
        Geometry((0, 0), (3, 4), 20, (0, 0))
