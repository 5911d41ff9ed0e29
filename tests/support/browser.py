"""Real Chromium, for tests of pages."""

import shutil
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_NO_NETWORK_OF_ITS_OWN = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Chromium is not installed; scripts/test installs it"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_NO_NETWORK_OF_ITS_OWN)
        yield browser
        browser.close()


@contextmanager
def new_page(browser, width=1366, height=768, **options):
    """A page in a session of its own. An error in any of its scripts fails the test."""
    context = browser.new_context(viewport={"width": width, "height": height}, **options)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    try:
        yield page
    finally:
        context.close()
    assert not errors


def press(page, keys):
    """At a quick person's pace. Any faster is a hand scanner."""
    for key in keys.split():
        page.keyboard.press(key)
        page.wait_for_timeout(120)


def scan(page, code, milliseconds=8):
    """Each key is stamped with a scanner's time, which a busy machine could not keep."""
    keyboard, start = page.context.new_cdp_session(page), time.time()
    for number, letter in enumerate(code + "\r"):
        key = {"key": "Enter", "windowsVirtualKeyCode": 13} if letter == "\r" else {"key": letter}
        key["timestamp"] = start + number * milliseconds / 1000
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", "text": letter, **key})
        time.sleep(milliseconds / 1000)


def shows(page, serial):
    """Label has this board open, and takes keys."""
    expect(page.locator("#heading h1")).to_have_text(serial)
    expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")
