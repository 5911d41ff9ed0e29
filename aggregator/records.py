"""The aggregator's database. Each step of a round is saved in one transaction."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from aggregator.migrations import MIGRATIONS
from aggregator.rounds.record import RoundRecord
from aggregator.state import ReleaseRecord, State
from federation.wire.messages import (
    SiteStatus,
)
from service.database import Database

KEEP_ROUNDS = 1000


class Records:
    """The saved state, rounds, releases and sites. Another process may read them meanwhile."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._database = Database(state_dir / "aggregator.db", MIGRATIONS)

    def checked(self) -> AbstractContextManager[None]:
        return self._database.checked()

    def state(self) -> State | None:
        text = self._database.value("SELECT json FROM state")
        return State.model_validate_json(text) if text else None

    def rounds(self, limit: int = KEEP_ROUNDS) -> list[RoundRecord]:
        """The last rounds of training, newest first."""
        rows = self._database.read("SELECT json FROM rounds ORDER BY number DESC LIMIT ?", [limit])
        return [RoundRecord.model_validate_json(row[0]) for row in rows]

    def round(self, number: int) -> RoundRecord | None:
        text = self._database.value("SELECT json FROM rounds WHERE number = ?", [number])
        return RoundRecord.model_validate_json(text) if text else None

    def releases(self, limit: int = -1) -> list[ReleaseRecord]:
        """The last releases, newest first."""
        query = "SELECT json FROM releases ORDER BY sequence DESC LIMIT ?"
        return [
            ReleaseRecord.model_validate_json(row[0]) for row in self._database.read(query, [limit])
        ]

    def release_folder(self, sequence: int) -> Path:
        return self._state_dir / "releases" / str(sequence)

    def sites(self) -> dict[str, tuple[float, SiteStatus]]:
        rows = self._database.read("SELECT name, seen, json FROM sites")
        return {name: (seen, SiteStatus.model_validate_json(text)) for name, seen, text in rows}

    def save(self, state: State, *changed: RoundRecord | ReleaseRecord) -> None:
        with self._database.write() as connection:
            connection.execute("REPLACE INTO state VALUES (1, ?)", [state.model_dump_json()])
            for record in changed:
                text = record.model_dump_json()
                if isinstance(record, ReleaseRecord):
                    row = record.message.sequence, text
                    connection.execute("INSERT INTO releases VALUES (?, ?)", row)
                    continue
                connection.execute("REPLACE INTO rounds VALUES (?, ?)", (record.number, text))
                oldest = record.number - KEEP_ROUNDS
                connection.execute("DELETE FROM rounds WHERE number <= ?", [oldest])

    def save_sites(self, sites: Mapping[str, tuple[float, SiteStatus]]) -> None:
        rows = [(name, seen, status.model_dump_json()) for name, (seen, status) in sites.items()]
        with self._database.write(durable=False) as connection:
            connection.executemany("REPLACE INTO sites VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()
