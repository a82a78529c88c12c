"""The ledger's events. `compaction.ledger` says what they add up to."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import astuple, replace

from .changes import LogWriter
from .database import IN_LIST, Database, as_json
from .records import LARGEST_ID, Decision, Span, columns, decision_to_show, insert_statement

SOURCE_IS_REWOUND = "(source_was_rewound OR EXISTS (SELECT 1 FROM items WHERE items.id = source_item AND rewound))"
TURN_IS_REWOUND = "(turn_was_rewound OR EXISTS (SELECT 1 FROM items WHERE items.id = turn_item AND rewound))"
WAS_REWOUND = "(source_was_rewound OR turn_was_rewound)"

_OPENING = ("add_goal", "update_constraint")
_REOPENING = ("restore_goal", "drop_constraint")
_FEW_THREADS = 10


class Stamp(NamedTuple):
    latest: int  # the id of the thread's newest event
    footing: tuple[object, ...]  # changes whenever its earlier events may read differently


def still_counting(events: Iterable[tuple[Decision, bool, bool]]) -> list[Decision]:
    """Takes events in order, each with whether its message was rewound or left behind, and whether its turn was.

    It leaves out what rests on those, and what such a turn then decided about a goal or constraint that is left out.
    After a restoring or lifting that is left out, so is what would otherwise have needed the user's word.
    """
    decisions: list[Decision] = []
    unopened: set[str] = set()
    still_ended: set[str] = set()
    for event, is_source_gone, is_turn_gone in events:
        if not is_turn_gone:
            still_ended.clear()
        is_dependent = event.target in unopened and event.kind not in (*_OPENING, "cancel_goal")
        is_unchecked = event.target in still_ended or (event.kind == "add_goal" and bool(still_ended))
        is_unchecked = is_unchecked and event.kind != "cancel_goal" and not event.by_user
        if not (is_source_gone or (is_turn_gone and (event.rests_on_turn or is_dependent or is_unchecked))):
            decisions.append(event)
        elif event.kind in _OPENING:
            unopened.add(event.target)
        elif event.kind in _REOPENING:
            still_ended.add(event.target)
    return decisions


def revived(events: Sequence[tuple[Decision, bool, bool]], is_lost: Callable[[Decision], bool]) -> list[Decision]:
    """Those that are left out only because of the lost ones."""
    counting = {event.id for event in still_counting(events)}
    staying = still_counting(event for event in events if not is_lost(event[0]))
    return [event for event in staying if event.id not in counting]


class Decisions:
    def __init__(self, database: Database, threads: str = "threads") -> None:
        self._db = database
        self._log = LogWriter(database)
        self._threads = threads

    async def add(self, decision: Decision) -> Decision:
        insert = insert_statement("decisions", Decision, with_id=False)
        async with self._db.transaction():
            decision = replace(decision, logical_time=decision.logical_time or await self._log.now())
            return replace(decision, id=await self._db.value(f"{insert} RETURNING id", *astuple(decision)[1:]))

    async def current_turn(self, thread_id: int) -> int | None:
        """The thread's last live item, but for those that are made from others and may be forgotten with them."""
        sql = """SELECT id FROM items WHERE thread_id = ? AND NOT rewound
            AND NOT from_rethread AND kind NOT IN ('hint', 'summary') ORDER BY id DESC LIMIT 1"""
        return await self._db.value(sql, thread_id)

    async def thread_names(self, ids: Iterable[int]) -> dict[int, str]:
        """For each of these decisions, the name of its thread."""
        sql = f"""SELECT decisions.id, name FROM decisions CROSS JOIN {self._threads} ON threads.id = thread_id
            WHERE decisions.id {IN_LIST}"""
        return dict(await self._db.rows(sql, as_json(ids)))

    async def recorded_at(self, thread_id: int, logical_time: float, at: float, twins: int) -> int | None:
        """The id of the one with these times, after so many others that have them too."""
        sql = (
            "SELECT id FROM decisions WHERE thread_id = ? AND logical_time = ? AND at = ? ORDER BY id LIMIT 1 OFFSET ?"
        )
        row = await self._db.row(sql, thread_id, logical_time, at, twins)
        return row and row[0]

    async def mark_rewound(self, decision_id: int, *, source: bool, turn: bool) -> None:
        """For good, so that stores agree in whatever order they hear of it."""
        sql = """UPDATE decisions SET source_was_rewound = source_was_rewound OR ?,
            turn_was_rewound = turn_was_rewound OR ? WHERE id = ?"""
        await self._db.write(sql, source, turn, decision_id)

    async def latest(
        self, owner: str, thread_ids: Iterable[int] | None, since: float | None, until: float | None, limit: int
    ) -> list[Decision]:
        """Newest first, whether or not they are still in force."""
        ids = None if thread_ids is None else list(thread_ids)
        read = self._db.few_rows if ids is not None and len(ids) <= _FEW_THREADS else self._db.rows
        rows = await read(
            f"""SELECT {columns(Decision)} FROM decisions
            WHERE EXISTS (SELECT 1 FROM {self._threads} WHERE threads.id = thread_id AND owner = ?)
            AND scope = 'thread' AND at BETWEEN coalesce(?, at) AND coalesce(?, at)
            {"" if ids is None else f"AND thread_id {IN_LIST}"} ORDER BY id DESC LIMIT ?""",
            owner,
            since,
            until,
            *([] if ids is None else [as_json(ids)]),
            limit,
        )
        return list(map(decision_to_show, rows))

    async def threads_calling_off(self) -> dict[int, int]:
        """Each thread that called work off, or was continued by one that did, and the latest such thread."""
        rows = await self._db.few_rows(
            f"""WITH RECURSIVE covered (id, holder) AS (
                SELECT DISTINCT thread_id, thread_id FROM decisions CROSS JOIN {self._threads} ON threads.id = thread_id
                WHERE kind IN ('cancel_goal', 'defer_goal', 'replace_solution')
                UNION SELECT parent_id, holder FROM threads JOIN covered USING (id) WHERE relation = 'continued'
            ) SELECT id, max(holder) FROM covered GROUP BY id"""
        )
        return dict(rows)

    async def unpinned(self, thread_ids: Iterable[int]) -> set[int]:
        """The ids of these threads' messages that the user has taken out of hints."""
        sql = f"""SELECT source_item, kind FROM decisions WHERE scope = 'pin' AND thread_id {IN_LIST}
            ORDER BY logical_time, at"""
        latest = dict(await self._db.few_rows(sql, as_json(thread_ids)))
        return {item_id for item_id, kind in latest.items() if kind == "drop_constraint"}

    async def continuations(self, thread_ids: Iterable[int], *, apart_from: int) -> list[int]:
        """The threads that continue these, at any remove."""
        rows = await self._db.rows(
            """WITH RECURSIVE line (id) AS (
                SELECT value FROM json_each(?1)
                UNION SELECT threads.id FROM threads JOIN line ON parent_id = line.id
                WHERE relation = 'continued' AND threads.id != ?2
            ) SELECT id FROM line EXCEPT SELECT value FROM json_each(?1)""",
            as_json(thread_ids),
            apart_from,
        )
        return [thread_id for (thread_id,) in rows]

    async def stamp(self, thread_id: int) -> Stamp:
        latest, generation, *rewound = await self._db.look_up(
            f"""SELECT (SELECT coalesce(max(id), 0) FROM decisions WHERE thread_id = ?1),
            (SELECT generation FROM state),
            (SELECT sum(CASE WHEN source_was_rewound AND turn_was_rewound THEN 2 ELSE 1 END)
                FROM decisions INDEXED BY decisions_rewound WHERE thread_id = ?1 AND {WAS_REWOUND}),
            count(*), sum(id), sum(1.0 * id * id) FROM items INDEXED BY items_rewound
            WHERE thread_id = ?1 AND rewound""",
            thread_id,
        )
        return Stamp(latest, (generation, *rewound))

    async def of(self, past: Sequence[Span]) -> list[Decision]:
        """The events that count, in order."""
        return still_counting([event for span in reversed(past) for event in await self._events(span)])

    async def revived_without(self, span: Span, lost: Container[int]) -> list[Decision]:
        return revived(await self._events(span), lambda event: event.id in lost)

    async def since(self, span: Span, after: int) -> list[Decision] | None:
        """The events after that id. None if a rewind touches one, since only `of` can then tell which count."""
        events = await self._events(span, after)
        return None if any(any(gone) for _, *gone in events) else [event for event, _, _ in events]

    async def _events(self, span: Span, after: int = 0) -> list[tuple[Decision, bool, bool]]:
        """Each with whether its message is gone, and whether its turn is."""
        # Ids are in another order on another machine, so they bound a span only if no time does.
        last_item = span.last_item if span.until == math.inf else LARGEST_ID
        rows = await self._db.rows(
            f"""SELECT {columns(Decision)},
            {SOURCE_IS_REWOUND} OR EXISTS (SELECT 1 FROM items WHERE id = source_item AND thread_id = ?1 AND id > ?3),
            {TURN_IS_REWOUND}
            FROM decisions WHERE thread_id = ?1 AND scope = 'thread' AND id > ?4 AND logical_time <= ?2
            ORDER BY logical_time, at, id""",
            span.thread.id,
            span.until,
            last_item,
            after,
        )
        return [(decision_to_show(row), is_source_gone, is_turn_gone) for *row, is_source_gone, is_turn_gone in rows]
