"""What a store remembers of sync."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

import msgspec

from ..changes import OWNERS_LAST_ENTRY, START, Position
from ..database import IN_LIST, Database, as_json
from ..records import LARGEST_ID

State = TypeVar("State")

END = Position(LARGEST_ID)
MOST_LINKS = 1_000  # of an owner, since no quota counts them
# An owner's changes between two positions, less those that came by the link on which they would go.
UNSENT = "changes WHERE owner = ? AND id > ? AND id <= ? AND coalesce(link, 0) != ? AND thread_id IS NOT NULL"


class Links:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def get(self, owner: str, key: int, kind: type[State]) -> State:
        row = await self._db.look_up("SELECT state FROM sync_links WHERE owner = ? AND key = ?", owner, key)
        return msgspec.json.decode(row[0] if row else "{}", type=kind)

    async def save(self, owner: str, key: int, state: object) -> None:
        """A new link may push out the one before it. Keys are random, so two cannot keep ousting each other.

        That one's machine finds its place lost, and sends all again.
        """
        row = (msgspec.json.encode(state).decode(), owner, key)
        async with self._db.transaction():
            if not await self._db.write(
                "UPDATE sync_links SET state = ? WHERE owner = ? AND key = ? RETURNING key", *row
            ):
                kept = f"SELECT key FROM sync_links WHERE owner = ?1 ORDER BY key < ?2, key LIMIT {MOST_LINKS - 1}"
                await self._db.write(f"DELETE FROM sync_links WHERE owner = ?1 AND key NOT IN ({kept})", owner, key)
                await self._db.write("INSERT INTO sync_links (state, owner, key) VALUES (?, ?, ?)", *row)

    async def owners(self) -> set[str]:
        """Those whose machines sync with this store."""
        return {owner for (owner,) in await self._db.rows("SELECT DISTINCT owner FROM sync_links WHERE key != 0")}

    async def drop(self, owner: str) -> None:
        """Leave a server. Its forget requests stay known, but are passed to no other.

        The next server may not have heard of them, so this store must itself keep out what they removed.
        """
        async with self._db.transaction():
            await self._db.write("DELETE FROM sync_links WHERE owner = ?", owner)
            await self._db.write("DELETE FROM shared_threads")
            await self._db.write("UPDATE forget_requests SET request = NULL WHERE owner = ?", owner)
            await self._db.write(
                """INSERT INTO tombstones SELECT key, until, change_id, '' FROM tombstones WHERE synced_for = ?
                ON CONFLICT (key, synced_for) DO UPDATE SET until = max(tombstones.until, excluded.until)""",
                owner,
            )

    @asynccontextmanager
    async def receiving(self, owner: str, key: int) -> AsyncIterator[None]:
        """In a transaction, marks what the block changes as having come by that link."""
        before = await self._db.value(OWNERS_LAST_ENTRY, owner) or START
        yield
        await self._db.write("UPDATE changes SET link = ? WHERE owner = ? AND id > ?", key, owner, before)

    async def has_changes(self, owner: str, key: int, position: Position) -> bool:
        """Whether there is something to send by that link."""
        return bool(await self._db.row(f"SELECT 1 FROM {UNSENT} ORDER BY id LIMIT 1", owner, position, END, key))

    async def mark_shared(self, thread_ids: Iterable[int]) -> None:
        sql = f"INSERT INTO shared_threads SELECT id FROM threads WHERE id {IN_LIST} ON CONFLICT DO NOTHING"
        await self._db.write(sql, as_json(thread_ids))

    async def shared(self) -> set[int]:
        return {thread_id for (thread_id,) in await self._db.rows("SELECT thread_id FROM shared_threads")}

    async def forget_keys(self, owner: str) -> set[int]:
        """Of the requests that can be passed on."""
        sql = "SELECT key FROM forget_requests WHERE owner = ? AND request IS NOT NULL"
        return {key for (key,) in await self._db.few_rows(sql, owner)}

    async def forget_request(self, owner: str, key: int) -> str | None:
        """Empty if it was carried out and cannot be passed on. None if it is unknown."""
        sql = "SELECT coalesce(request, '') FROM forget_requests WHERE owner = ? AND key = ?"
        return await self._db.value(sql, owner, key)

    async def forget_bytes(self, owner: str) -> int:
        sql = "SELECT coalesce(sum(length(request)), 0) FROM forget_requests WHERE owner = ?"
        return await self._db.value(sql, owner)

    async def save_forget_request(self, owner: str, key: int, request: str) -> None:
        await self._db.write(
            """INSERT INTO forget_requests VALUES (?, ?, ?)
            ON CONFLICT (owner, key) DO UPDATE SET request = excluded.request""",
            owner,
            key,
            request,
        )
