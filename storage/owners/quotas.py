"""How much of a server each owner uses, and may. Use is counted from the log, so a check reads only what is new."""

from ..database import NO_OWNER, Database
from ..errors import RethreadError

DEFAULT_QUOTA = 5 * 10**9
EVERYONE = NO_OWNER  # whose quota holds for the owners that have none of their own

_ROW_BYTES = 200  # what a row costs beside its texts, with its indexes
_TOMBSTONE_BYTES = 40  # an item leaves at most four, so forgetting it frees more than it takes


def _bytes_of(*names: str) -> str:
    """Of a text, SQLite's `length` counts characters, and only up to the first NUL."""
    return " + ".join(f"coalesce(length(CAST({name} AS BLOB)), 0)" for name in names)


_BYTES_ADDED = {
    "items": f"""SELECT sum({_ROW_BYTES} + size + {_bytes_of("tool", "call_id", "moved_ids", "provider_fields")})
        FROM items WHERE items.thread_id = changes.thread_id AND items.id BETWEEN first_id AND last_id""",
    "note": f"""SELECT CASE base WHEN version THEN size ELSE {_bytes_of("body")} END
        + {_bytes_of("path", "renamed_from", "moved_ids")} FROM notes WHERE notes.id = first_id""",
    "decision": f"""SELECT {_bytes_of("target", "text", "short_name", "source_words", "moved_ids")}
        FROM decisions WHERE decisions.id = first_id""",
    "thread": f"""SELECT {_bytes_of("name", "client", "project", "remote", "branch", "title")}
        FROM threads WHERE threads.id = changes.thread_id""",
    "window": f"""SELECT {_bytes_of("strategy")}
        FROM windows WHERE windows.thread_id = changes.thread_id AND number = first_id""",
}
_CASES = " ".join(f"WHEN '{kind}' THEN ({sql})" for kind, sql in _BYTES_ADDED.items())
_SINCE = "FROM changes WHERE changes.owner = quotas.owner AND changes.id > counted_through"
# Every removal has its owner counted anew, from the start of the log.
_TOMBSTONES = f"""CASE counted_through WHEN 0 THEN (
        SELECT {_TOMBSTONE_BYTES} * count(*) FROM tombstones
        WHERE change_id IN (SELECT changes.id {_SINCE} AND kind = 'forgetting')
    ) ELSE 0 END"""
_COUNT = f"""UPDATE quotas SET used = used + {_TOMBSTONES} + (
        SELECT coalesce(sum({_ROW_BYTES} + coalesce(CASE kind {_CASES} END, 0)), 0) {_SINCE} AND thread_id IS NOT NULL
    ), counted_through = coalesce((SELECT max(id) {_SINCE}), counted_through)
    WHERE owner = ? RETURNING used,
    coalesce(allowed, (SELECT allowed FROM quotas AS everyone WHERE everyone.owner = ''), {DEFAULT_QUOTA})"""


class QuotaError(RethreadError):
    """Raised in the transaction that would pass the quota, which therefore stores nothing."""


class Quotas:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def use(self, owner: str) -> tuple[int, int]:
        """The bytes used, and the bytes allowed."""
        async with self._db.transaction():
            while not (row := await self._db.row(_COUNT, owner)):
                await self._db.write("INSERT INTO quotas VALUES (?, NULL, 0, 0)", owner)
            return row

    async def enforce(self, owner: str) -> None:
        """Call it last in a transaction that adds to the owner's history."""
        used, allowed = await self.use(owner)
        if used > allowed:
            raise QuotaError(
                f"The server's quota of {allowed:,} bytes for this owner has no room for that, so it was not stored "
                "there. Make room with `rethread forget`, or have the administrator raise it with `rethread quota`."
            )

    async def allow(self, owner: str, allowed: int | None) -> None:
        """With None, the default holds again."""
        sql = "INSERT INTO quotas VALUES (?, ?, 0, 0) ON CONFLICT (owner) DO UPDATE SET allowed = excluded.allowed"
        await self._db.write(sql, owner, allowed)

    async def owners(self) -> list[str]:
        rows = await self._db.rows("SELECT owner FROM quotas UNION SELECT owner FROM tokens ORDER BY 1")
        return [owner for (owner,) in rows if owner != EVERYONE]
