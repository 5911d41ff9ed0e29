import pytest
from playwright.sync_api import expect

from boards.images import encode_image
from boards.synthetic import Design, Look, render
from rig.mosquitto import wait_for
from service.accounts import Accounts, Role
from tests.agent.web.helpers import MARKUP, drag, on_screen
from tests.support.assemblies import CHIP, on_belt
from tests.support.browser import new_page, press, shows
from tests.support.camera import StreamCamera, belt
from tests.support.station import SIZE_WH, board_file, board_image, running_station
from tests.support.teaching import GOOD_SEEDS, add_good, stained, teaching

pytestmark = pytest.mark.usefixtures("backbone")


@pytest.fixture
def page(browser):
    with new_page(browser, height=1200) as page:
        yield page


def test_teaching_from_files_and_recent_boards(page, tmp_path):
    stranger = encode_image(render(Design.random(77, SIZE_WH), Look.random(1), 0)[0])
    files = {f"{seed}.jpg": board_file(seed) for seed in GOOD_SEEDS[:2]}
    files |= {f"{MARKUP}.jpg": stranger, "notes.jpg": b"text", "copy.jpg": files["100.jpg"]}
    with running_station(tmp_path) as running:
        for seed in range(3):
            running.inspect(board_file(seed), serial=f"recent-{seed}")
        page.goto(f"{running.url}/products")
        expect(page.locator("#teaching-state")).to_contain_text("Add about 16 good boards")
        page.get_by_role("button", name="From recent boards").click()
        for name in ("recent-0", "recent-2"):
            page.locator("#picker").get_by_role("button", name=name).click()
        page.get_by_role("button", name="Add 2 boards").click()
        expect(page.locator("#good-count")).to_have_text("Good boards · 2")
        page.locator("#good-files").set_input_files(
            [
                {"name": name, "mimeType": "image/jpeg", "buffer": data}
                for name, data in files.items()
            ]
        )
        expect(page.locator("#good-refused")).to_contain_text("notes.jpg: not a whole")
        expect(page.locator("#good-count")).to_have_text("Good boards · 5")
        version = teaching(running)["reference"]["id"]
        expect(page.locator("#teaching-state")).to_contain_text(f"4 boards: reference {version}")
        expect(page.locator("#view-state")).to_have_text("Median of the good boards")

        marked = page.locator("#good-boards button").first
        expect(marked).to_contain_text(f"{MARKUP}.jpg! Left out")
        marked.click()
        expect(page.locator("#good-remark")).to_be_visible()
        page.get_by_role("button", name="Remove this board").click()
        expect(page.locator("#good-boards button")).to_have_count(4)

        with page.expect_response("**/variation?*") as response:
            page.get_by_role("button", name="What varies").click()
        assert response.value.ok
        expect(page.locator("#sensitivity")).to_contain_text("4 good boards cannot confirm")
        page.get_by_label("Expected false rejects").fill("7")
        page.get_by_role("button", name="Save").click()
        wait_for(lambda: running.station.products.get("default").false_rejects == 0.07)


def test_a_suspect_is_shown_and_taught_only_once_it_is_confirmed(page, tmp_path, backbone):
    no_chip = encode_image(on_belt(20, without=[CHIP]))
    with running_station(tmp_path) as running:
        for seed in range(8):
            picture = encode_image(on_belt(seed, without=[CHIP] * (seed == 3)))
            add_good(running, picture, f"{seed}.jpg").raise_for_status()
        teaching(running)
        assert running.inspect(no_chip)["verdict"] == "fail"
        page.goto(f"{running.url}/products")
        expect(page.locator("#teaching-state")).to_contain_text("Check 1 suspect board")
        page.get_by_role("button", name="3.jpg ! Suspect").click()
        expect(page.locator("#good-picture .mark")).to_have_count(1)
        page.get_by_role("button", name="It is good: teach it").click()
        expect(page.locator("#teaching-state")).to_contain_text(
            "Taught from 8 boards", timeout=60_000
        )
        expect(page.locator("#good-boards button").first).to_contain_text("3.jpgConfirmed")
        assert running.inspect(no_chip)["verdict"] == "pass"

        exported = running.http.get("/api/products/default/file").content
        running.http.put("/api/product-file?name=copy", content=exported).raise_for_status()
        copied = teaching(running, product="copy")["good_boards"]
        assert [one["name"] for one in copied if one["confirmed"]] == ["3.jpg"]


