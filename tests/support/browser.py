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


def type_at(page, keys, milliseconds, start=None, **more):
    """Each key is stamped with its time, which a busy machine could not keep."""
    keyboard, start = page.context.new_cdp_session(page), start or time.time()
    for number, letter in enumerate(keys):
        key = {"key": "Enter", "windowsVirtualKeyCode": 13} if letter == "\r" else {"key": letter}
        key["timestamp"] = start + number * milliseconds / 1000
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", "text": letter, **key, **more})
        time.sleep(milliseconds / 1000)


def scan(page, code, milliseconds=8, ending="\r"):
    """The page's timers are slowed meanwhile, so that a busy machine makes no pause in the code."""
    page.evaluate("() => { window.t = setTimeout; setTimeout = (job, ms) => t(job, ms + 5000) }")
    start = time.time()
    type_at(page, code, milliseconds, start)
    page.evaluate("() => { setTimeout = t }")
    type_at(page, ending, milliseconds, start + len(code) * milliseconds / 1000)


def touch(page, *points, at=None):
    """One finger lands on the first (x, y), slides through the others and lifts, at a Unix time."""
    screen, at = page.context.new_cdp_session(page), at or time.time()
    kinds = ["touchStart", *["touchMove"] * (len(points) - 1), "touchEnd"]
    for kind, point in zip(kinds, [*points, None], strict=True):
        fingers = [{"x": point[0], "y": point[1]}] if point else []
        event = {"type": kind, "touchPoints": fingers, "timestamp": at}
        screen.send("Input.dispatchTouchEvent", event)


def agree(page):
    """Answer the page's question with yes. Returns the question."""
    question = page.locator("#question p").inner_text()
    page.locator("#question .primary").press("Enter")
    expect(page.locator("#question p", has_text=question)).to_have_count(0)
    return question


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def settled(page):
    """The page has done its work, and nothing on it is so new that a press would be dropped."""
    expect(page.locator("[aria-busy=true], [aria-disabled=true]")).to_have_count(0)


def shows(page, serial):
    """Label has this board open, and takes keys."""
    expect(page.locator("#heading h1")).to_have_text(serial)
    settled(page)
