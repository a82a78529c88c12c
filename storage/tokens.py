"""Bearer tokens. Only their hashes are stored."""

import hashlib
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec import Struct

from .database import Database, explained
from .records import columns


class Token(Struct, frozen=True):
    id: int
    owner: str
    label: str
    created_at: float
    revoked_at: float | None


_SELECT = f"SELECT {columns(Token)} FROM tokens"


def _digest(secret: str) -> bytes:
    """256 random bits cannot be guessed, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def create(self, owner: str, label: str) -> tuple[Token, str]:
        """The token, and its secret, which cannot be had again."""
        secret = f"rethread_{secrets.token_urlsafe(32)}"
        sql = f"INSERT INTO tokens (owner, label, created_at, digest) VALUES (?, ?, ?, ?) RETURNING {columns(Token)}"
        [row] = await self._db.write(sql, owner, label, time.time(), _digest(secret))
        return Token(*row), secret

    async def all(self) -> list[Token]:
        return [Token(*row) for row in await self._db.rows(f"{_SELECT} ORDER BY id")]

    async def revoke(self, token: Token) -> None:
        await self._db.write(
            "UPDATE tokens SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL", time.time(), token.id
        )


class TokenChecker:
    """Asked on every request and never cached, so that a revocation holds at once.

    It is not async: a WAL reader waits for no writer, and this look-up costs less than a hop to a thread.
    """

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._connection = connection

    def live(self, secret: str) -> Token | None:
        return self._one("digest", _digest(secret))

    def is_live(self, token_id: int) -> bool:
        return self._one("id", token_id) is not None

    def _one(self, column: str, value: object) -> Token | None:
        with explained(self._path):
            rows = self._connection.execute(f"{_SELECT} WHERE {column} = ? AND revoked_at IS NULL", (value,)).fetchall()
        return Token(*rows[0]) if rows else None


@contextmanager
def open_token_checker(database: Path) -> Iterator[TokenChecker]:
    with closing(sqlite3.connect(database)) as connection:
        yield TokenChecker(database, connection)
