"""What was forgotten, as hashes and times, so that no import brings it back.

The words that go into the hashes are part of the format.
"""

import math
import time
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from ..bodies import unpack
from ..changes import TICK, LogWriter
from ..database import IN_LIST, Database, as_json
from ..packing import Packed, Prepared
from ..records import Compaction, Item, Scope, record_key
from .copies import Conversation, has_no_id, words_key

LAST_FORGETTING = record_key("last forgetting")

_CLOCK_SLACK_SECONDS = 5
_LONGEST_CONVERSATION_SECONDS = 86400


def scope_key(owner: str | None, project: str | None) -> int:
    """Stands for all that lies in a scope up to the tombstone's time, stored or not. None does not restrict.

    Negative, which keeps it out of exports: in another store it would keep out history that nobody there forgot.
    """
    return ~record_key("blanket", repr((owner, project)))


def history_key(owner: str, thread: str) -> int:
    """Stands for all of a thread, up to the tombstone's time."""
    return record_key("thread", owner, thread)


def notes_and_decisions_key(owner: str, thread: str) -> int:
    """Their cutoff is a logical time."""
    return record_key("written", owner, thread)


def note_key(owner: str, thread: str, path: str, scope: Scope = "thread") -> int:
    return record_key("note" if scope == "thread" else "project note", owner, thread, path)


def summaries_key(owner: str, thread: str) -> int:
    """Stands for a thread's title and earlier summaries, which may retell what it lost."""
    return record_key("retelling", owner, thread)


def item_keys(item: Item, thread: str, *, in_copies: bool = True) -> list[int]:
    """Stand for an item in its thread, and wherever it is repeated."""
    if has_no_id(item):
        anywhere = [record_key("placed", "", key) for key in (item.key, words_key(item))] if in_copies else []
        return [record_tombstone(item, thread), *anywhere]
    text = unpack(item.body)
    content = record_key(float(item.at), item.kind, text)  # which knows a copy that was given new ids
    if item.call_id:  # its key may come from that id, which some providers use again
        return [content, record_tombstone(item, thread), record_key(item.key, thread, text)]
    return [content, item.key or content]


def record_tombstone(item: Item, thread: str) -> int:
    """The one of an item's keys that may go to another machine, since the unredacted text has no part in it."""
    if has_no_id(item):
        return record_key("placed", thread, item.key)
    return record_key(item.key, float(item.at)) if item.call_id else item.key or 0


class Cutoffs(Struct, frozen=True):
    """The times up to which things are kept out of one thread."""

    items: float = -math.inf
    notes_and_decisions: float = -math.inf
    summaries: float = -math.inf
    replies: float = -math.inf  # Rethread's own, which could quote anything that was then in the store
    # The times that the clock has shown since it fell behind the last forgetting, and so come after it.
    since_set_back: tuple[float, float] = (math.inf, math.inf)

    @property
    def allows_title(self) -> bool:
        return self.summaries == -math.inf

    def keep_out(self, event: Prepared) -> bool:
        if not isinstance(event, Packed):
            return isinstance(event, Compaction) and event.at is not None and event.at <= self.items
        item, (start, end) = event.item, self.since_set_back
        if start < item.at <= end:
            return item.at <= self.items
        if item.kind == "summary":
            return item.at <= max(self.items, self.summaries)
        return item.at <= (self.replies if item.from_rethread and item.kind != "call" else self.items)


class Source(Struct, frozen=True):
    """The conversation that events come from."""

    owner: str
    project: str
    names: Sequence[str]  # its own, and then those of any threads that it is forgotten with
    started_at: float | None
    has_own_id: bool = True


