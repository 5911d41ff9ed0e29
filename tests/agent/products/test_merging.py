"""The three-way merge of settings, and taking one change back through the routes."""

import pytest

from agent.products.merging import merge
from agent.store.products import Product
from tests.support.panels import lay_out, panel
from tests.support.station import board_file, running_station
from tests.support.teaching import add_good, teaching

A, B, C = (0, 0, 9, 9), (20, 0, 29, 9), (40, 0, 49, 9)
PRODUCT = "/api/products/default"


@pytest.mark.parametrize(
    ("base", "wanted", "today", "merged", "conflicts"),
    [
        ({}, {"scale": 2}, {"number": 7}, {"scale": 2, "number": 7}, []),
        ({"scale": 2}, {}, {"scale": 2, "reference": "r"}, {"reference": "r"}, []),
        ({}, {"scale": 2}, {"scale": 2}, {"scale": 2}, []),
        ({}, {"scale": 2}, {"scale": 3}, {"scale": 2}, ["the scale"]),
        ({"ignore": (A,)}, {}, {"ignore": (A, B)}, {"ignore": (B,)}, []),
        ({}, {"ignore": (A,)}, {"ignore": (B,)}, {"ignore": (B, A)}, []),
        ({"ignore": (A,)}, {"ignore": (A, B)}, {}, {"ignore": (B,)}, []),
        (
            {"ignore": (A,)},
            {"ignore": (B,)},
            {"ignore": (C,)},
            {"ignore": (B,)},
            ["the ignore zones"],
        ),
    ],
)
def test_merge(base, wanted, today, merged, conflicts):
    result = merge(*(Product("p", **side) for side in (base, wanted, today)))
    assert (result.product, result.conflicts) == (Product("p", **merged), conflicts)


def newest(running, kind="product"):
    return f"/api/changes/{running.get('/api/changes', kind=kind)['changes'][0]['id']}/undo"


def test_what_can_be_taken_back_alone_and_what_cannot(tmp_path):
    with running_station(tmp_path, inspection={"threads": 1, "backbone": tmp_path}) as running:
        products = running.station.products
        running.send("PUT", PRODUCT, {"scale": 0.9})
        first = newest(running)
        running.send("PUT", PRODUCT, {"scale": 0.8})
        assert "altered the scale again" in running.refusal("POST", first)
        running.send("POST", newest(running))
        running.send("POST", first)
        assert products.get("default").scale is None
        assert "no version 999" in running.refusal("PUT", PRODUCT, {}, base_version=999)

        single = running.http.get(f"{PRODUCT}/file").content
        running.send("POST", f"{PRODUCT}/views", {"view": "bottom"})
        add_good(running, board_file(), "1.jpg")
        first_board = newest(running)
        assert running.get(first_board)["steps"][1]["before"] == ["1.jpg"]
        running.send("POST", first_board)
        assert running.get(f"{PRODUCT}/teaching")["good_boards"] == []
        running.send("PUT", "/api/product-file", single, replace=True)
        the_import = newest(running)
        running.send("PUT", f"{PRODUCT}/changeover", {"number": 7})
        running.send("POST", the_import)
        views = [(one.view, one.number) for one in products.views("default")]
        assert views == [("top", 7), ("bottom", None)]

        lay_out(running, "six", *panel(), golden=False)
        layout = newest(running)
        running.send("PUT", "/api/products/six/golden", board_file())
        assert "set up on single boards" in running.refusal("POST", layout)

        running.send("PUT", "/api/lot", {"lot": "L1"})
        first = newest(running, "lot")
        running.send("PUT", "/api/lot", {"lot": "L2"})
        assert "changed again" in running.refusal("POST", first)
        running.send("PUT", "/api/shadow", {"shadow": True})
        for kind in ("lot", "shadow"):
            running.send("POST", newest(running, kind))
        assert (running.station.line.lot, running.station.line.shadow) == ("L1", False)


def test_a_setting_from_before_the_last_teaching_goes_without_the_reference(
    taught_folder, prompt_teaching
):
    with running_station(taught_folder) as running:
        running.send("PUT", PRODUCT, {"thresholds": {"spur": 0.9}})
        change = newest(running)
        add_good(running, board_file(200))
        taught = teaching(running)
        running.send("POST", change)
        now = running.get(f"{PRODUCT}/teaching")
        assert now["product"]["thresholds"] == {}
        assert now | {"product": None} == taught | {"product": None}
