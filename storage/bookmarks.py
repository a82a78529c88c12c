"""How far each transcript file has been read."""

from collections.abc import Iterable

from msgspec.structs import astuple

from .database import Database, as_json
from .records import Bookmark, columns

_SELECT = f"SELECT {columns(Bookmark)} FROM bookmarks"


class Bookmarks:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def get(self, path: str) -> Bookmark | None:
        row = await self._db.row(f"{_SELECT} WHERE path = ?", path)
        return row and Bookmark(*row)

    async def of_threads(self, ids: Iterable[int]) -> list[Bookmark]:
        sql = f"{_SELECT} WHERE thread_id IN (SELECT value FROM json_each(?))"
        return [Bookmark(*row) for row in await self._db.rows(sql, as_json(ids))]

    async def save(self, bookmark: Bookmark) -> None:
        await self._db.write("INSERT OR REPLACE INTO bookmarks VALUES (?, ?, ?, ?, ?)", *astuple(bookmark))
