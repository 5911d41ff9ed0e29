"""The fleet page in Chromium."""

import re

from playwright.sync_api import expect

from rig.mosquitto import wait_for
from service.accounts import Accounts, Role
from tests.support.browser import agree, chromium, new_page
from tests.support.faults import made_up
from tests.support.federation import needs_mosquitto

pytestmark = needs_mosquitto

MARKUP = "<img src=x onerror=alert(1)>"


def sign_in(page, url, name):
    page.goto(url)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill("long enough")
    page.get_by_role("button", name="Sign in").click()


def test_an_admin_follows_and_steers_the_fleet_and_an_operator_only_looks(federation, served):
    accounts = Accounts(federation.deployment.state_dir)
    for role in (Role.ADMIN, Role.OPERATOR):
        accounts.add_person(role, role, "long enough")
    # A site may have any name, even one that every JavaScript object has.
    north, other = (federation.start_site(name) for name in ("north", "constructor"))
    status = other.status
    other.status = lambda: status().model_copy(update={"note": MARKUP})
    served.start(gate={"approval": "always"}, web={"port": 0, "sign_in": True})
    north.found = other.found = (20, 30)
    refused = federation.run_round()
    north.found, other.found = (38, 30), (34, 30)

    with chromium() as browser, new_page(browser) as page, new_page(browser) as onlooker:
        sign_in(page, served.url, "admin")
        expect(page.locator("#figures")).to_contain_text("2 of 2")
        expect(page.locator("#sites")).to_contain_text(MARKUP)
        expect(page.locator("#rounds")).to_contain_text(refused["reason"])

        page.get_by_role("button", name="Open a round").click()
        expect(page.locator("#waiting")).to_contain_text("round 2 needs approval")
        sign_in(onlooker, served.url, "operator")
        expect(onlooker.locator("#waiting")).to_contain_text("round 2 needs approval")
        assert set(onlooker.locator("main button:visible").all_inner_texts()) == {"Details"}

        page.get_by_role("button", name="Approve").click()
        agree(page)
        expect(page.locator("#releases")).to_contain_text("round 2: approved by admin")
        scores = federation.latest_round()
        expect(page.locator("#figures")).to_contain_text(
            f"{scores['pooled']['candidate_map50']:.3f}"
        )

        north_scores = f"{scores['accuracy']['north']['candidate']['short']:.3f}"
        page.locator("#chart-site").select_option(label="Each site")
        page.locator("#chart-class").select_option("short")
        expect(page.locator("#chart")).to_contain_text(f"north, round 2: {north_scores}")
        page.get_by_role("img", name="Accuracy").press("ArrowLeft")
        expect(page.locator("#chart [role=status]")).to_have_text(f"north, round 2: {north_scores}")
        page.get_by_label("Details of round 2").click()
        expect(page.locator("#round tr", has_text="north").last).to_contain_text(north_scores)
        page.get_by_role("button", name="Close").click()

        page.set_viewport_size({"width": 768, "height": 1024})
        card = page.locator("#rounds").bounding_box()
        for button in page.locator("main .card button:visible").all():
            assert (box := button.bounding_box())["x"] + box["width"] <= card["x"] + card["width"]
        page.get_by_label("Roll back to release 1").click()
        agree(page)
        expect(page.locator("#releases")).to_contain_text("rolled back to release 1 by admin")

        page.get_by_label("New class").fill("short")
        page.get_by_role("button", name="Add").click()
        agree(page)
        expect(page.locator("#toast")).to_contain_text("already a class called short")
        page.get_by_label("New class").fill("Solder bridge")
        page.get_by_role("button", name="Add").click()
        agree(page)
        expect(page.locator("#classes")).to_contain_text("solder bridge")

        served.stack.close()
        expect(page.locator("#offline")).to_be_visible()


