"""Reading a project's rules, notes and cancellations. The cost does not grow with its threads."""

from collections.abc import Iterable

from ..bodies import unpack
from ..database import IN_LIST, Database, as_json
from ..decisions import SOURCE_IS_REWOUND, TURN_IS_REWOUND
from ..reach import in_same_project
from ..records import Decision, Note, columns, decision_to_show
from .note_log import NoteLog

_MOST_CANCELLATIONS = 500


def of_project(owner: str, project: str, copies: str = "") -> str:
    """The condition on a row with a `thread_id`: the owner's, or one of the `copies`. Its parameter is the owner."""
    same = in_same_project(owner, project, with_copies=bool(copies))
    return f"EXISTS (SELECT 1 FROM {copies or 'threads'} WHERE threads.id = thread_id AND owner = ? AND {same})"


class Projects:
    """Reach bounds only teammates' rows, since the user's rules hold even in a thread that can read no other."""

    def __init__(self, database: Database, copies: str = "") -> None:
        self._db = database
        self._copies = copies

    async def rule_events(self, owner: str, project: str) -> list[Decision]:
        """In order, less those that rest on a message which was rewound."""
        return await self._rule_events(owner, of_project(owner, project))

    async def teammates_rule_events(self, owner: str, project: str) -> list[Decision]:
        return await self._rule_events(owner, of_project(owner, project, self._copies)) if self._copies else []

    async def _rule_events(self, owner: str, condition: str) -> list[Decision]:
        rows = await self._db.rows(
            f"""SELECT {columns(Decision)} FROM decisions WHERE scope = 'project' AND {condition}
            AND NOT {SOURCE_IS_REWOUND} ORDER BY logical_time, at""",
            owner,
        )
        return list(map(decision_to_show, rows))

    async def with_rule(self, owner: str, rule_id: str) -> str | None:
        row = await self._db.row(
            """SELECT project FROM threads JOIN decisions ON thread_id = threads.id
            WHERE owner = ? AND scope = 'project' AND target = ? LIMIT 1""",
            owner,
            rule_id,
        )
        return row and row[0]

    async def cancellations(self, owner: str, project: str, since: float) -> list[Decision]:
        """The latest, oldest first, less those that were rewound, and those whose goal some thread took up again."""
        rows = await self._db.rows(
            f"""SELECT {columns(Decision)} FROM decisions AS cancelling
            WHERE kind = 'cancel_goal' AND at >= ? AND {of_project(owner, project)} AND NOT {SOURCE_IS_REWOUND}
            AND NOT EXISTS (
                SELECT 1 FROM decisions WHERE target = cancelling.target AND logical_time > cancelling.logical_time
                AND kind IN ('add_goal', 'restore_goal', 'withdraw_cancellation') AND {of_project(owner, project)}
                AND NOT {SOURCE_IS_REWOUND} AND (source_item IS NOT NULL OR by_user OR NOT {TURN_IS_REWOUND})
            ) ORDER BY at DESC LIMIT ?""",
            since,
            owner,
            owner,
            _MOST_CANCELLATIONS,
        )
        return [Decision(*row) for row in reversed(rows)]

    async def note_log(self, owner: str, project: str) -> NoteLog:
        """Within a reach, with teammates' notes, whose paths say whose they are."""
        sources = [of_project(owner, project, copies) for copies in dict.fromkeys(("", self._copies))]
        sql = f"SELECT {columns(Note)} FROM notes WHERE scope = 'project' AND ({' OR '.join(sources)})"
        rows = await self._db.rows(f"{sql} ORDER BY logical_time, at", *[owner] * len(sources))
        return NoteLog(Note(*row) for row in rows)

    async def with_notes(self, owner: str) -> list[str]:
        """The projects that have ever had a note."""
        projects = []
        for threads in filter(None, ("threads", self._copies)):
            sql = f"""SELECT DISTINCT project FROM notes CROSS JOIN {threads} ON threads.id = thread_id
                WHERE scope = 'project' AND owner = ?"""
            projects += [project for (project,) in await self._db.few_rows(sql, owner) if project]
        return list(dict.fromkeys(projects))

    async def superseded(self, owner: str) -> list[int]:
        """The ids of the versions that are no part of any project's notes as they stand."""
        logs = [await self.note_log(owner, project) for project in await self.with_notes(owner)]
        return [version.id for log in logs for version in log.superseded()]

    async def text(self, parts: Iterable[Note]) -> str:
        """Each part starts a line, or what two writers append would run together."""
        sql = f"SELECT body FROM notes WHERE id {IN_LIST} AND size > 0 ORDER BY logical_time, at"
        texts = [unpack(body) for (body,) in await self._db.rows(sql, as_json(part.id for part in parts))]
        return "".join([*(text.removesuffix("\n") + "\n" for text in texts[:-1]), *texts[-1:]])
