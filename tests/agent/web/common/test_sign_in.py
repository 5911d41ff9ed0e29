"""Signing in at a station, in Chromium."""

from playwright.sync_api import expect

from service.accounts import Accounts, Role
from tests.agent.web.helpers import queued
from tests.support.browser import press, shows
from tests.support.station import running_station


def test_sign_in(page, tmp_path):
    accounts = Accounts(tmp_path / "state")
    accounts.add_person("day-operator", Role.OPERATOR, "first password")
    accounts.add_person("day-technician", Role.TECHNICIAN, "second password")

    def sign_in(name, password):
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()

    with running_station(tmp_path, web={"port": 0, "sign_in": True}) as running:
        board = queued(running, "A")
        page.goto(running.url)
        sign_in("day-operator", "wrong password")
        expect(page.locator("#problem")).to_contain_text("wrong")
        sign_in("day-operator", "first password")
        expect(page.locator(".alert")).to_have_count(1)
        expect(page.get_by_role("link", name="Label")).to_have_count(0)
        label = {"base_revision": 0, "boxes": []}
        assert page.request.put(f"{running.url}/api/boards/{board}/label", data=label).status == 403
        for path in ("/label", "/gallery", "/products"):
            page.goto(running.url + path)
            expect(page.locator("main")).to_contain_text("needs the technician role")
            expect(page.locator("main button")).to_have_count(0)
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in*")

        page.goto(f"{running.url}/label")
        sign_in("day-technician", "second password")
        shows(page, "A")
        press(page, "Enter")
        expect(page.locator("#nothing")).to_be_visible()
        assert running.station.store.labels.history(board)[0].author == "day-technician"
