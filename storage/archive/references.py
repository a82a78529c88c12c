"""Finding here the items that another store's lines refer to."""

import msgspec

from ..records import LARGEST_ID
from ..store import Store
from .lines import Citations, Reference


class Finder:
    def __init__(self, store: Store, *, keeps_ids: bool) -> None:
        self._store = store
        self.keeps_ids = keeps_ids  # whether every item so far has the id that it had there
        self.newest_there = 0

    async def exactly(self, owner: str, item: Reference | None) -> int | None:
        if item is None:
            return None
        sql = """SELECT items.id FROM items CROSS JOIN threads ON threads.id = thread_id
            WHERE items.key = ? AND threads.key = ? AND owner = ?"""
        row = await self._store.database.look_up(sql, item.key, item.thread_key, owner)
        return row and row[0]

    async def up_to(self, owner: str, item: Reference | None) -> int:
        """Its id, or if it is not here, that of what came before it."""
        if item is None:
            return 0
        if found := await self.exactly(owner, item):
            return found
        sql = "SELECT id FROM threads WHERE owner = ? AND key = ?"
        thread_id = await self._store.database.value(sql, owner, item.thread_key)
        earlier = thread_id and await self._store.ingest.last_before(thread_id, LARGEST_ID, item.at)
        return earlier[0] if earlier else 0

    async def boundary(self, owner: str, there: int, last: Reference | None) -> int:
        """The id here that parts a conversation's items as that one did there, where `last` was before it."""
        here = await self.up_to(owner, last)
        return max(here, min(there, self.newest_there)) if self.keeps_ids and here == (last.id if last else 0) else here

    async def moved_ids(self, owner: str, cites: Citations) -> str | None:
        """Each number that a text cites and that would mean something else here, with its item's id or 0."""
        here = {number: await self.exactly(owner, item) or 0 for number, item in cites.items()}
        moved = {number: one for number, one in here.items() if one != number and (one or not self.keeps_ids)}
        return msgspec.json.encode(moved).decode() if moved else None
