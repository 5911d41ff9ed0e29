import sqlite3

import pytest

from service.database import Database
from service.errors import ServiceError

FIRST = "CREATE TABLE parts (name TEXT); -- a comment; with a semicolon\nCREATE TABLE bins (n);"
SECOND = "ALTER TABLE parts ADD COLUMN colour TEXT DEFAULT 'a;b';"


def first_version(path):
    database = Database(path, [FIRST])
    with database.write() as connection:
        connection.execute("INSERT INTO parts VALUES ('pad')")
    return database


def test_a_migration_keeps_the_rows(tmp_path):
    first_version(tmp_path / "a.db").close()
    database = Database(tmp_path / "a.db", [FIRST, SECOND])
    assert [tuple(row) for row in database.read("SELECT * FROM parts")] == [("pad", "a;b")]
    assert database.value("PRAGMA user_version") == 2


def test_a_migration_that_fails_changes_nothing(tmp_path):
    database = first_version(tmp_path / "a.db")
    with pytest.raises(ServiceError, match="cannot be opened"):
        Database(tmp_path / "a.db", [FIRST, SECOND + " DROP TABLE nothing;"])
    assert database.value("PRAGMA user_version") == 1
    assert database.read("SELECT * FROM parts")[0].keys() == ["name"]


def test_a_database_from_a_newer_version_is_refused(tmp_path):
    Database(tmp_path / "a.db", [FIRST, SECOND]).close()
    with pytest.raises(ServiceError, match="newer fedaoi"):
        Database(tmp_path / "a.db", [FIRST])


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (tmp_path / "a.db").write_bytes(b"not a database" * 100)
    with pytest.raises(ServiceError, match=r"a\.db: the database cannot be opened"):
        Database(tmp_path / "a.db", [FIRST])
    assert (tmp_path / "a.db").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize("left", [b"", b"S"])
def test_an_emptied_file_is_not_a_new_database_and_its_log_is_kept(tmp_path, left):
    (tmp_path / "a.db").write_bytes(left)
    (tmp_path / "a.db-wal").write_bytes(b"the last transactions")
    with pytest.raises(ServiceError, match=r"a\.db: .*emptied\. Restore a backup"):
        Database(tmp_path / "a.db", [FIRST])
    assert (tmp_path / "a.db-wal").read_bytes() == b"the last transactions"


def test_an_emptied_file_that_another_program_has_opened_is_refused_too(tmp_path):
    sqlite3.connect(tmp_path / "a.db").execute("PRAGMA journal_mode = WAL").connection.close()
    with pytest.raises(ServiceError, match="emptied"):
        Database(tmp_path / "a.db", [FIRST])


def test_a_first_start_that_fails_leaves_no_empty_file(tmp_path):
    with pytest.raises(ServiceError):
        Database(tmp_path / "a.db", [FIRST + " DROP TABLE nothing;"])
    assert first_version(tmp_path / "a.db").value("SELECT name FROM parts") == "pad"


def test_a_failed_transaction_is_undone(tmp_path):
    database = first_version(tmp_path / "a.db")
    with pytest.raises(sqlite3.Error), database.write() as connection:
        connection.execute("DELETE FROM parts")
        connection.execute("DELETE FROM nothing")
    assert database.value("SELECT count(*) FROM parts") == 1


def test_damage_beyond_the_header_is_found_before_a_service_writes(tmp_path):
    database = first_version(tmp_path / "a.db")
    with database.checked():
        database.close()
    with (tmp_path / "a.db").open("r+b") as file:
        file.seek(2 * 4096)
        file.write(b"\xa5" * 4096)
    database = Database(tmp_path / "a.db", [FIRST])
    assert database.value("SELECT name FROM parts") == "pad"
    with pytest.raises(ServiceError, match=r"a\.db: .*Restore a backup"), database.checked():
        pass
