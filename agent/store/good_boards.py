"""The good boards that each product is taught from. Clean-up never touches their files."""

import sqlite3
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

from agent.store.changes import THE_STATION, record_change
from agent.store.images import Images, content_hash, suffix_of
from boards.errors import DataError
from service.database import Database
from service.files import write_atomically

FOLDER = "good_boards"

_LABELLED_DEFECTIVE = """SELECT 1 FROM boards CROSS JOIN labels ON labels.revision = boards.revision
                         WHERE image_hash = ? AND boards.revision > 0 AND boxes != '[]'"""
_LABELLED_GOOD = """SELECT 1 FROM boards CROSS JOIN labels ON labels.revision = boards.revision
                    WHERE image_hash = sha256 AND boards.revision > 0 AND boxes = '[]'"""
_TAUGHT_FROM = "SELECT 1 FROM reference_versions WHERE instr(boards, ?) LIMIT 1"


@dataclass(frozen=True)
class GoodPicture:
    """One good board of one product."""

    sha256: str
    """Of the file. For a board that was inspected here, this is its `image_hash`."""
    image: str
    """The file's path inside the state folder."""
    name: str
    author: str
    time: float
    confirmed: bool
    """A person has confirmed it or labelled it good, so it is taught however unusual it is."""


def retire_picture(
    connection: sqlite3.Connection, sha256: str | None, author: str
) -> dict[str, str]:
    """Take a picture out of every product's good boards, as part of a larger transaction.

    Returns the name that it had in each.
    """
    sql = "SELECT product, name FROM good_boards WHERE sha256 = ? AND NOT removed"
    held = dict(connection.execute(sql, (sha256,)))
    connection.execute("UPDATE good_boards SET removed = 1 WHERE sha256 = ?", (sha256,))
    for product, name in held.items():
        record_change(connection, author, "good_boards", product, [name], [])
    return held


class GoodBoards:
    """Removal only marks a row, as teaching may be reading its file. `sweep` finishes it."""

    def __init__(self, database: Database, images: Images) -> None:
        self._database = database
        self._images = images
        self._files = threading.Lock()

    def of(self, product: str) -> list[GoodPicture]:
        """In order of name, as the files of a folder are taught."""
        sql = f"""SELECT sha256, image, name, author, time, confirmed OR EXISTS ({_LABELLED_GOOD})
                 FROM good_boards
                 WHERE product = ? AND NOT removed ORDER BY name, sha256"""
        pictures = (GoodPicture(*row) for row in self._database.read(sql, (product,)))
        return [replace(one, confirmed=bool(one.confirmed)) for one in pictures]

    def includes(self, sha256: str | None) -> bool:
        """Whether any product has this picture among its good boards."""
        sql = "SELECT 1 FROM good_boards WHERE sha256 = ? AND NOT removed"
        return bool(self._database.read(sql, (sha256,)))

    def path(self, picture: GoodPicture) -> Path:
        """Where the picture's file is."""
        return self._images.path(picture.image)

    def add(self, product: str, data: bytes, name: str, author: str, limit: int) -> bool:
        """False if the product has this picture already; a lost file is then written again."""
        sha256 = content_hash(data)
        image = f"{FOLDER}/{sha256}{suffix_of(data)}"
        with self._files:
            present = {picture.sha256 for picture in self.of(product)}
            if sha256 not in present and len(present) >= limit:
                raise DataError(
                    f"{name}: {product} has {limit} good boards, which is the most; "
                    "remove one first"
                )
            if not self._images.holds(image, sha256):
                write_atomically(self._images.path(image), data)
            if sha256 in present:
                return False
            with self._database.write() as connection:
                # Inside the transaction, so that no label can arrive between check and insert.
                # A refused picture is entered as removed, so that `sweep` deletes its file.
                defective = connection.execute(_LABELLED_DEFECTIVE, (sha256,)).fetchone()
                connection.execute(
                    "REPLACE INTO good_boards VALUES (?, ?, ?, ?, ?, ?, ?, 0)",
                    (product, sha256, image, name, author, time.time(), bool(defective)),
                )
                if not defective:
                    record_change(connection, author, "good_boards", product, [], [name])
        if defective:
            raise DataError(f"{name}: is labelled defective, so it cannot be a good board")
        return True

    def confirm(self, product: str, sha256: str, author: str) -> None:
        """Have one of a product's good boards taught, however unlike the rest it is."""
        sql = """UPDATE good_boards SET confirmed = 1 WHERE product = ? AND sha256 = ?
                 AND NOT removed AND NOT confirmed RETURNING name"""
        with self._database.write() as connection:
            for (name,) in connection.execute(sql, (product, sha256)).fetchall():
                confirmed = f"{name}, confirmed as good"
                record_change(connection, author, "good_boards", product, [], [confirmed])

    def remove(self, product: str, sha256: str | None = None, author: str = THE_STATION) -> None:
        """One of a product's good boards; with none named, all of them."""
        sql = """UPDATE good_boards SET removed = 1 WHERE product = ? AND NOT removed
                 AND sha256 = ifnull(?, sha256) RETURNING name"""
        with self._database.write() as connection:
            if names := [name for (name,) in connection.execute(sql, (product, sha256))]:
                record_change(connection, author, "good_boards", product, names, [])

    def added_since(self, sha256: str | None, moment: float) -> list[str]:
        """The products that took this picture as a good board at that moment or later."""
        sql = "SELECT product FROM good_boards WHERE sha256 = ? AND time >= ? AND NOT removed"
        return [product for (product,) in self._database.read(sql, (sha256, moment))]

    def file_of(self, sha256: str) -> Path:
        """The file of a good board, also of one that only an earlier reference was taught from."""
        for path in self._images.path(FOLDER).glob(f"{sha256}.*"):
            return path
        raise DataError(f"the picture of good board {sha256[:12]} is lost")

    def sweep(self) -> None:
        """Delete the files of removed boards. A file that no row names is left alone.

        So is one that a reference was taught from, as that version can then be taught again.
        """
        with self._files:
            sql = "SELECT product, sha256, image FROM good_boards WHERE removed"
            for product, sha256, image in self._database.read(sql):
                if not (self.includes(sha256) or self._database.read(_TAUGHT_FROM, (sha256,))):
                    self._images.path(image).unlink(missing_ok=True)
                with self._database.write(durable=False) as connection:
                    sql = "DELETE FROM good_boards WHERE product = ? AND sha256 = ?"
                    connection.execute(sql, (product, sha256))
