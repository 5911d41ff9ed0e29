"""People with passwords and machines with tokens. Only hashes of either are stored."""

import hashlib
import hmac
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from service.database import Database
from service.errors import ServiceError

MIN_PASSWORD_LENGTH = 8
SESSION_SECONDS = 30 * 24 * 3600
_SCRYPT_COST = (2**14, 8, 5)  # n, r, p: 16 MB, which a small line-side box can spare

_MIGRATIONS = [
    """
    CREATE TABLE accounts (
        name TEXT PRIMARY KEY COLLATE NOCASE,
        role TEXT NOT NULL,
        password TEXT,  -- NULL for a machine
        token TEXT UNIQUE
    );
    CREATE TABLE sessions (
        token TEXT PRIMARY KEY,
        name TEXT NOT NULL REFERENCES accounts ON DELETE CASCADE,
        expires REAL NOT NULL
    );
    """,
    # Passwords and tokens that were changed or removed, so that a restore does not make them valid
    # again. The end of each hash identifies it, and without its salt helps nobody to guess it.
    """
    CREATE TABLE revoked (secret TEXT PRIMARY KEY);
    CREATE TRIGGER revoke_removed AFTER DELETE ON accounts BEGIN
        INSERT OR IGNORE INTO revoked VALUES (substr(coalesce(old.password, old.token), -16));
    END;
    CREATE TRIGGER revoke_changed AFTER UPDATE OF password ON accounts BEGIN
        INSERT OR IGNORE INTO revoked VALUES (substr(old.password, -16));
    END;
    """,
]


class Role(StrEnum):
    """Each role may do all that those before it may."""

    OPERATOR = "operator"
    TECHNICIAN = "technician"
    ADMIN = "admin"

    def includes(self, other: str) -> bool:
        """Whether this role may do all that the other may."""
        order = list(Role)
        return order.index(self) >= order.index(Role(other))


@dataclass(frozen=True)
class Person:
    """Who makes a request: a person, or a machine with a token."""

    name: str
    role: Role
    machine: bool = False
    signed_in: bool = True