def test_correcting_the_outline(page, taught_folder):
    with running_station(taught_folder) as running:
        square = [[40, 40], [440, 40], [440, 320], [40, 320]]
        running.http.put("/api/products/default/outline", json={"corners": square})
        page.goto(f"{running.url}/products")
        page.get_by_role("button", name="Correct the outline").click()
        drag(page, (440, 40), (200, 40))
        drag(page, (120, 40), (120, 20))  # the middle of a side becomes a corner
        drag(page, (440, 320), (200, 320))
        drag(page, (120, 320), (120, 340))
        page.mouse.click(*on_screen(page, 120, 340))
        page.get_by_role("button", name="Remove the corner").click()
        page.get_by_role("button", name="Use this outline").click()
        expect(page.locator("#toast")).to_contain_text("Saved the outline")
        corners = [[40, 40], [120, 20], [200, 40], [200, 320], [40, 320]]
        assert teaching(running)["reference"]["outline"] == [
            pytest.approx(corner, abs=2) for corner in corners
        ]
        assert "unknown" not in [one["label"] for one in running.inspect(stained())["defects"]]

        page.get_by_role("button", name="Back to automatic").click()
        expect(page.locator("#outline-state")).to_have_text("Outline · automatic")
        assert running.station.products.get("default").outline is None


def test_one_key_clears_an_unknown_and_adds_the_board(page, taught_folder):
    with running_station(taught_folder) as running:
        named, cleared = (running.inspect(stained(n), serial=f"S{n}") for n in range(2))
        page.goto(running.url)
        expect(page.locator("#crops")).to_contain_text("unknown")
        page.goto(f"{running.url}/label?board={named['id']}")
        shows(page, "S0")
        expect(page.locator("#boxes")).to_contain_text("unlike the good boards")
        press(page, "5 a")  # a board with a named defect is not added
        expect(page.get_by_role("button", name="add to the good boards")).to_be_disabled()
        press(page, "Enter")
        shows(page, "S1")
        press(page, "a")
        expect(page.locator("#saved")).to_contain_text("added it to the good boards")
        labels = [running.get(f"/api/boards/{b['id']}")["labels"][0] for b in (named, cleared)]
        assert [[box["label"] for box in label["boxes"]] for label in labels] == [["spur"], []]
        good = {one["name"] for one in running.get("/api/products/default/teaching")["good_boards"]}
        assert good & {"S0", "S1"} == {"S1"}

        page.goto(f"{running.url}/boards")
        page.get_by_role("button", name="S1").click()
        expect(page.locator("#facts")).to_contain_text(f"Reference{cleared['reference']}")


def test_from_the_camera_with_no_weights(page, tmp_path):
    with StreamCamera(belt(board_image())) as camera:
        source = {"kind": "stream", "url": camera.url, "trigger": "request"}
        with running_station(tmp_path, source=source, inspection={"backbone": tmp_path}) as running:
            wait_for(lambda: running.get("/api/status")["live"])
            page.goto(f"{running.url}/products")
            expect(page.locator("#teaching-problem")).to_contain_text("fedaoi backbone")
            page.locator("#good-camera").click()
            expect(page.locator("#good-boards")).to_have_text("camera")
            expect(page.locator("#teaching-state")).to_contain_text("Teaching failed")
            expect(page.get_by_role("button", name="Try again")).to_be_visible()


def test_an_operator_may_look_but_not_teach(taught_folder):
    token = Accounts(taught_folder / "state").add_machine("mes", Role.OPERATOR)
    with running_station(taught_folder, web={"port": 0, "sign_in": True}) as running:
        running.http.headers["Authorization"] = f"Bearer {token}"
        board = teaching(running)["good_boards"][0]["sha256"]
        for method, path in [
            *(("PUT", "good-boards"), ("POST", "good-boards"), ("DELETE", "good-boards")),
            *(("DELETE", f"good-boards/{board}"), ("DELETE", "outline"), ("POST", "teaching")),
            *(("PUT", "outline"), ("POST", f"good-boards/{board}/confirm")),
        ]:
            assert running.http.request(method, f"/api/products/default/{path}").status_code == 403
