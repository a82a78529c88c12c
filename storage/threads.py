"""Threads, how they are related, and their windows."""

import re
import time
from collections.abc import Iterable, Sequence
from itertools import count

from msgspec.structs import astuple

from .database import IN_LIST, Database, as_json
from .items import Selection
from .reach import Reach, in_same_project
from .records import CLEARED, LARGEST_ID, Mode, Span, Thread, Window, column, columns, insert_statement, thread_key
from .redaction import redact
from .remotes import checkout_of, remote_of
from .teams.names import TEAM, check_own

_SELECT = f"SELECT {columns(Thread)} FROM"
_UPDATE = "UPDATE threads SET " + ", ".join(f"{column(name)} = ?" for name in Thread.__struct_fields__[3:])
_HOLDS_SOMETHING = "(last_item > 0 OR title IS NOT NULL OR parent_id IS NOT NULL)"
# A subagent is found through its parent, unless that was never stored.
_IS_LISTED = f"""{_HOLDS_SOMETHING} AND (coalesce(relation, '') != 'subagent' OR NOT EXISTS (
    SELECT 1 FROM threads AS parent WHERE parent.id = threads.parent_id AND {_HOLDS_SOMETHING}
))"""
_SOURCE = "coalesce(nullif(client, ''), mode)"  # a thread of no known client goes by its mode
_TITLE_LENGTH = 80
_READ_FOR_A_TITLE = 1000


