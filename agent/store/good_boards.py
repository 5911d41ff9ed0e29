"""The good boards that each product is taught from. Clean-up never touches their files."""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from agent.store.changes import record_change
from agent.store.images import Images, content_hash, suffix_of
from boards.errors import DataError
from fileio.atomic import write_atomically
from service.database import Database

FOLDER = "good_boards"

_LABELLED_DEFECTIVE = """SELECT 1 FROM boards CROSS JOIN labels ON labels.revision = boards.revision
                         WHERE image_hash = ? AND boards.revision > 0 AND boxes != '[]'"""
_LABELLED_GOOD = """SELECT 1 FROM boards CROSS JOIN labels ON labels.revision = boards.revision
                    WHERE image_hash = sha256 AND boards.revision > 0
                    AND boxes = '[]' AND unseen_calls = '[]'"""
_OF_PRODUCT = f"""SELECT sha256, image, name, author, time, confirmed OR EXISTS ({_LABELLED_GOOD})
                  FROM good_boards WHERE product = ? AND NOT removed ORDER BY name, sha256"""
_TAUGHT_FROM = "SELECT 1 FROM reference_versions WHERE instr(boards, ?) LIMIT 1"


@dataclass(frozen=True)
class StoredGoodBoard:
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

    @classmethod
    def new(
        cls, sha256: str, suffix: str, name: str, author: str, confirmed: bool = False
    ) -> "StoredGoodBoard":
        """A picture that is being added now."""
        return cls(sha256, f"{FOLDER}/{sha256}{suffix}", name, author, time.time(), confirmed)


def set_good_boards(
    connection: sqlite3.Connection, product: str, pictures: Sequence[StoredGoodBoard], author: str
) -> None:
    """Make these a product's good boards, as part of a larger transaction.

    Their files must be on disk. A picture that is labelled defective stays out.
    """
    present = {row["sha256"]: _picture(row) for row in connection.execute(_OF_PRODUCT, (product,))}
    added = []
    for one in pictures:
        if connection.execute(_LABELLED_DEFECTIVE, (one.sha256,)).fetchone():
            continue
        old = present.pop(one.sha256, None)
        if old and (old.name, old.confirmed) == (one.name, one.confirmed):
            continue
        by, at = (old or one).author, (old or one).time
        connection.execute(
            "REPLACE INTO good_boards VALUES (?, ?, ?, ?, ?, ?, 0, ?)",
            (product, one.sha256, one.image, one.name, by, at, one.confirmed),
        )
        added.append(f"{one.name}, confirmed as good" if one.confirmed else one.name)
    connection.executemany(
        "UPDATE good_boards SET removed = 1 WHERE product = ? AND sha256 = ?",
        [(product, sha256) for sha256 in present],
    )
    removed = [one.name for one in present.values()]
    if removed or added:
        record_change(connection, author, "good_boards", product, removed, added)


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
    """The good boards table. Removal only marks a row, as teaching may be reading its file."""

    def __init__(self, database: Database, images: Images) -> None:
        self._database = database
        self._images = images

    def of(self, product: str) -> list[StoredGoodBoard]:
        """A product's good boards in order of name, as the files of a folder are taught."""
        return list(map(_picture, self._database.read(_OF_PRODUCT, (product,))))

    def is_labelled_defective(self, sha256: str) -> bool:
        """Whether the latest label of a board with this picture names a defect."""
        return bool(self._database.read(_LABELLED_DEFECTIVE, (sha256,)))

    def includes(self, sha256: str | None) -> bool:
        """Whether any product has this picture among its good boards."""
        sql = "SELECT 1 FROM good_boards WHERE sha256 = ? AND NOT removed"
        return bool(self._database.read(sql, (sha256,)))

    def has_files(self) -> bool:
        """Whether any good board's file is here, even one that the database does not know."""
        return any(self._images.path(FOLDER).glob("*"))

    def path(self, picture: StoredGoodBoard) -> Path:
        """Where the picture's file is."""
        return self._images.path(picture.image)

    def admit(
        self, product: str, files: Mapping[str, bytes], author: str, limit: int
    ) -> list[StoredGoodBoard]:
        """Write the files of these named pictures, and return those that the product lacks.

        Raises `DataError`, and writes nothing, unless the product may have them all. They are its
        good boards only after `set_good_boards`. A lost file of one that it has is written again.
        """
        present = {picture.sha256 for picture in self.of(product)}
        given = {
            StoredGoodBoard.new(content_hash(data), suffix_of(data), name, author): data
            for name, data in files.items()
        }
        new: dict[str, StoredGoodBoard] = {}
        for picture in given:
            if self.is_labelled_defective(picture.sha256):
                raise DataError(
                    f"{picture.name}: is labelled defective, so it cannot be a good board"
                )
            if picture.sha256 not in present:
                new.setdefault(picture.sha256, picture)
            if len(present) + len(new) > limit:
                raise DataError(
                    f"{picture.name}: {product} has {len(present)} good boards, and {limit} is "
                    "the most; remove some first"
                )
        self.expect(product, list(new.values()))
        for picture, data in given.items():
            if not self._images.holds(picture.image, picture.sha256):
                write_atomically(self.path(picture), data)
        return list(new.values())

    def expect(self, product: str, pictures: Sequence[StoredGoodBoard]) -> None:
        """Note files that are about to be written, so that `sweep` deletes any unused ones."""
        with self._database.write(durable=False) as connection:
            connection.executemany(
                "INSERT OR IGNORE INTO good_boards VALUES (?, ?, ?, '', '', 0, 1, 0)",
                [(product, one.sha256, one.image) for one in pictures],
            )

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
        No good boards may be on their way in meanwhile.
        """
        sql = "SELECT product, sha256, image FROM good_boards WHERE removed"
        for product, sha256, image in self._database.read(sql):
            if not (self.includes(sha256) or self._database.read(_TAUGHT_FROM, (sha256,))):
                self._images.path(image).unlink(missing_ok=True)
            with self._database.write(durable=False) as connection:
                sql = "DELETE FROM good_boards WHERE product = ? AND sha256 = ?"
                connection.execute(sql, (product, sha256))


def _picture(row: sqlite3.Row) -> StoredGoodBoard:
    picture = StoredGoodBoard(*row)
    return replace(picture, confirmed=bool(picture.confirmed))
