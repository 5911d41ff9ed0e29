"""The boards that wait for a technician."""

from agent.board import Board
from agent.labelling.rules import interleave_samples
from agent.store.boards import board_from_row
from service.database import Database


class LabelQueue:
    """Boards that have a priority, in the order of `agent.labelling.rules`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self) -> int:
        """The number of boards that wait."""
        return int(self._database.value("SELECT count(*) FROM boards WHERE priority IS NOT NULL"))

    def head(self, limit: int, labels_so_far: int) -> list[Board]:
        """The next boards to label, with sampled passes among them."""
        sql = """SELECT * FROM boards WHERE priority IS NOT NULL AND sampled = ?
                 ORDER BY priority DESC, id DESC LIMIT ?"""
        ranked, sampled = (self._database.read(sql, (lane, limit)) for lane in (False, True))
        return [
            board_from_row(row)
            for row in interleave_samples(ranked, sampled, labels_so_far)[:limit]
        ]

    def skip(self, board_id: int) -> None:
        """Send a board to the back."""
        with self._database.write() as connection:
            sql = "UPDATE boards SET priority = min(priority, 0) - 1 WHERE id = ?"
            connection.execute(sql, (board_id,))
