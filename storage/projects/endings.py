"""Forgetting a thread must not undo what it ended for the others: a lifted rule, or a deleted or renamed note."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..database import Database
from ..decisions import Decisions
from ..notes import Notes
from ..records import Decision, Note
from .rows import Projects


async def keep_endings(database: Database, decisions: Sequence[Decision], notes: Sequence[Note]) -> None:
    """Before these are deleted, copy each that ends something to the thread of what it ended.

    The decisions come without their words.
    """
    rows, projects = Projects(database), set()
    for thread_id in {one.thread_id for one in (*decisions, *notes) if one.scope == "project"}:
        projects.add(tuple(await database.row("SELECT owner, project FROM threads WHERE id = ?", thread_id)))
    by_id, note_ids = {one.id: one for one in decisions}, {one.id for one in notes}
    for project in sorted(projects):
        await _keep_lifts(Decisions(database), await rows.rule_events(*project), by_id)
        await _keep_moves(Notes(database), (await rows.note_log(*project)).in_order(), note_ids)


async def _keep_lifts(decisions: Decisions, events: Sequence[Decision], going: dict[int, Decision]) -> None:
    """A new wording ends the old one too."""
    holders: dict[str, int] = {}
    staying = {event.logical_time for event in events if event.id not in going}  # such as another machine's copy
    for event in events:
        if event.id not in going:
            holders[event.target] = event.thread_id
        elif event.target in holders and event.logical_time not in staying:
            await decisions.add(replace(going[event.id], thread_id=holders[event.target], source_item=None))


async def _keep_moves(notes: Notes, versions: Sequence[Note], going: set[int]) -> None:
    holders: dict[str, int] = {}
    staying = {version.logical_time for version in versions if version.id not in going}
    for version in versions:
        holder = holders.get(version.renamed_from or version.path)
        if version.id not in going:
            holders[version.path] = version.thread_id
        elif holder and version.action not in ("write", "append") and version.logical_time not in staying:
            holders[version.path] = holder
            await notes.add_to_project(replace(version, thread_id=holder), "")
