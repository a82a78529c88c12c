"""Gathering what a call's hint says. `compaction/hint.py` puts it into words."""

from pathlib import Path

from ...clients import client_named
from ...compaction.hint import HINT_BYTES, HintFacts, build_hint
from ...compaction.text import show_call
from ...storage.errors import RethreadError
from ...storage.records import NewItem, Thread
from ...storage.teams.names import author_of
from ...storage.threads import with_user
from ..calls.call import Call
from ..capture.marking import marked
from ..projects.notes import project_note_paths
from ..projects.project import Project, project_in_reach
from ..projects.rules import rules_of

_UNREAD_MESSAGES = 5


async def current_hint(call: Call, max_bytes: int = HINT_BYTES) -> str:
    return build_hint(await hint_facts(call), min(HINT_BYTES, max_bytes))


def check_may_continue(thread: Thread) -> None:
    """A hint has the user's authority, which no teammate's words may borrow."""
    if author := author_of(thread.name):
        recap = show_call("read_history", thread=thread.name)
        raise RethreadError(
            f"That is the teammate {author}'s thread, so it has no hint and cannot be continued. Read it with {recap}."
        )


async def hint_facts(call: Call) -> HintFacts:
    check_may_continue(call.lineage[0].thread)
    facts = await call.access.conversations.facts(call.lineage)
    past = with_user(call.lineage)
    facts.rules = await rules_of(Project(call.access, past[0].thread.project))
    facts.began_at = past[-1].thread.created_at
    facts.project_notes = await project_note_paths(Project(call.access, project_in_reach(call)))
    is_new = call.progress and call.progress.missing and not facts.thread.last_item
    if not is_new:
        facts.warning = call.warning
    if call.progress and call.progress.unfinished:
        facts.unread = _last_messages(call, call.progress.unfinished)
    return facts


def _last_messages(call: Call, transcript: Path) -> list[tuple[str, str]]:
    """The last few from the user, and the assistant's answer if that came after them."""
    found: list[tuple[str, str]] = []
    for event in reversed(list(marked(client_named(call.lineage[0].thread.client).reader.read_end(transcript)))):
        is_message = isinstance(event, NewItem) and event.kind == "message" and len(found) < _UNREAD_MESSAGES
        if isinstance(event, NewItem) and is_message and (event.role == "user" or not found):
            found.append((event.role, call.store.packer.clean(event.text)[0]))
    return found
