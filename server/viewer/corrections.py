"""What the page can change. Each function is served at /api/NAME, and its parameters are the fields of a JSON body.

`seen` is the version that the user was looking at, so a change from a tab that is out of date is refused.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ...api.calls.call import Call
from ...api.data import forgetting
from ...api.history import threads
from ...api.history.decisions import decide_in_person, way_back
from ...api.history.pins import set_unpinned
from ...api.projects import rules
from ...api.projects.project import Project
from ...api.service import Service
from ...api.sync.membership import sync_elsewhere
from .reading import Endpoint, Ids, Positive, target_of

Kind = Literal[
    "cancel_goal",
    "withdraw_cancellation",
    "restore_goal",
    "defer_goal",
    "complete_goal",
    "update_constraint",
    "drop_constraint",
]
Kinds = Annotated[list[Kind], Meta(min_length=1, max_length=2)]

_DECIDED: dict[Kind, str] = {
    "cancel_goal": "Cancelled",
    "withdraw_cancellation": "Took back the cancellation of",
    "restore_goal": "Restored",
    "defer_goal": "Deferred",
    "complete_goal": "Marked as done",
    "update_constraint": "Set the rule",
    "drop_constraint": "Lifted the rule",
}


class Undo(Struct, frozen=True):
    """The request that takes a correction back."""

    name: str
    values: dict[str, Any]


class Corrected(Struct, frozen=True):
    said: str
    undo: Undo | None = None
    path: str | None = None  # of the note that was changed


def undo(correction: Endpoint, **values: Any) -> Undo:
    return Undo(correction.__name__, values)


async def decide(in_thread: Call, kinds: Kinds, target: str, text: str = "", seen: Positive | None = None) -> Corrected:
    """Undoing can take two `kinds` of decision, one after the other."""
    entries = []
    for kind in kinds:
        entries.append(await decide_in_person(in_thread, kind, target, text, seen=seen))
        seen = entries[-1].latest.id
    name, (back, wording) = entries[-1].name, way_back(entries[-1], len(kinds))
    return Corrected(f"{_DECIDED[kinds[-1]]} “{name}”.", undo(decide, kinds=back, target=name, text=wording, seen=seen))


async def add_rule(call: Call, project: str, text: str) -> Corrected:
    return _ruled("Added", project, await rules.add_rule(Project(call.access, project), text))


async def accept_rule(call: Call, project: str, id: str, seen: Positive) -> Corrected:
    rule = await rules.accept_rule(Project(call.access, project), id, seen=seen)
    return _ruled("Put in force", project, rule)


async def reword_rule(call: Call, project: str, id: str, text: str, seen: Positive) -> Corrected:
    rule = await rules.reword_rule(Project(call.access, project), id, text, seen=seen)
    return _ruled("Reworded", project, rule)


async def lift_rule(call: Call, project: str, id: str, seen: Positive) -> Corrected:
    rule = await rules.lift_rule(Project(call.access, project), id, seen=seen)
    return _ruled("Declined" if rule.events[-2].proposed else "Lifted", project, rule)


async def propose_rule(call: Call, project: str, id: str, seen: Positive) -> Corrected:
    return _ruled(
        "Went back to proposing", project, await rules.propose_again(Project(call.access, project), id, seen=seen)
    )


def _ruled(verb: str, project: str, rule: rules.Rule) -> Corrected:
    """The way back leads to the status that it had, or else to the wording."""
    before = rules.before_latest_change(rule)
    values = {"project": project, "id": rule.id, "seen": len(rule.events)}
    if before and before.status == rule.status:
        back = undo(reword_rule, text=before.text, **values)
    else:
        leading_to = {"binding": accept_rule, "proposed": propose_rule, "lifted": lift_rule}
        back = undo(leading_to[before.status if before else "lifted"], **values)
    return Corrected(f"{verb} the rule “{rule.text}”", back)


async def unpin(call: Call, id: Positive, is_unpinned: bool) -> Corrected:
    await set_unpinned(call.access, id, is_unpinned=is_unpinned)
    said = f"Took #{id} out of the hint. A search still finds it." if is_unpinned else f"Put #{id} back."
    return Corrected(said, undo(unpin, id=id, is_unpinned=not is_unpinned))


async def rename_thread(in_thread: Call, title: str, seen: str, is_undo: bool = False) -> Corrected:
    thread = await threads.rename_thread(in_thread, title, seen=seen, may_repeat=is_undo)
    undone = undo(rename_thread, title=seen, seen=thread.title, is_undo=True)
    return Corrected(f"Renamed the thread to “{thread.title}”.", undone)


async def forget(service: Service, items: Ids = "", whole_thread: str | None = None) -> Corrected:
    await forgetting.forget(service, await target_of(service, items, whole_thread))
    sync_elsewhere(service.folder)
    return Corrected("Forgotten. The client's own transcript, and earlier exports and backups, were not touched.")


CORRECTIONS: tuple[Endpoint, ...] = (
    decide,
    add_rule,
    accept_rule,
    reword_rule,
    lift_rule,
    propose_rule,
    unpin,
    rename_thread,
    forget,
)