class Tombstones:
    def __init__(self, database: Database, log: LogWriter, synced_for: Sequence[str] | None = None) -> None:
        self._db = database
        self._log = log
        self._synced_for = synced_for

    def of(self, owner: str | None) -> "Tombstones":
        """Those that hold for an owner. With None, only those that no other machine was told of."""
        return Tombstones(self._db, self._log, ["", *filter(None, [owner])])

    def none(self) -> "Tombstones":
        return Tombstones(self._db, self._log, [])

    async def add(self, times: Mapping[int, float], owner: str | None = None, *, synced_for: str = "") -> None:
        """Call it in a transaction."""
        change = await self._log.add_forgetting(owner)
        await self._log.tick()  # what is written next is later than every cutoff
        await self._db.write_many(
            """INSERT INTO tombstones VALUES (?, ?, ?, ?) ON CONFLICT (key, synced_for)
            DO UPDATE SET until = max(tombstones.until, excluded.until), change_id = excluded.change_id""",
            ((key, until, change, synced_for) for key, until in sorted(times.items())),
        )

    async def among(self, keys: Iterable[int | None]) -> dict[int, float]:
        sql = f"SELECT key, until, synced_for FROM tombstones WHERE key {IN_LIST} ORDER BY until"
        return {key: until for key, until, owner in await self._db.rows(sql, as_json(keys)) if self._holds(owner)}

    async def last_forgetting(self) -> float | None:
        return (await self._last())[0]

    async def _last_synced_for(self) -> str:
        """What follows from a forgetting holds for whom that does."""
        return (await self._last())[1]

    async def _last(self) -> tuple[float | None, str]:
        rows = await self._db.few_rows("SELECT until, synced_for FROM tombstones WHERE key = ?", LAST_FORGETTING)
        return max(((until, owner) for until, owner in rows if self._holds(owner)), default=(None, ""))

    def _holds(self, synced_for: str) -> bool:
        return self._synced_for is None or synced_for in self._synced_for

    async def next_forgetting(self) -> float:
        """The time for a forgetting: after all that the store has seen, even if the clock was set back."""
        owners = [] if (owner := self._db.writing_for) is None else [owner]
        sql = f"SELECT coalesce(max(stored_at), 0) FROM changes {'WHERE owner = ?' * len(owners)}"
        stored_at = await self._db.value(sql, *owners)
        return max(time.time(), stored_at, (await self.last_forgetting() or 0) + TICK)

    async def cutoffs(self, source: Source) -> Cutoffs:
        owner, names = source.owner, source.names
        scopes = [scope_key(one, project) for one in (owner, None) for project in (source.project, None)]
        scopes += [history_key(owner, name) for name in names]
        written = [notes_and_decisions_key(owner, name) for name in names]
        summaries = [summaries_key(owner, names[0])]
        found = await self.among([*scopes, *written, *summaries, LAST_FORGETTING])
        # A time to come was read from a wrong clock, and would keep out the conversations that are under way.
        for key in (key for key in scopes if found.get(key, 0) > time.time() + _CLOCK_SLACK_SECONDS):
            found[key] = time.time() - _LONGEST_CONVERSATION_SECONDS
            await self._db.write("UPDATE tombstones SET until = ?1 WHERE key = ?2 AND until > ?1", found[key], key)

        def latest(*keys: int) -> float:
            return max(found.get(key, -math.inf) for key in keys)

        if source.started_at is not None and source.started_at <= latest(*scopes):  # it has lost its start
            summaries.append(LAST_FORGETTING)
        return Cutoffs(
            items=latest(*scopes),
            notes_and_decisions=latest(*scopes, *written),
            summaries=latest(*summaries),
            replies=latest(*scopes, LAST_FORGETTING),
            since_set_back=await self._since_set_back(latest(LAST_FORGETTING)),
        )

    async def _since_set_back(self, forgotten_at: float) -> tuple[float, float]:
        """From when the clock was first seen behind a forgetting until now. Empty once it has caught up."""
        now = time.time()
        if forgotten_at <= now + _CLOCK_SLACK_SECONDS:
            return math.inf, math.inf
        key = ~record_key("set back", forgotten_at)  # negative, since it is about this machine's clock
        if not (seen := await self.among([key])):
            await self.add(seen := {key: now}, synced_for=await self._last_synced_for())
        return seen[key], now + _CLOCK_SLACK_SECONDS

    async def sift(self, source: Source, events: Sequence[Prepared]) -> tuple[list[Prepared], list[Item], Cutoffs]:
        """The events that may be stored, and the items that may not. Rethread's own replies must be marked so."""
        items = [event.item for event in events if isinstance(event, Packed)]
        gone = set(map(id, await self._forgotten(source, items)))
        summaries = summaries_key(source.owner, source.names[0])
        if gone and not await self.among([summaries]):  # a fork that was not in the store at the time
            await self.add(
                {summaries: await self.last_forgetting() or 0}, source.owner, synced_for=await self._last_synced_for()
            )
        cutoffs, kept, left_out = await self.cutoffs(source), [], []
        for event in events:
            if not cutoffs.keep_out(event) and not (isinstance(event, Packed) and id(event.item) in gone):
                kept.append(event)
            elif isinstance(event, Packed):
                left_out.append(event.item)
        return kept, left_out, cutoffs

    async def _forgotten(self, source: Source, items: Sequence[Item]) -> list[Item]:
        """Those that were removed, or are copies of some that were."""
        conversation = Conversation(list(filter(has_no_id, items)))
        in_copies = conversation.is_copy(await self.among(conversation.keys()), has_own_id=source.has_own_id)
        keys = [item_keys(item, source.names[0], in_copies=in_copies) for item in items]
        # Format 1 knew a call or a result by its key alone, which holds for those of that time.
        old_keys = [item.key if item.call_id and not has_no_id(item) else 0 for item in items]
        found = await self.among([*old_keys, *(key for some in keys for key in some)])
        return [
            item
            for item, some, old_key in zip(items, keys, old_keys, strict=True)
            if not found.keys().isdisjoint(some) or item.at <= found.get(old_key or 0, -math.inf)
        ]