def test_the_classifiers_names_are_shown_once_an_admin_approves_it(federation, served, backbone):
    federation.start_site("north").examples.label(made_up(["mouse_bite"] * 12 + ["spur"] * 5))
    served.start(gate={"approval": "always"})
    with chromium() as browser, new_page(browser) as page:
        page.goto(served.url)
        wait_for(lambda: federation.aggregator.status()["classifier"]["waiting"])
        expect(page.locator("#waiting")).to_contain_text("The new classifier needs approval")
        expect(page.locator("#classifier-rounds")).to_contain_text("it names 17 rightly")
        expect(page.locator("#classifier-names")).to_have_text("The first names wait for approval.")
        page.get_by_role("button", name="Approve").click()
        agree(page)
        expect(page.locator("#classifier-names tbody tr")).to_have_text(["mouse bite12", "spur5"])
    assert "mouse_bite (12), spur (5)" in served.run("status")


def test_an_admin_accepts_maps_and_declines_proposed_names(federation, served):
    north, names = federation.start_site("north"), ("dust", "hair", "sliver", "splash")
    status = north.status
    north.status = lambda: status().model_copy(update={"proposals": names})
    served.start()
    with chromium() as browser, new_page(browser) as page:
        page.goto(served.url)
        rows = page.locator("#proposals tbody tr")
        expect(rows).to_have_count(4)
        page.get_by_label("Class for sliver").select_option("spur")
        page.get_by_label("Class for splash").focus()
        federation.aggregator.answer_proposal("hair", None, "a colleague")
        expect(rows).to_have_count(3)
        expect(page.get_by_label("Class for splash")).to_be_focused()
        rows.filter(has_text="dust").get_by_text("Decline").click()
        agree(page)
        expect(rows).to_have_count(2)
        expect(page.get_by_label("Class for sliver")).to_have_value("spur")
        rows.filter(has_text="sliver").get_by_text("Accept").click()
        agree(page)
        expect(rows).to_have_count(1)
        rows.get_by_text("Accept").click()
        agree(page)
        expect(page.locator("#proposals-card")).to_be_hidden()
        expect(page.locator("#classes")).to_contain_text("splash")
        expect(page.locator("#classes")).not_to_contain_text(re.compile("dust|sliver"))


def test_what_waits_what_was_withdrawn_and_the_classes_stay_true(federation, served):
    north, _ = (federation.start_site(name) for name in ("north", "south"))
    served.start(gate={"approval": "always"})
    federation.run_round()
    federation.run_round()
    with chromium() as browser, new_page(browser) as page, new_page(browser) as stale:
        page.goto(served.url)
        rounds, releases = page.locator("#rounds tbody tr"), page.locator("#releases tbody tr")
        expect(rounds).to_contain_text(["Awaiting approval", "Not released"])
        wait_for(lambda: [result.dropped for result in north.results] == [False, True])

        page.get_by_label("Details of round 1").press("Enter")
        federation.run_round()
        expect(rounds.first).to_contain_text("Awaiting approval")
        expect(rounds).to_have_count(3)
        page.keyboard.press("Escape")
        expect(page.get_by_label("Details of round 1")).to_be_focused()

        third = federation.latest_round()["candidate"]
        page.get_by_label("New class").fill("stain")
        page.keyboard.press("Enter")
        agree(page)
        expect(releases).to_have_count(2)
        expect(page.locator("#waiting")).to_contain_text("round 3 needs approval")
        expect(page.locator("#waiting")).not_to_contain_text(third)
        stale.goto(served.url)
        expect(stale.locator("#releases tbody tr")).to_have_count(2)
        frozen = served.http.get("/api/status").json()
        stale.route("**/api/status*", lambda route: route.fulfill(json=frozen))
        page.get_by_role("button", name="Approve").click()
        agree(page)
        expect(rounds.first).to_contain_text("Release 3")
        assert federation.aggregator.status()["releases"][0]["classes"][-1] == "stain"

        stale.get_by_label("Roll back to release 1").click()
        agree(stale)
        expect(stale.locator("#toast")).to_contain_text("the newest release is now 3, not 2")
        page.get_by_label("Roll back to release 1").click()
        assert "It has no class for stain" in agree(page)
        expect(releases).to_have_count(4)
        assert ["Withdrawn" in row for row in releases.all_inner_texts()] == [0, 1, 1, 0]
        expect(page.locator("#classes")).not_to_contain_text("stain")
        page.get_by_label("New class").fill("stain")
        page.keyboard.press("Enter")
        agree(page)
        expect(releases.first).to_contain_text("with the new class stain")
    assert "(withdrawn)" in served.run("status") and "not released" in served.run("status")