def title_from(text: str) -> str | None:
    """Without secrets whatever the setting, since a piece of one could not be told later."""
    title = " ".join(redact(text[:_READ_FOR_A_TITLE])[0][: 4 * _TITLE_LENGTH].split()).lstrip("# ")
    return (title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…") or None


def unnumbered(title: str) -> str:
    return re.sub(r" \(\d{1,3}\)$", "", title)


def inherited(lineage: Sequence[Span], window: int | None = None) -> Sequence[Span]:
    """The part of a lineage that reads as one conversation. A subagent, or /clear, starts afresh.

    With a `window`, the part that numbers its windows alike: a fork carries on its parent's, a continuation does not.
    """
    afresh = ("subagent", "cleared") if window is None else ("subagent", "cleared", "continued")
    for number, span in enumerate(lineage, start=1):
        if span.thread.relation in afresh:
            return lineage[:number]
    return lineage


def with_user(lineage: Sequence[Span]) -> Sequence[Span]:
    """The conversation in which the user speaks: for a subagent, its root's."""
    while len(lineage) > 1 and lineage[0].thread.relation == "subagent":
        lineage = lineage[1:]
    return inherited(lineage)


class Threads:
    def __init__(self, database: Database, reach: Reach | None = None) -> None:
        """Every query reads `threads`, which is the table or the part of it within a reach."""
        self._db = database
        self._reach = reach
        self._threads = reach.threads if reach else "threads"
        self._select = f"{_SELECT} {self._threads}"

    def _of(self, owner: str, project: str | None) -> str:
        if project is None:
            return "owner = ?"
        return f"owner = ? AND {in_same_project(owner, project, with_copies=bool(self._reach and self._reach.teams))}"

    async def get(self, thread_id: int) -> Thread | None:
        return await self._look_up("id = ?", thread_id)

    async def get_many(self, ids: Iterable[int]) -> dict[int, Thread]:
        rows = await self._db.rows(f"{self._select} WHERE id {IN_LIST} ORDER BY id", as_json(ids))
        return {row[0]: Thread(*row) for row in rows}

    async def all(self) -> list[Thread]:
        """Of every owner. A team's copies are nobody's history, so they are neither exported nor forgotten."""
        sql = f"{self._select} WHERE substr(owner, 1, {len(TEAM)}) != '{TEAM}' ORDER BY id"
        return [Thread(*row) for row in await self._db.rows(sql)]

    async def named(self, owner: str, name: str) -> Thread | None:
        return await self._look_up("owner = ? AND name = ?", owner, name)

    async def _look_up(self, condition: str, *values: object) -> Thread | None:
        """A reach of one thread mostly asks for that one, which is found without listing its family."""
        reach, row = self._reach, None
        if reach and reach.is_narrow and not reach.project:
            sql = f"{_SELECT} threads WHERE {condition} AND owner = ? AND name = ?"
            row = await self._db.look_up(sql, *values, reach.owner, reach.thread)
        row = row or await self._db.look_up(f"{self._select} WHERE {condition}", *values)
        return row and Thread(*row)

    async def same_as(self, other: Thread) -> Thread | None:
        """This store's copy of another store's thread."""
        namesake = await self.named(other.owner, other.name)
        if namesake and namesake.created_at == other.created_at:  # its key changes if it is later followed
            return namesake
        row = await self._db.look_up(f"{self._select} WHERE key = ? AND owner = ?", other.key, other.owner)
        return row and Thread(*row)

    async def renamed_to(self, owner: str, title: str) -> list[Thread]:
        sql = f"{self._select} WHERE owner = ? AND title = ? AND renamed_at IS NOT NULL"
        return [Thread(*row) for row in await self._db.rows(sql, owner, title)]

    async def starting_with(self, owner: str, prefix: str) -> list[Thread]:
        sql = f"{self._select} WHERE owner = ?1 AND name >= ?2 AND substr(name, 1, length(?2)) = ?2 ORDER BY name"
        return [Thread(*row) for row in await self._db.rows(sql, owner, prefix)]

    async def ensure(
        self, owner: str, name: str, *, mode: Mode, client: str, project: str, at: float | None = None
    ) -> Thread:
        """The thread of that name, created if there is none."""
        async with self._db.transaction():
            if thread := await self.named(owner, name):
                return thread
            at = time.time() if at is None else at
            thread = Thread(0, owner, name, mode, client, project, created_at=at, updated_at=at)
            thread.key = thread_key(name, mode, at)
            thread.remote, thread.checkout = remote_of(project), checkout_of(project)
            insert = insert_statement("threads", Thread, with_id=False)
            thread.id = await self._db.value(f"{insert} RETURNING id", *astuple(thread)[1:])
            return thread

    async def save(self, thread: Thread) -> None:
        """Write back a thread that was read in the same transaction."""
        if self._reach:
            check_own(thread.name)
        await self._db.write_few(f"{_UPDATE} WHERE id = ?", [(*astuple(thread)[3:], thread.id)])

    async def recent(
        self,
        owner: str,
        *,
        project: str | None = None,
        client: str | None = None,
        branch: str | None = None,
        limit: int,
        before: tuple[float, int] | None = None,
        period: Selection | None = None,
    ) -> list[Thread]:
        """Threads that hold something, and were active in the period: latest first, less others' subagents."""
        since, until = (period.since, period.until) if period else (None, None)
        rows = await self._db.rows(
            f"""{self._select} WHERE {self._of(owner, project)} AND {_IS_LISTED}
            AND {_SOURCE} = coalesce(?, {_SOURCE}) AND branch = coalesce(?, branch) AND (updated_at, id) < (?, ?)
            AND updated_at >= coalesce(?, updated_at) AND (updated_at <= coalesce(?, updated_at) OR EXISTS (
                SELECT 1 FROM items WHERE thread_id = threads.id AND at BETWEEN coalesce(?, at) AND ?
            ))
            ORDER BY updated_at DESC, id DESC LIMIT ?""",
            owner,
            client,
            branch,
            *(before or (float("inf"), LARGEST_ID)),
            *(since, until) * 2,
            limit,
        )
        return [Thread(*row) for row in rows]

    async def chats(self, owner: str) -> list[tuple[Thread, bool]]:
        """Latest first, each with whether it has saved anything of its own."""
        rows = await self._db.rows(
            f"""SELECT {columns(Thread)}, last_item > 0 OR EXISTS (SELECT 1 FROM notes WHERE thread_id = threads.id)
                OR EXISTS (SELECT 1 FROM decisions WHERE thread_id = threads.id)
            FROM {self._threads} WHERE owner = ? AND mode = 'chat' ORDER BY updated_at DESC, id DESC""",
            owner,
        )
        return [(Thread(*fields), bool(has_saved)) for *fields, has_saved in rows]

    async def keep_title_distinct(self, chat: Thread) -> None:
        """Number a chat whose title another has, since people tell chats apart by nothing else."""
        if not chat.title or chat.renamed_at:
            return
        stem = unnumbered(chat.title)
        rows = await self._db.rows(
            f"SELECT title FROM {self._threads} WHERE owner = ? AND id != ? AND substr(title, 1, ?) = ?",
            *(chat.owner, chat.id, len(stem), stem),
        )
        if chat.title in (taken := {title for (title,) in rows}):
            chat.title = next(title for number in count(2) if (title := f"{stem} ({number})") not in taken)
            await self._db.write("UPDATE threads SET title = ? WHERE id = ?", chat.title, chat.id)

    async def projects(self, owner: str) -> list[tuple[str, str]]:
        """Each with a remote that it has or had, latest first."""
        return await self._db.rows(
            f"""SELECT project, remote FROM {self._threads} WHERE owner = ? AND project != ''
            GROUP BY project, remote ORDER BY max(updated_at) DESC""",
            owner,
        )

    async def counts(self, owner: str) -> list[tuple[str, str, int]]:
        """How many of the threads that `recent` lists each project has from each client."""
        sql = f"SELECT project, {_SOURCE}, count(*) FROM {self._threads} WHERE owner = ? AND {_IS_LISTED} GROUP BY 1, 2"
        return await self._db.rows(sql, owner)

    async def names(self, owner: str) -> list[str]:
        rows = await self._db.rows(f"SELECT name FROM {self._threads} WHERE owner = ? ORDER BY name", owner)
        return [name for (name,) in rows]

    async def ids(
        self, owner: str, *, project: str | None = None, client: str | None = None, fed_only: bool = False
    ) -> list[int]:
        rows = await self._db.rows(
            f"SELECT id FROM {self._threads} WHERE {self._of(owner, project)}"
            f" AND (NOT ? OR mode != 'followed') AND {_SOURCE} = coalesce(?, {_SOURCE})",
            owner,
            fed_only,
            client,
        )
        return [thread_id for (thread_id,) in rows]

    async def children(self, thread: Thread) -> list[Thread]:
        sql = f"{self._select} WHERE parent_id = ? ORDER BY id"
        return [Thread(*row) for row in await self._db.rows(sql, thread.id)]

    async def continuing(self, ids: Iterable[int]) -> list[int]:
        """The threads that continue these, at any remove."""
        rows = await self._db.few_rows(
            f"""WITH RECURSIVE later (id) AS (
                SELECT id FROM threads WHERE relation = 'continued' AND parent_id {IN_LIST}
                UNION SELECT threads.id FROM threads JOIN later ON parent_id = later.id WHERE relation = 'continued'
            ) SELECT id FROM later""",
            as_json(ids),
        )
        return [thread_id for (thread_id,) in rows]

    async def lineage(self, thread: Thread) -> list[Span]:
        """The thread, then its ancestors, each up to where its descendant left it."""
        spans = [Span(thread)]
        while thread.parent_id is not None and (parent := await self.get(thread.parent_id)):
            last_item = LARGEST_ID if thread.parent_last_item is None else thread.parent_last_item
            until = min(spans[-1].until, thread.branched_at or float("inf"))
            spans.append(Span(parent, last_item, until))
            thread = parent
        return spans

    async def with_subagents(self, ids: Iterable[int]) -> list[int]:
        read = self._db.few_rows if len(ids := list(ids)) == 1 else self._db.rows
        rows = await read(
            """WITH RECURSIVE family (id) AS (
                SELECT id FROM threads WHERE id IN (SELECT value FROM json_each(?))
                UNION SELECT threads.id FROM threads JOIN family ON parent_id = family.id
                WHERE relation = 'subagent'
            ) SELECT id FROM family""",
            as_json(ids),
        )
        return [thread_id for (thread_id,) in rows]

    async def opening_in_force(self, thread: Thread) -> Window | None:
        """The latest compaction that no rewind went back past."""
        row = await self._db.look_up(
            f"""SELECT {columns(Window)} FROM windows WHERE thread_id = ? AND (strategy = ? OR NOT coalesce((
                SELECT rewound FROM items WHERE items.thread_id = windows.thread_id AND id > after_item
                ORDER BY id LIMIT 1
            ), FALSE)) ORDER BY number DESC LIMIT 1""",
            thread.id,
            CLEARED,
        )
        return row and Window(*row)

    async def before_window(self, thread: Thread, window: Window) -> Span:
        """The thread as it stood when that window opened. Logical time may have been ahead of the clock."""
        written = "SELECT coalesce(max(logical_time), 0) FROM {} WHERE thread_id = ? AND at <= ?"
        times = [
            await self._db.value(written.format(table), thread.id, window.started_at)
            for table in ("notes", "decisions")
        ]
        return Span(thread, window.after_item, max(window.started_at, *times))

    async def windows(self, thread: Thread) -> list[Window]:
        """The windows that a compaction opened, oldest first."""
        sql = f"SELECT {columns(Window)} FROM windows WHERE thread_id = ? ORDER BY number"
        return [Window(*row) for row in await self._db.rows(sql, thread.id)]