class Accounts:
    """A service's accounts and sessions, in a database that only its owner can read."""

    def __init__(self, state_dir: Path) -> None:
        self._database = Database(state_dir / "accounts.db", _MIGRATIONS, mode=0o600)

    def close(self) -> None:
        """Close the database."""
        self._database.close()

    def all(self) -> list[Person]:
        """Every account, in order of name."""
        return self._people("SELECT * FROM accounts ORDER BY name")

    def add_person(self, name: str, role: Role, password: str) -> None:
        """Add a person's account.

        Raises `ServiceError` for a name that is taken or a password that is too short.
        """
        self._add(name, role, _new_password_hash(password), None)

    def add_machine(self, name: str, role: Role) -> str:
        """Add a machine's account, and return its token, which cannot be shown again."""
        token = secrets.token_urlsafe(32)
        self._add(name, role, None, _digest(token))
        return token

    def set_password(self, name: str, password: str) -> None:
        """Change a person's password, and sign them out everywhere."""
        hashed = _new_password_hash(password)
        with self._database.write() as connection:
            sql = "UPDATE accounts SET password = ? WHERE name = ? AND password IS NOT NULL"
            if not connection.execute(sql, (hashed, name)).rowcount:
                raise ServiceError(f"no person is called {name}")
            connection.execute("DELETE FROM sessions WHERE name = ? COLLATE NOCASE", (name,))

    def remove(self, name: str) -> None:
        """Remove an account, and end its sessions."""
        with self._database.write() as connection:
            if not connection.execute("DELETE FROM accounts WHERE name = ?", (name,)).rowcount:
                raise ServiceError(f"no account is called {name}")

    def merge(self, other: "Accounts") -> None:
        """Take in another copy's accounts, and drop those that either copy has revoked.

        Where both have a valid account of one name, the other's replaces this one.
        """
        accounts = other._database.read("SELECT name, role, password, token FROM accounts")
        revoked = other._database.read("SELECT secret FROM revoked")
        is_revoked = "substr(coalesce(password, token), -16) IN (SELECT secret FROM revoked)"
        take_in = f"""WITH theirs (name, role, password, token) AS (VALUES (?, ?, ?, ?))
                      REPLACE INTO accounts SELECT * FROM theirs WHERE NOT {is_revoked}"""
        with self._database.write() as connection:
            connection.executemany("INSERT OR IGNORE INTO revoked VALUES (?)", map(tuple, revoked))
            connection.execute(f"DELETE FROM accounts WHERE {is_revoked}")
            connection.executemany(take_in, map(tuple, accounts))

    def end_sessions(self) -> None:
        """Sign everyone out."""
        with self._database.write() as connection:
            connection.execute("DELETE FROM sessions")

    def sign_in(self, name: str, password: str) -> str | None:
        """A new session's token, or None when the name or the password is wrong."""
        sql = "SELECT name, password FROM accounts WHERE name = ? AND password IS NOT NULL"
        rows = self._database.read(sql, (name.strip(),))
        if not rows:
            _scrypt(password, bytes(16), *_SCRYPT_COST)  # as slow as for a name that exists
            return None
        if not _matches(password, rows[0]["password"]):
            return None
        token, now = secrets.token_urlsafe(32), time.time()
        with self._database.write() as connection:
            connection.execute("DELETE FROM sessions WHERE expires < ?", (now,))
            connection.execute(
                "INSERT INTO sessions VALUES (?, ?, ?)",
                (_digest(token), rows[0]["name"], now + SESSION_SECONDS),
            )
        return token

    def sign_out(self, session: str) -> None:
        """End a session."""
        with self._database.write() as connection:
            connection.execute("DELETE FROM sessions WHERE token = ?", (_digest(session),))

    def by_session(self, session: str) -> Person | None:
        """Whose session this is, unless it has expired."""
        sql = """SELECT accounts.* FROM sessions JOIN accounts USING (name)
                 WHERE sessions.token = ? AND expires > ?"""
        return next(iter(self._people(sql, _digest(session), time.time())), None)

    def by_token(self, token: str) -> Person | None:
        """The machine that has this token."""
        sql = "SELECT * FROM accounts WHERE token = ?"
        return next(iter(self._people(sql, _digest(token))), None)

    def _people(self, sql: str, *arguments: object) -> list[Person]:
        return [
            Person(row["name"], Role(row["role"]), machine=row["password"] is None)
            for row in self._database.read(sql, arguments)
        ]

    def _add(self, name: str, role: Role, password: str | None, token: str | None) -> None:
        name = name.strip()
        if not (0 < len(name) <= 64 and name.isprintable()):
            raise ServiceError("a name needs 1 to 64 printable characters")
        with self._database.write() as connection:
            sql = "INSERT OR IGNORE INTO accounts VALUES (?, ?, ?, ?)"
            if not connection.execute(sql, (name, role, password, token)).rowcount:
                raise ServiceError(f"an account called {name} exists already")


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _scrypt(password: str, salt: bytes, n: int, r: int, p: int) -> str:
    return hashlib.scrypt(password.encode(), salt=salt, n=n, r=r, p=p, maxmem=2**27).hex()


def _new_password_hash(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise ServiceError(f"a password needs at least {MIN_PASSWORD_LENGTH} characters")
    salt = secrets.token_bytes(16)
    n, r, p = _SCRYPT_COST
    return f"scrypt${n}${r}${p}${salt.hex()}${_scrypt(password, salt, n, r, p)}"


def _matches(password: str, stored: str) -> bool:
    _, n, r, p, salt, expected = stored.split("$")
    found = _scrypt(password, bytes.fromhex(salt), int(n), int(r), int(p))
    return hmac.compare_digest(found, expected)
