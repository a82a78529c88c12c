"""Appending events to a thread: the one place where items and windows are written."""

import math
import os
import re
import time
from collections.abc import Container, Iterable, Sequence

from msgspec.structs import astuple

from .changes import TICK, LogWriter, runs_of
from .database import IN_LIST, Database, as_json
from .items import Items
from .packing import Packed, Prepared
from .records import Abandoned, Compaction, Item, Span, Thread, Usage, Window, insert_statement, record_key
from .threads import Threads, title_from

_FURTHEST_CALL = 2_000  # how many items back a result's call is looked for
_RUNS_COMMANDS = re.compile(r"bash|shell|exec|terminal|command", re.IGNORECASE)


class Ingest:
    def __init__(self, database: Database, log: LogWriter, threads: Threads, items: Items) -> None:
        self._db = database
        self._log = log
        self._threads = threads
        self._items = items

    async def append(self, thread: Thread, events: Sequence[Prepared], *, is_copy: bool = False) -> list[Item]:
        """Store the events that the thread and its ancestors lack, and return the new items.

        `thread` must have been read in the current transaction. It is updated and saved.
        Each event's item gets its id here. One that comes with an id keeps it, unless that has been given out.
        With `is_copy` they are from another store, which has settled what the thread shares with its parent.
        """
        past = [Span(thread)] if is_copy else await self._threads.lineage(thread)
        known = await self.held(past, _keys_named(events))
        known_windows = await self._known_windows(past, events)
        added: list[Item] = []
        opened: list[Window] = []
        newest_id = await self._claim_ids(events, known)
        rewinds: list[tuple[int, int, int]] = []
        abandoned = None
        # The item and window that a total would describe: earlier ones while a transcript is read again.
        item_id, number = thread.last_item, thread.window
        for event in events:
            if isinstance(event, Usage):
                _note_usage(thread, event, item_id, number, added)
            elif isinstance(event, Abandoned):
                abandoned = event
            elif isinstance(event, Compaction):
                if event.key is None or event.key not in known_windows:
                    opened.append(_open_window(thread, event))
                    known_windows[event.key] = opened[-1]
                item_id, number = known_windows[event.key].after_item, known_windows[event.key].number
                if number >= thread.window:
                    thread.reported_tokens = thread.prefix_tokens = None
                    thread.counted_tokens, thread.counted_through = 0, item_id
            elif event.item.key is not None and (earlier := known.get(event.item.key)):
                item_id, _, number = earlier
                event.item.id = item_id
                _inherit(thread, *earlier)
            else:
                leaves_parent = not thread.last_item
                item = _add_to(thread, event, newest_id := max(event.item.id, newest_id + 1))
                item_id, number = item.id, item.window
                added.append(item)
                known[item.key or 0] = (item.id, thread.id, item.window)
                if event.replaces is not None and (first := known.get(event.replaces)):
                    rewinds.append((thread.id, first[0], item.id - 1))
                    if first[1] == thread.parent_id:
                        thread.parent_last_item, leaves_parent = first[0] - 1, True
                if leaves_parent and not is_copy:
                    await self._date_fork(thread, item.at)
        if not thread.last_item and not is_copy:
            await self._date_fork(thread, None)
        if added:
            await self.name_results(thread.id, added)
            await self._db.write_few(insert_statement("items", Item), list(map(astuple, added)))
            await self._log.add_items("items", runs_of((item.id, thread.id, item.size) for item in added))
        for window in opened:  # after the items, so that the log never names one that is yet to come
            await self.add_window(window)
        if rewinds:
            sql = "UPDATE items SET rewound = TRUE WHERE thread_id = ? AND id BETWEEN ? AND ?"
            await self._db.write_many(sql, rewinds)
            await self._log.add_items("rewind", rewinds)
        if abandoned and await self.set_rewound(thread, abandoned.keys):
            thread.live_items_set_at = max(thread.updated_at, thread.live_items_set_at + TICK)
        await self._threads.save(thread)
        return added

    async def set_rewound(self, thread: Thread, keys: Iterable[int]) -> bool:
        """The thread's other items are then live. Says whether any changed."""
        sql = f"UPDATE items SET rewound = NOT rewound WHERE thread_id = ? AND rewound != (key {IN_LIST}) RETURNING id"
        if ids := [item_id for (item_id,) in await self._db.write(sql, thread.id, as_json(keys))]:
            await self._log.add_items("rewind", [(thread.id, min(ids), max(ids))])
        return bool(ids)

    async def add_rewound(self, thread: Thread, keys: Iterable[int]) -> None:
        await self.set_rewound(thread, [*keys, *await self._items.rewound_keys(thread.id)])

    async def rewind_from(self, thread: Thread, first_id: int) -> None:
        """Take back that item and all later ones. The keys of their batches are free again."""
        await self._db.write("UPDATE items SET rewound = TRUE WHERE thread_id = ? AND id >= ?", thread.id, first_id)
        await self._db.write("DELETE FROM batches WHERE thread_id = ? AND last_item >= ?", thread.id, first_id)
        await self._log.add_items("rewind", [(thread.id, first_id, thread.last_item)])

    async def add_window(self, window: Window) -> None:
        await self._db.write(f"{insert_statement('windows', Window)} ON CONFLICT DO NOTHING", *astuple(window))

    async def reserve_ids(self, newest: int) -> None:
        """Give no item an id up to that one."""
        async with self._db.transaction():
            await self._db.claim_item_ids(0, newest)

    async def spare_id(self) -> int:
        """One that no item will get."""
        await self.reserve_ids(spare := await self._db.claim_item_ids(1, 0) + 1)
        return spare

    async def _claim_ids(self, events: Sequence[Prepared], known: Container[int]) -> int:
        """The id before those that the new items will get."""
        count, at_least, seen = 0, 0, set()
        for item in (event.item for event in events if isinstance(event, Packed)):
            if item.key is None or not (item.key in known or item.key in seen):
                count, at_least = count + 1, max(item.id, at_least + 1)
                seen.add(item.key)
        return await self._db.claim_item_ids(count, at_least) if count else 0

    async def holders(self, owner: str, keys: Iterable[int | None]) -> dict[int, tuple[int, int]]:
        """For each key that is stored, the ids of the first item with it and of that item's thread."""
        rows = await self._db.rows(
            """SELECT items.key, items.id, thread_id FROM json_each(?) AS wanted
            CROSS JOIN items INDEXED BY items_by_key ON items.key = wanted.value
            CROSS JOIN threads ON threads.id = thread_id WHERE owner = ? ORDER BY items.id DESC""",
            as_json(keys),
            owner,
        )
        return {key: (item_id, thread_id) for key, item_id, thread_id in rows}

    async def last_before(self, thread_id: int, item_id: int, at: float) -> tuple[int, int] | None:
        """The id and window of the thread's last item before both that id and that time."""
        sql = 'SELECT id, "window" FROM items WHERE thread_id = ? AND id < ? AND at <= ? ORDER BY id DESC LIMIT 1'
        return await self._db.row(sql, thread_id, item_id, at)

    async def batch(self, thread: Thread, key: int) -> tuple[int, int, int] | None:
        """The digest, first id and last id of a batch that was appended under this key, and not rewound."""
        sql = """SELECT digest, first_item, last_item FROM batches WHERE thread_id = ? AND key = ?
            AND NOT EXISTS (SELECT 1 FROM items WHERE id = last_item AND rewound)"""
        return await self._db.look_up(sql, thread.id, key)

    async def remember_batch(self, thread: Thread, key: int, digest: int, first: int, last: int) -> None:
        sql = """INSERT INTO batches VALUES (?, ?, ?, ?, ?) ON CONFLICT (thread_id, key) DO UPDATE
            SET digest = excluded.digest, first_item = excluded.first_item, last_item = excluded.last_item
            WHERE excluded.last_item > batches.last_item"""
        await self._db.write_few(sql, [(thread.id, key, digest, first, last)])

    async def held(self, past: Sequence[Span], keys: Sequence[int | None]) -> dict[int, tuple[int, int, int]]:
        """For each key that these threads hold, the id, thread and window of its item."""
        if not keys:
            return {}
        rows = await self._db.rows(
            """SELECT items.key, items.id, thread_id, "window" FROM json_each(?) AS wanted
            CROSS JOIN items INDEXED BY items_by_key ON items.key = wanted.value
            WHERE thread_id IN (SELECT value FROM json_each(?))""",
            as_json(keys),
            as_json(span.thread.id for span in past),
        )
        return {key: (item_id, thread_id, window) for key, item_id, thread_id, window in rows}

    async def _known_windows(self, past: Sequence[Span], events: Sequence[Prepared]) -> dict[int | None, Window]:
        if not any(isinstance(event, Compaction) for event in events):
            return {}
        return {window.key: window for span in past for window in await self._threads.windows(span.thread)}

    async def _date_fork(self, thread: Thread, first_own_at: float | None) -> None:
        """Which of its parent's notes and decisions a fork has.

        The parent's items tell. Only between the last that the fork has and the next does the transcripts' clock.
        """
        if thread.relation != "fork":
            return
        sql = "SELECT id, at FROM items WHERE thread_id = ? AND id > ? ORDER BY id LIMIT 1"
        next_id, next_at = await self._db.row(sql, thread.parent_id, thread.parent_last_item) or (None, None)
        if left_at := min(filter(None, (thread.branched_at, first_own_at, next_at)), default=None):
            last_kept, first_left = await self._db.row(
                """SELECT max(logical_time) FILTER (WHERE after_item < ?2),
                min(logical_time) FILTER (WHERE after_item >= ?3) FROM (
                    SELECT logical_time, after_item FROM notes WHERE thread_id = ?1
                    UNION ALL SELECT logical_time, after_item FROM decisions WHERE thread_id = ?1
                ) AS written""",
                thread.parent_id,
                thread.parent_last_item,
                next_id,
            )
            latest = min((first_left or math.inf) - TICK / 2, await self._log.tick())
            thread.branched_at = min(max(left_at, last_kept or 0), latest)

    async def name_results(self, thread_id: int | None, added: Sequence[Item]) -> None:
        """Give each result the tool of its call, and mark it as Rethread's if the call was."""
        calls: dict[str | None, tuple[str | None, bool]] = {}
        for item in added:
            if item.kind == "call":
                calls[item.call_id] = (item.tool, item.from_rethread)
            elif item.kind == "result" and item.call_id:
                call = calls.get(item.call_id) or await self._db.row(
                    """SELECT tool, from_rethread FROM (
                        SELECT tool, from_rethread, call_id FROM items INDEXED BY items_by_role
                        WHERE thread_id = ? AND role = 'assistant' AND kind = 'call' ORDER BY id DESC LIMIT ?
                    ) WHERE call_id = ? LIMIT 1""",
                    thread_id,
                    _FURTHEST_CALL,
                    item.call_id,
                )
                if call:
                    # Output that merely opens like a reply of ours may go on with another program's.
                    opens_like_ours = item.from_rethread and not _RUNS_COMMANDS.search(call[0] or "")
                    item.tool, item.from_rethread = call[0], call[1] or opens_like_ours


