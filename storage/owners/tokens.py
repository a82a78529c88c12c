"""Bearer tokens. Only their hashes are stored."""

import hashlib
import secrets
import time

from msgspec import Struct

from ..database import Database
from ..records import columns


class Token(Struct, frozen=True):
    id: int
    owner: str
    label: str
    created_at: float
    revoked_at: float | None


class LiveToken(Token, frozen=True):
    has_team: bool  # its owner. Knowing that spares most calls a round trip to the database


_SELECT = f"SELECT {columns(Token)} FROM tokens"


def new_secret() -> str:
    """In a shape that redaction knows."""
    return f"rethread_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> bytes:
    """256 random bits cannot be guessed, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def create(self, owner: str, label: str) -> tuple[Token, str]:
        """The token, and its secret, which cannot be had again."""
        secret = new_secret()
        sql = f"INSERT INTO tokens (owner, label, created_at, digest) VALUES (?, ?, ?, ?) RETURNING {columns(Token)}"
        [row] = await self._db.write(sql, owner, label, time.time(), digest(secret))
        return Token(*row), secret

    async def all(self) -> list[Token]:
        return [Token(*row) for row in await self._db.rows(f"{_SELECT} ORDER BY id")]

    async def revoke(self, token: Token) -> None:
        """And end all that was granted with it."""
        async with self._db.transaction():
            await self._db.write(
                "UPDATE tokens SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL", time.time(), token.id
            )
            await self._db.write("DELETE FROM grants WHERE token_id = ?", token.id)

    async def live(self, secret: str) -> LiveToken | None:
        """Asked on every request and never cached, so that a revocation holds at once."""
        sql = f"""SELECT {columns(Token)}, EXISTS (SELECT 1 FROM team_members WHERE member = tokens.owner)
            FROM tokens WHERE digest = ? AND revoked_at IS NULL"""
        row = await self._db.look_up(sql, digest(secret))
        return row and LiveToken(*row)

    async def is_live(self, token_id: int) -> bool:
        return bool(await self._db.look_up("SELECT 1 FROM tokens WHERE id = ? AND revoked_at IS NULL", token_id))
