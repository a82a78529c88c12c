"""How far each transcript file has been read."""

from collections.abc import Iterable

from msgspec.structs import astuple

from .database import IN_LIST, Database, as_json
from .records import ReadPosition, columns

_SELECT = f"SELECT {columns(ReadPosition)} FROM read_positions"


class ReadPositions:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def get(self, path: str) -> ReadPosition | None:
        row = await self._db.row(f"{_SELECT} WHERE path = ?", path)
        return row and ReadPosition(*row)

    async def of_threads(self, ids: Iterable[int]) -> list[ReadPosition]:
        sql = f"{_SELECT} WHERE thread_id {IN_LIST}"
        return [ReadPosition(*row) for row in await self._db.rows(sql, as_json(ids))]

    async def save(self, read_so_far: ReadPosition) -> None:
        await self._db.write(
            """INSERT INTO read_positions VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (path) DO UPDATE SET thread_id = ?2, stamp = ?3, position = ?4, unreadable = ?5""",
            *astuple(read_so_far),
        )
