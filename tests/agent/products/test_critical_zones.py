import pytest

from agent.products.critical_zones import critical_zone
from agent.products.geometry import Geometry
from agent.store import Store
from agent.store.placements import add_placements
from agent.store.products import CriticalZone, Product
from boards.errors import DataError
from boards.pick_and_place import Placement

TEN_PIXELS_A_MM = Geometry((0, 0), (100, 0), 10, origin=(0, 400))


def test_a_designators_zone_reaches_to_the_nearest_other_part(tmp_path):
    store = Store(tmp_path)
    parts = add_placements(tmp_path, [Placement("U1", 20, 10), Placement("C1", 23, 10)])
    marked = CriticalZone((170, 270, 230, 330), "U1", {"structure": -1})
    product = Product("mk2", geometry=TEN_PIXELS_A_MM, placements=parts, critical=(marked,))
    assert critical_zone(product, store, None, None, "U1") is marked
    for given, wanted, message in [
        (product, (None, "R9"), "has no part 'R9'"),
        (Product("mk2"), (None, "U1"), "needs a box"),
        (Product("mk2"), ((0, 0, 9, 9), ""), "teach mk2"),
    ]:
        with pytest.raises(DataError, match=message):
            critical_zone(given, store, None, *wanted)
