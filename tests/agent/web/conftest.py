"""A browser for each file of tests, and a page and a station for each test."""

import pytest

from tests.support.browser import chromium, new_page
from tests.support.station import running_station


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with new_page(browser) as page:
        page.on("dialog", lambda dialog: dialog.accept())  # to leave a page that has edits
        yield page


@pytest.fixture
def running(tmp_path):
    with running_station(tmp_path) as running:
        yield running
