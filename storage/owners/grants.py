"""OAuth's records: the clients that registered, and what people granted them. Secrets are stored only as hashes."""

import time

from msgspec import Struct, structs

from ..database import Database
from ..records import columns
from .tokens import digest


class Consent(Struct, frozen=True):
    """What a person agreed to."""

    client_id: str
    client_name: str
    resource: str
    scope: str
    redirect_uri: str
    redirect_was_given: bool
    code_challenge: str


class Grant(Consent, frozen=True):
    id: int
    token_id: int  # of the token that the person signed in with
    created_at: float
    renewed_at: float | None  # None until its code is exchanged
    expires_at: float
    refresh_digest: bytes | None
    last_refresh_digest: bytes | None


class AccessGiven(Struct, frozen=True):
    grant_id: int
    token_id: int
    owner: str
    client_id: str
    resource: str
    expires_at: float


_SELECT = f"SELECT {columns(Grant)} FROM grants"


class Grants:
    """A grant is deleted when its token is revoked, so every one that is found has a live token."""

    def __init__(self, database: Database) -> None:
        self._db = database

    async def register(self, client_id: str, metadata: str, most_unused: int) -> None:
        """Of the clients that hold no grant, the oldest make way."""
        unused = "FROM oauth_clients WHERE client_id NOT IN (SELECT client_id FROM grants)"
        async with self._db.transaction():
            await self._db.write("INSERT INTO oauth_clients (client_id, metadata) VALUES (?, ?)", client_id, metadata)
            await self._db.write(
                f"DELETE {unused} AND id NOT IN (SELECT id {unused} ORDER BY id DESC LIMIT ?)", most_unused
            )

    async def client_metadata(self, client_id: str) -> str | None:
        row = await self._db.look_up("SELECT metadata FROM oauth_clients WHERE client_id = ?", client_id)
        return row and row[0]

    async def add(self, token_id: int, consent: Consent, code: str, seconds: float, most: int) -> None:
        """Beyond the `most` of one token, the grants that were used longest ago make way."""
        now = time.time()
        values = (*structs.astuple(consent), token_id, now, now + seconds, digest(code))
        async with self._db.transaction():
            await self._db.write(
                f"INSERT INTO grants ({columns(Consent)}, token_id, created_at, expires_at, code_digest) "
                f"VALUES ({', '.join('?' * len(values))})",
                *values,
            )
            await self._db.write(
                "DELETE FROM grants WHERE expires_at < ? OR (token_id = ? AND id NOT IN "
                "(SELECT id FROM grants WHERE token_id = ? ORDER BY coalesce(renewed_at, created_at) DESC LIMIT ?))",
                *(now, token_id, token_id, most),
            )

    async def by_code(self, code: str) -> Grant | None:
        row = await self._db.look_up(f"{_SELECT} WHERE code_digest = ?", digest(code))
        return row and Grant(*row)

    async def by_series(self, series: str) -> Grant | None:
        row = await self._db.look_up(f"{_SELECT} WHERE series_digest = ?", digest(series))
        return row and Grant(*row)

    async def connected(self) -> list[Grant]:
        sql = f"{_SELECT} WHERE renewed_at IS NOT NULL AND expires_at > ? ORDER BY id"
        return [Grant(*row) for row in await self._db.rows(sql, time.time())]

    async def exists(self, grant_id: int) -> bool:
        return bool(await self._db.look_up("SELECT 1 FROM grants WHERE id = ?", grant_id))

    async def renew(self, grant: Grant, series: str, refresh_token: str, seconds: float) -> None:
        now = time.time()
        await self._db.write(
            "UPDATE grants SET renewed_at = ?, expires_at = ?, series_digest = ?, "
            "last_refresh_digest = refresh_digest, refresh_digest = ? WHERE id = ?",
            *(now, now + seconds, digest(series), digest(refresh_token), grant.id),
        )

    async def add_access(self, grant: Grant, access_token: str, seconds: float, most: int) -> None:
        async with self._db.transaction():
            await self._db.write(
                "INSERT INTO access_tokens (grant_id, expires_at, digest) VALUES (?, ?, ?)",
                *(grant.id, time.time() + seconds, digest(access_token)),
            )
            await self._db.write(
                "DELETE FROM access_tokens WHERE grant_id = ? AND id NOT IN "
                "(SELECT id FROM access_tokens WHERE grant_id = ? ORDER BY id DESC LIMIT ?)",
                *(grant.id, grant.id, most),
            )

    async def access(self, access_token: str) -> AccessGiven | None:
        row = await self._db.look_up(
            "SELECT grant_id, token_id, owner, client_id, resource, access_tokens.expires_at FROM access_tokens "
            "JOIN grants ON grants.id = grant_id JOIN tokens ON tokens.id = token_id WHERE access_tokens.digest = ?",
            digest(access_token),
        )
        return row and AccessGiven(*row)

    async def end(self, grant_id: int) -> None:
        await self._db.write("DELETE FROM grants WHERE id = ?", grant_id)
