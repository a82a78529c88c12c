"""What was forgotten, as hashes and times, so that no import brings it back."""

import math
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from ..bodies import unpack
from ..database import Database, as_json
from ..packing import Packed, Prepared
from ..records import Compaction, Item, record_key
from .copies import course_keys, is_copy, is_placed, steps_of

LAST_FORGETTING = record_key("last forgetting")


def blanket_key(owner: str | None, project: str | None) -> int:
    """Stands for all that lies in a scope up to the tombstone's time, stored or not. None does not restrict.

    Negative, which keeps it out of exports: in another store it would bar history that nobody there forgot.
    """
    return ~record_key("blanket", repr((owner, project)))


def thread_key(owner: str, thread: str) -> int:
    """Stands for all of a thread, up to the tombstone's time."""
    return record_key("thread", owner, thread)


def written_key(owner: str, thread: str) -> int:
    """Stands for a thread's notes and decisions, whose times are this machine's rather than a transcript's."""
    return record_key("written", owner, thread)


def note_key(owner: str, thread: str, path: str) -> int:
    return record_key("note", owner, thread, path)


def retelling_key(owner: str, thread: str) -> int:
    """Stands for a thread's title and earlier summaries, which may retell what it lost."""
    return record_key("retelling", owner, thread)


def item_keys(item: Item, thread: str, *, in_copies: bool = True) -> list[int]:
    """Stand for an item in its thread, and wherever it is repeated."""
    if is_placed(item.key):
        return [record_key("placed", name, item.key) for name in ([thread, ""] if in_copies else [thread])]
    # This knows a copy that was given new ids, and an item that never had a key.
    content = record_key(float(item.at), item.kind, unpack(item.body))
    return [content] if item.key is None else [item.key, content]


class Bar(Struct, frozen=True):
    """The times up to which things are kept out of one thread."""

    items: float = -math.inf
    written: float = -math.inf
    retellings: float = -math.inf
    replies: float = -math.inf  # Rethread's own, which could quote anything that was then in the store

    @property
    def allows_title(self) -> bool:
        return self.retellings == -math.inf

    def stops(self, item: Item) -> bool:
        if item.kind == "summary":
            return item.at <= max(self.items, self.retellings)
        return item.at <= (self.replies if item.from_rethread and item.kind != "call" else self.items)


class Tombstones:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def add(self, times: Mapping[int, float]) -> None:
        sql = "INSERT INTO tombstones VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET until = max(until, excluded.until)"
        await self._db.write_many(sql, times.items())

    async def among(self, keys: Iterable[int]) -> dict[int, float]:
        sql = "SELECT key, until FROM tombstones WHERE key IN (SELECT value FROM json_each(?))"
        return dict(await self._db.rows(sql, as_json(keys)))

    async def last_forgetting(self) -> float | None:
        return (await self.among([LAST_FORGETTING])).get(LAST_FORGETTING)

    async def bar(self, owner: str, project: str, names: Sequence[str], started_at: float | None) -> Bar:
        """For the thread named first, which also falls with any that is named after it."""
        scopes = [blanket_key(one, place) for one in (owner, None) for place in (project, None)]
        scopes += [thread_key(owner, name) for name in names]
        written = [written_key(owner, name) for name in names]
        retellings = [retelling_key(owner, names[0])]
        found = await self.among([*scopes, *written, *retellings, LAST_FORGETTING])

        def latest(*keys: int) -> float:
            return max(found.get(key, -math.inf) for key in keys)

        if started_at is not None and started_at <= latest(*scopes):  # it has lost its start
            retellings.append(LAST_FORGETTING)
        return Bar(latest(*scopes), latest(*scopes, *written), latest(*retellings), latest(*scopes, LAST_FORGETTING))

    async def forgotten(self, thread: str, items: Sequence[Item], *, has_own_id: bool) -> list[Item]:
        """Those of a thread's items that were removed, or are copies of some that were."""
        steps = steps_of(items)
        in_copies = is_copy(steps, await self.among(course_keys(steps)), has_own_id=has_own_id)
        keys = [item_keys(item, thread, in_copies=in_copies) for item in items]
        found = await self.among(key for pair in keys for key in pair)
        return [item for item, pair in zip(items, keys, strict=True) if any(key in found for key in pair)]

    async def sift(
        self,
        owner: str,
        project: str,
        names: Sequence[str],
        started_at: float | None,
        events: Sequence[Prepared],
        *,
        has_own_id: bool,
    ) -> tuple[list[Prepared], list[Item], Bar]:
        """The events that may be stored, and the items that may not. Results must already be marked as Rethread's."""
        items = [event.item for event in events if isinstance(event, Packed)]
        gone = set(map(id, await self.forgotten(names[0], items, has_own_id=has_own_id)))
        retelling = retelling_key(owner, names[0])
        if gone and not await self.among([retelling]):  # a fork that was not in the store at the time
            await self.add({retelling: await self.last_forgetting() or 0})
        bar = await self.bar(owner, project, names, started_at)
        gone |= {id(item) for item in items if bar.stops(item)}

        def is_kept(event: Prepared) -> bool:
            if isinstance(event, Packed):
                return id(event.item) not in gone
            return not (isinstance(event, Compaction) and event.at is not None and event.at <= bar.items)

        return list(filter(is_kept, events)), [item for item in items if id(item) in gone], bar