def _keys_named(events: Sequence[Prepared]) -> list[int]:
    """Of the items that these events may repeat or replace."""
    packed = (event for event in events if isinstance(event, Packed))
    return [key for event in packed for key in (event.item.key, event.replaces) if key is not None]


def _add_to(thread: Thread, packed: Packed, item_id: int) -> Item:
    item = packed.item
    item.id, item.thread_id, item.window = item_id, thread.id, item.window or thread.window
    if item.key is None:  # no transcript's record stands behind it
        item.key = record_key(os.urandom(8))
    thread.last_item, thread.window = item_id, max(thread.window, item.window)
    thread.size += item.size
    thread.updated_at = max(thread.updated_at, item.at)
    thread.title = thread.title or title_from(packed.request)
    return item


def _open_window(thread: Thread, compaction: Compaction) -> Window:
    thread.window, thread.window_start, thread.warnings_given = thread.window + 1, thread.size, 0
    tokens_before = compaction.tokens_before or thread.reported_tokens
    at = time.time() if compaction.at is None else compaction.at
    return Window(thread.id, thread.window, at, compaction.strategy, thread.last_item, tokens_before, compaction.key)


def _inherit(thread: Thread, item_id: int, holder_id: int, window: int) -> None:
    """A fork opens with copies of its parent's records: the last of them is where it left the parent."""
    if thread.relation == "fork" and not thread.last_item and holder_id == thread.parent_id:
        if item_id > (thread.parent_last_item or 0):
            thread.parent_last_item, thread.branched_at = item_id, None
        thread.window = max(thread.window, window)


def _note_usage(thread: Thread, usage: Usage, item_id: int, window: int, added: Sequence[Item]) -> None:
    thread.resize(usage.context_window)
    if usage.tokens is not None and window >= thread.window:
        thread.reported_tokens = usage.tokens
        thread.counted_tokens, thread.counted_through = 0, item_id
        if thread.prefix_tokens is None:
            thread.prefix_tokens = usage.tokens
        if added and (added[-1].id, added[-1].window) == (item_id, window):
            added[-1].tokens = usage.tokens
