"""Suggested names, and how each name stands, in Chromium."""

from playwright.sync_api import expect

from tests.support.browser import agree, chromium, new_page, press, shows
from tests.support.naming import LEARNING, learnt, painted
from tests.support.station import running_station


def test_the_likeliest_name_is_offered_first_and_an_admin_puts_it_into_use(named_folder):
    with (
        running_station(named_folder, learning=LEARNING | {"approval": "always"}) as running,
        chromium() as browser,
        new_page(browser) as page,
    ):
        splash = running.inspect(painted("splash", 20)[0], serial="SPLASH")
        page.goto(f"{running.url}/label?board={splash['id']}")
        shows(page, "SPLASH")
        expect(page.get_by_role("button", name="Good: add to the good boards")).to_be_enabled()
        press(page, "t")
        choices = page.locator("#naming .choices button")
        expect(choices.first).to_have_text("splashLooks like it")
        expect(choices.first.locator("img")).to_have_count(3)

        scratch = running.inspect(painted("scratch", 20)[0], serial="SCRATCH")
        page.goto(f"{running.url}/label?board={scratch['id']}")
        expect(page.locator("#examples-title")).to_have_text("Looks like scratch")
        page.goto(f"{running.url}/gallery?name=scratch")
        expect(page.locator("#standing")).to_contain_text("with 4 examples. It needs 1 more.")
        page.locator("#names").get_by_text("unknown").click()
        page.locator(".tiles button", has_text="SCRATCH").click()
        press(page, "t")
        expect(choices.first).to_contain_text("scratch")
        press(page, "Enter")
        expect(page.locator(".tiles button")).to_have_count(0)

        learnt(running)
        page.goto(f"{running.url}/model")
        row = page.locator("#names tr", has_text="scratch")
        expect(row).to_contain_text("Waiting")
        page.get_by_role("button", name="Use these names").click()
        agree(page)
        expect(row).to_contain_text("In use")
        expect(row).to_contain_text("of 5 right")
