"""How much of a server each owner uses, and may. Use is counted from the log, so a check reads only what is new."""

from .database import NO_OWNER, Database
from .errors import RethreadError

DEFAULT_QUOTA = 5 * 10**9
EVERYONE = NO_OWNER  # whose quota holds for the owners that have none of their own

_ROW_BYTES = 200  # what a row costs beside its texts, with its indexes
_BYTES_ADDED = {
    "items": """SELECT sum({row} + size + coalesce(length(tool), 0) + coalesce(length(call_id), 0)
        + coalesce(length(moved_ids), 0) + coalesce(length(provider_fields), 0))
        FROM items WHERE items.thread_id = changes.thread_id AND items.id BETWEEN first_id AND last_id""",
    "note": """SELECT CASE base WHEN version THEN size ELSE length(body) END + length(path) + length(renamed_from)
        + length(moved_ids) FROM notes WHERE notes.id = first_id""",
    "decision": """SELECT length(target) + length(text) + length(short_name) + coalesce(length(source_words), 0)
        + coalesce(length(moved_ids), 0) FROM decisions WHERE decisions.id = first_id""",
    "thread": """SELECT length(name) + length(client) + length(project) + length(remote) + length(branch)
        + coalesce(length(title), 0) FROM threads WHERE threads.id = changes.thread_id""",
    "window": "SELECT length(strategy) FROM windows WHERE windows.thread_id = changes.thread_id AND number = first_id",
}
_CASES = " ".join(f"WHEN '{kind}' THEN ({sql.format(row=_ROW_BYTES)})" for kind, sql in _BYTES_ADDED.items())
_SINCE = "FROM changes WHERE changes.owner = quotas.owner AND changes.id > counted_through"
_COUNT = f"""UPDATE quotas SET used = used + (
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
