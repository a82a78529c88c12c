"""How far each transcript file has been read."""

import socket
from collections.abc import Iterable

from msgspec.structs import astuple, replace

from .database import IN_LIST, Database, as_json
from .records import ReadPosition, columns

_SELECT = f"SELECT {columns(ReadPosition)} FROM read_positions"


def host_prefix() -> str:
    """For the paths in a shared store, since the same path on another host is another file."""
    return f"{socket.gethostname()}\n"


class ReadPositions:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._host = host_prefix() if database.is_shared else ""

    async def get(self, path: str) -> ReadPosition | None:
        row = await self._db.row(f"{_SELECT} WHERE path = ?", self._host + path)
        return row and ReadPosition(path, *row[1:])

    async def of_threads(self, ids: Iterable[int]) -> list[ReadPosition]:
        sql = f"{_SELECT} WHERE thread_id {IN_LIST}"
        rows = (row for row in await self._db.rows(sql, as_json(ids)) if row[0].startswith(self._host))
        return [ReadPosition(path.removeprefix(self._host), *rest) for path, *rest in rows]

    async def save(self, read_so_far: ReadPosition) -> None:
        await self._db.write(
            """INSERT INTO read_positions VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (path) DO UPDATE SET thread_id = ?2, stamp = ?3, position = ?4, unreadable = ?5""",
            *astuple(replace(read_so_far, path=self._host + read_so_far.path)),
        )
