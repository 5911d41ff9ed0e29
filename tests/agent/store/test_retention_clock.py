import time
from contextlib import closing

import pytest

from agent.config import StorageConfig
from agent.store import Store
from agent.store.cleanup import clean_up
from agent.store.retention_clock import DAY, RetentionClock
from tests.support.station import stored


class Station:
    """A store with both clocks in the test's hands."""

    def __init__(self, store):
        self.store = store
        self.wall, self.running = 1.8e9, 0.0
        self.config = StorageConfig(min_free_mb=0)

    def start(self):
        self.clock = RetentionClock(self.store.database, self.config)

    def inspect(self):
        return stored(self.store, time=self.wall)

    def run(self, days):
        self.clock.note()
        self.wall += days * DAY
        self.running += days * DAY
        while clean_up(self.store, self.config, self.wall, self.clock.last_older_than):
            pass

    def has_image(self, board):
        return self.store.images.path(board.image).exists()


@pytest.fixture
def station(tmp_path, monkeypatch):
    with closing(Store(tmp_path)) as store:
        station = Station(store)
        clocks = {"time": lambda: station.wall, "monotonic": lambda: station.running}
        monkeypatch.setattr("agent.store.retention_clock.time", type("Clocks", (), clocks))
        station.start()
        yield station


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_jumps_ahead_ages_no_board(station, restart):
    board = station.inspect()
    station.run(days=1)
    station.wall += 3650 * DAY
    if restart:
        station.start()
    station.run(days=1)
    assert station.has_image(board)
    station.run(days=6)
    assert not station.has_image(board) and station.store.boards.get(board.id)
    station.run(days=730)
    assert station.store.boards.get(board.id) is None


def test_boards_stamped_by_a_clock_that_had_lost_its_time_are_kept(station):
    station.wall = 1000.0
    board = station.inspect()
    station.wall = time.time()
    station.run(days=1)
    assert station.has_image(board)


def test_a_weekend_switched_off_counts_and_old_milestones_go(station):
    board = station.inspect()
    station.run(days=5.5)
    station.run(days=0)
    station.wall += 2 * DAY
    station.start()
    station.run(days=0)
    assert not station.has_image(board)
    for _ in range(20):
        station.run(days=365)
    assert station.store.database.value("SELECT count(*) FROM milestones") <= 3


def test_images_stamped_in_the_future_still_give_way_for_want_of_room(station):
    board = stored(station.store, time=station.wall + 3650 * DAY)
    station.config = StorageConfig(min_free_mb=10**12)
    station.run(days=1)
    assert not station.has_image(board)
