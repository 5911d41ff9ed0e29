"""Taking a product to a sister line: the file, its limits and what it costs."""

import io
import json
import time
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from agent.products.exporting import ProductExport
from agent.store.images import content_hash
from boards.images import encode_image
from rig.mosquitto import wait_for
from tests.support.panels import lay_out, panel
from tests.support.station import board_file, running_station
from tests.support.teaching import GOOD, add_good, stained

IMPORT = "/api/product-file"


def rewritten(data, change, files=()):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        change(contents := json.loads(old.read("product.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(contents) if name == "product.json" else old.read(name))
        for file in files:
            new.writestr(f"files/{content_hash(file)}", file)
    return out.getvalue()


def exported(running, name="default"):
    return running.http.get(f"/api/products/{name}/file").raise_for_status().content


@pytest.fixture
def untaught(tmp_path):
    """A station with no weights, so that no teaching runs beside the test."""
    with running_station(tmp_path, inspection={"threads": 1, "backbone": tmp_path}) as running:
        yield running


def test_a_sister_line_judges_as_the_first_without_teaching(
    taught_folder, tmp_path_factory, prompt_teaching
):
    with running_station(taught_folder) as first:
        first.send("PUT", "/api/products/default", {"thresholds": {"spur": 0.77}})
        first.send("POST", "/api/products/default/views", {"view": "bottom"})
        both = first.http.get("/api/products/default/file").content
        first.send("DELETE", "/api/products/default · bottom")
        file = first.http.get("/api/products/default/file").content
        theirs = [first.inspect(data) for data in (GOOD, stained())]
    with running_station(tmp_path_factory.mktemp("sister")) as sister:
        for data, message in [
            (file, "There is a product called default already"),
            (file[:-99], "no product file"),
            (rewritten(file, lambda c: c.update(format_version=99)), "a newer fedaoi"),
            (
                rewritten(file, lambda c: c["views"][0]["settings"].update(scale=0.0001)),
                "scale: Input should be greater",
            ),
            (
                rewritten(file, lambda c: c["views"][0]["version"].update(id="../x")),
                "reference is missing",
            ),
        ]:
            assert message in sister.refusal("PUT", "/api/product-file", data)
        assert len(sister.get("/api/changes", kind="product")["changes"]) == 1
        load = sister.station.products.references.load

        def load_during_a_clean_up(*given):
            sister.station.teacher.wake()
            time.sleep(0.6)
            return load(*given)

        sister.station.products.references.load = load_during_a_clean_up
        sister.send("PUT", "/api/product-file", file, name="relay")
        assert sister.get("/api/products/relay/teaching")["state"] == "taught"
        ours = [sister.inspect(data, product="relay") for data in (GOOD, stained())]
        for key in ("verdict", "defects", "thresholds", "reference"):
            assert [board[key] for board in ours] == [board[key] for board in theirs]
        sister.send("PUT", "/api/product-file", both, name="relay", replace=True)
        assert [one.name for one in sister.station.products.views("relay")] == [
            "relay",
            "relay · bottom",
        ]


def test_a_file_meets_the_limits_of_the_routes_and_a_refused_one_changes_nothing(untaught):
    untaught.send("PUT", "/api/products/default/golden", board_file())
    untaught.send("POST", "/api/products/default/views", {"view": "bottom"})
    file, before = exported(untaught), untaught.get("/api/changes")
    cut = board_file(1)[:5000]

    def with_settings(at=0, **settings):
        return rewritten(file, lambda c: c["views"][at]["settings"].update(settings))

    def with_view(files=(), **fields):
        return rewritten(file, lambda c: c["views"][0].update(fields), files)

    with zipfile.ZipFile(padded := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("product.json", b" " * 10_000_001)
    length = {"start": [0, 0], "end": [99, 0], "length_mm": 1e9, "origin": [0, 0]}
    for data, cause in [
        (with_settings(ignore=[[0, 0, 1, 1]] * 501), "at most 500"),
        (with_settings(ignore=[[9, 9, 1, 1]]), "must have an area"),
        (with_settings(ignore=[[0, 0, 480, 360]]), "zones"),
        (with_settings(thresholds={"spur": 1}), "less than 1"),
        (with_settings(thresholds={f"class {n}": 0.5 for n in range(9999)}), "more classes"),
        (with_settings(outline=[[1, 1]] * 201), "at most 200"),
        (with_settings(serial_pattern="*" * 201), "at most 200"),
        (with_settings(geometry=length), "length_mm"),
        (with_settings(at=1, number=7), "no number"),
        (with_settings(reference="abc"), "reference is missing"),
        (with_settings(view=""), "needs a name"),
        (rewritten(file, lambda c: c["views"].append(c["views"][1])), "two views have one name"),
        (rewritten(file, lambda c: c.update(views=c["views"] * 9)), "at most 16"),
        (with_view(parts=[["R1", float("nan"), 0]]), "finite"),
        (with_view(parts=[["R" * 41, 0, 0]]), "designator"),
        (with_view(golden=None), "picture is missing"),
        (with_view([cut], golden=content_hash(cut)), "the golden board: the JPEG is truncated"),
        (with_view([b"text"], good_boards={content_hash(b"text"): "a.txt"}), "a.txt: not a whole"),
        (padded.getvalue(), "at most 10,000,000 bytes"),
    ]:
        assert cause in untaught.refusal("PUT", IMPORT, data, replace=True)
    refusal = untaught.refusal("PUT", IMPORT, file, name="default · bottom", replace=True)
    assert "is a view of default" in refusal
    assert untaught.get("/api/changes") == before
    assert not list(untaught.station.config.state_dir.glob(".incoming/*"))


def test_a_panel_whose_boxes_grew_into_each_other_when_saved_still_imports(untaught):
    boxes = [{"xyxy": [0, 0, 400, 320]}, {"xyxy": [400, 0, 750, 320]}]
    lay_out(untaught, "pair", panel()[0], boxes, golden=False)
    copy = untaught.send("PUT", IMPORT, exported(untaught, "pair"), name="copy")
    assert copy["panel"]["positions"][1]["xyxy"] == [375, 0, 775, 320]


def test_an_import_leaves_the_room_that_records_need(untaught, tmp_path):
    with running_station(tmp_path / "full", storage={"min_free_mb": 10**9}) as full:
        reply = full.http.put(IMPORT, content=exported(untaught), params={"name": "copy"})
        assert (reply.status_code, "MB more room" in reply.text) == (507, True)


def test_a_damaged_good_board_is_named_before_any_file_is_made(untaught):
    add_good(untaught, GOOD, "first.jpg")
    good = untaught.station.store.good_boards
    good.path(good.of("default")[0]).write_bytes(board_file(1))
    assert "first.jpg of default is damaged" in untaught.refusal(
        "GET", "/api/products/default/file"
    )


def test_neither_export_nor_import_holds_the_file_in_memory(untaught, tmp_path):
    for seed in range(5):
        noise = np.random.default_rng(seed).integers(0, 255, (1500, 2000, 3), np.uint8)
        add_good(untaught, encode_image(noise, ".bmp"), f"{seed}.bmp").raise_for_status()
    tracemalloc.start()
    try:
        with (tmp_path / "product.zip").open("w+b") as file:
            with untaught.http.stream("GET", "/api/products/default/file") as reply:
                file.writelines(reply.iter_bytes())
            size = file.tell()
            file.seek(0)
            untaught.http.put(IMPORT, content=file, params={"name": "copy"}).raise_for_status()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size / 2
    assert len(untaught.get("/api/products/copy/teaching")["good_boards"]) == 5


def test_the_line_changes_over_during_an_export_whose_file_stays_whole(untaught, monkeypatch):
    add_good(untaught, GOOD)
    untaught.send("PUT", "/api/products/relay", {})
    pieces, station = ProductExport.pieces, untaught.station

    def pieces_after_a_changeover(export):
        with ThreadPoolExecutor(1) as other:
            other.submit(station.pipeline.switch_product, "relay").result(30)
            other.submit(station.products.remove, "default").result(30)
            other.submit(station.teacher._sweep).result(30)
        yield from pieces(export)

    monkeypatch.setattr(ProductExport, "pieces", pieces_after_a_changeover)
    untaught.send("PUT", IMPORT, exported(untaught))
    assert len(untaught.get("/api/products/default/teaching")["good_boards"]) == 1


def test_an_export_that_nobody_reads_to_its_end_lets_clean_up_go_on(untaught):
    noise = np.random.default_rng(0).integers(0, 255, (3000, 3000, 3), np.uint8)
    add_good(untaught, encode_image(noise, ".bmp")).raise_for_status()
    with untaught.http.stream("GET", "/api/products/default/file"):
        assert untaught.station.products.keeps_files
    wait_for(lambda: not untaught.station.products.keeps_files)
