"""Reading items. `ingest` writes them."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from .database import IN_LIST, NEWEST_ITEM_ID, Database, as_json
from .records import LARGEST_ID, Item, Kind, Role, Span, columns

_SELECT = f"SELECT {columns(Item)} FROM items"
_FEW_ROWS = 2_000
_RULINGS_COMPARED = 1000
_MOST_KINDS = 1000  # of actions in one thread
_FURTHEST_TOTAL = 30  # how many items back a reported total is looked for


class Selection(Struct, frozen=True, kw_only=True):
    """Which items of a thread. What is left unset does not restrict."""

    after: int = 0
    before: int = LARGEST_ID
    window: int | None = None
    since: float | None = None
    until: float | None = None
    role: Role | None = None
    kinds: tuple[Kind, ...] = ()
    tool: str | None = None  # `search` also selects `mcp__server__search`
    min_size: int = 0
    min_ruling_strength: int = 0
    rewound: bool = True  # whether those count
    from_rethread: bool = True

    @classmethod
    def between(cls, first: int, last: int, **conditions: Any) -> "Selection":
        """With both of those ids."""
        return cls(after=first - 1, before=last + 1, **conditions)


class WindowExtent(Struct, frozen=True):
    number: int
    items: int
    first_item: int
    last_item: int
    started_at: float


class Sample(Struct, frozen=True):
    """How full a window was at one of its items."""

    place: int  # in the window, from 1
    item: int
    tokens: int | None  # the latest reported total, if one is near


class Items:
    def __init__(self, database: Database, threads: str = "threads") -> None:
        self._db = database
        self._select_in_reach = f"{_SELECT} WHERE EXISTS (SELECT 1 FROM {threads} WHERE threads.id = thread_id)"

    async def get(self, item_id: int) -> Item | None:
        row = await self._db.look_up(f"{self._select_in_reach} AND id = ?", item_id)
        return row and Item(*row)

    async def get_many(self, ids: Iterable[int]) -> dict[int, Item]:
        rows = await self._db.rows(f"{self._select_in_reach} AND id {IN_LIST} ORDER BY id", as_json(ids))
        return {row[0]: Item(*row) for row in rows}

    async def select(
        self, past: Sequence[Span], selection: Selection, *, limit: int, newest_first: bool = False
    ) -> list[Item]:
        """Items of a thread and its ancestors, in the order in which they happened or its reverse."""
        rows = await self._select(columns(Item), past, selection, limit, newest_first)
        return [Item(*row) for row in rows]

    async def select_ids(
        self, past: Sequence[Span], selection: Selection, *, limit: int, newest_first: bool = False
    ) -> list[int]:
        return [item_id for (item_id,) in await self._select("id", past, selection, limit, newest_first)]

    async def strongest_rulings(self, past: Sequence[Span], selection: Selection, *, limit: int) -> list[int]:
        """Ids, strongest first and then newest first."""
        rows = await self._select("id, ruling_strength", past, selection, _RULINGS_COMPARED, newest_first=True)
        return [item_id for item_id, _ in sorted(rows, key=lambda row: -row[1])[:limit]]

    async def actions_by_kind(self, past: Sequence[Span], selection: Selection, *, each: int) -> list[list[int]]:
        """The ids of the latest actions of each kind, newest first. The index is read a kind at a time."""
        _, conditions, parameters = _conditions(selection)
        sql = f"""WITH RECURSIVE kinds (number, depth) AS (
                SELECT 0, 1 UNION ALL SELECT (
                    SELECT action_kind FROM items INDEXED BY items_with_actions WHERE thread_id = ?1
                    AND action_kind > number AND action_kind > 0 ORDER BY action_kind LIMIT 1
                ), depth + 1 FROM kinds WHERE number IS NOT NULL AND depth < {_MOST_KINDS}
            ) SELECT number, id FROM kinds CROSS JOIN items ON id IN (
                SELECT id FROM items INDEXED BY items_with_actions WHERE thread_id = ?1
                AND action_kind = number AND action_kind > 0 AND id <= ?2 {conditions} ORDER BY id DESC LIMIT ?
            )"""
        found: dict[int, list[int]] = {}
        for span in past:
            last = min(span.last_item, selection.before - 1)
            for kind, item_id in await self._db.rows(sql, span.thread.id, last, *parameters, each):
                found.setdefault(kind, []).append(item_id)
        return [sorted(ids, reverse=True)[:each] for ids in found.values()]

    async def is_rewound(self, thread_id: int, item_id: int) -> bool:
        """Whether the thread's last item up to that id is."""
        sql = "SELECT rewound FROM items WHERE thread_id = ? AND id <= ? ORDER BY id DESC LIMIT 1"
        return bool((row := await self._db.look_up(sql, thread_id, item_id)) and row[0])

    async def first_in(self, thread_id: int, window: int) -> int | None:
        return await self._db.value('SELECT min(id) FROM items WHERE thread_id = ? AND "window" = ?', thread_id, window)

    async def rewound_keys(self, thread_id: int) -> list[int]:
        sql = "SELECT key FROM items INDEXED BY items_rewound WHERE thread_id = ? AND rewound"
        return [key for (key,) in await self._db.rows(sql, thread_id)]

    async def extents(self, thread_id: int, first: int = 1, last: int = LARGEST_ID) -> list[WindowExtent]:
        """The windows that hold items, oldest first. Only the first item of each is read; the rest is in the index."""
        rows = await self._db.rows(
            """WITH starts (after) AS (SELECT 0 UNION SELECT after_item FROM windows WHERE thread_id = ?1),
            spans AS (SELECT after, lead(after, 1, (SELECT last_item FROM threads WHERE id = ?1))
                OVER (ORDER BY after) AS last FROM starts)
            SELECT "window", (SELECT count(*) FROM items WHERE thread_id = ?1 AND id > after AND id <= last),
            id, last, at FROM spans
            JOIN items ON id = (SELECT min(id) FROM items WHERE thread_id = ?1 AND id > after AND id <= last)
            WHERE "window" BETWEEN ?2 AND ?3 ORDER BY id""",
            thread_id,
            first,
            last,
        )
        return [WindowExtent(*row) for row in rows]

    async def samples(self, thread_id: int, extent: WindowExtent, most: int) -> list[Sample]:
        """About so many evenly spaced items of a window, with its first and its last."""
        rows = await self._db.rows(
            """WITH RECURSIVE steps (place, id) AS (
                SELECT 1, ?2 UNION ALL
                SELECT min(place + ?4, ?5), coalesce((
                    SELECT id FROM items WHERE thread_id = ?1 AND id > steps.id AND id <= ?3
                    ORDER BY id LIMIT 1 OFFSET ?4 - 1
                ), ?3) FROM steps WHERE id < ?3
            ) SELECT place, id, (
                SELECT tokens FROM (
                    SELECT tokens FROM items WHERE thread_id = ?1 AND id BETWEEN ?2 AND steps.id
                    ORDER BY id DESC LIMIT ?6
                ) WHERE tokens IS NOT NULL LIMIT 1
            ) FROM steps ORDER BY place""",
            thread_id,
            extent.first_item,
            extent.last_item,
            -(-extent.items // most),
            extent.items,
            _FURTHEST_TOTAL,
        )
        return [Sample(*row) for row in rows]

    async def sizes_between(self, thread_id: int, ids: Iterable[int]) -> list[int]:
        """The bytes of the thread's items after each of these rising ids, up to the next."""
        rows = await self._db.rows(
            """SELECT (SELECT sum(size) FROM items WHERE thread_id = ? AND id > previous AND id <= value)
            FROM (SELECT value, lag(value) OVER (ORDER BY value) AS previous FROM json_each(?))
            WHERE previous IS NOT NULL ORDER BY value""",
            thread_id,
            as_json(ids),
        )
        return [size for (size,) in rows]

    async def newest_id(self) -> int:
        """The highest id ever given out."""
        return (await self._db.look_up(NEWEST_ITEM_ID))[0]

    async def _select(
        self, fields: str, past: Sequence[Span], selection: Selection, limit: int, newest_first: bool
    ) -> list[tuple]:
        index, conditions, parameters = _conditions(selection)
        sql = (
            f"SELECT {fields} FROM items INDEXED BY {index} WHERE thread_id = ? AND id > ? AND id <= ?"
            f" {conditions} ORDER BY id {'DESC' if newest_first else 'ASC'} LIMIT ?"
        )
        is_quick = "body" not in fields and limit <= _FEW_ROWS and _passes_over_few(selection, index)
        rows: list[tuple] = []
        read = self._db.few_rows if is_quick else self._db.rows
        for span in past if newest_first else reversed(past):
            if len(rows) < limit and span.thread.last_item > selection.after:
                last = min(span.last_item, selection.before - 1)
                bounds = (span.thread.id, selection.after, last)
                rows += await read(sql, *bounds, *parameters, limit - len(rows))
        return rows


def _passes_over_few(selection: Selection, index: str) -> bool:
    """Whether most of the rows that the index yields are wanted."""
    is_narrowed = selection.window or selection.since or selection.until or selection.tool or selection.min_size > 1
    is_most_work = not selection.role and {"message", "call", "result"} <= {*selection.kinds}
    return not is_narrowed and (index != "items_by_thread" or is_most_work)


def _conditions(selection: Selection) -> tuple[str, str, list[object]]:
    """The index that yields a selection in id order, its SQL conditions, and their parameters."""
    optional = {
        '"window" = ?': selection.window,
        "at >= ?": selection.since,
        "at <= ?": selection.until,
        "role = ?": selection.role,
        "instr('__' || lower(tool) || char(10), '__' || lower(?) || char(10)) > 0": selection.tool,
        "size >= ?": selection.min_size or None,
        "ruling_strength > 0 AND ruling_strength >= ?": selection.min_ruling_strength or None,
    }
    conditions = [condition for condition, value in optional.items() if value is not None]
    parameters = [value for value in optional.values() if value is not None]
    if selection.kinds:
        conditions.append(f"kind IN ({', '.join('?' * len(selection.kinds))})")
        parameters += selection.kinds
    if not selection.rewound:
        conditions.append("NOT rewound")
    if not selection.from_rethread:
        conditions.append("NOT from_rethread")
    if selection.min_ruling_strength:
        index = "items_with_rulings"
    elif selection.role and len(selection.kinds) == 1:
        index = "items_by_role"
    else:
        index = "items_by_window" if selection.window else "items_by_thread"
    return index, "".join(f" AND {condition}" for condition in conditions), parameters
