"""Chats that continue one another. To a person such a chain is one conversation, which stands at its latest chat."""

from collections.abc import Sequence

from msgspec import Struct

from ...compaction.hint import CHECKPOINT
from ...compaction.text import inert, shorten
from ...storage.records import Thread
from ...storage.threads import inherited
from ..calls.access import Access
from ..history.threads import recent_threads
from ..wording import thread_line, when

_STATE_BYTES = 240
_EARLIER_NAMED = 3


class Chats(Struct, frozen=True):
    """All of an owner's chats, by id."""

    threads: dict[int, Thread]
    saved: set[int]  # those that hold something of their own
    successors: dict[int, int]  # for a chat that was carried on, the latest to do so

    def latest_of(self, thread: Thread) -> Thread:
        while thread.id in self.successors:
            thread = self.threads[self.successors[thread.id]]
        return thread

    @property
    def choices(self) -> list[Thread]:
        """Each chain's latest chat, latest first. Picking up a chat and saving nothing does not count."""
        return [one for one in self.threads.values() if one.id in self.saved and one.id not in self.successors]


async def all_chats(access: Access) -> Chats:
    found = await access.store.threads.chats(access.owner)
    threads, saved = {thread.id: thread for thread, _ in found}, {thread.id for thread, has in found if has}
    successors: dict[int, int] = {}
    for thread, _ in found:
        child = thread
        while thread.id in saved and (parent := threads.get(child.parent_id or 0)) and parent.id not in successors:
            if parent.updated_at > (child.branched_at or 0):  # it went on by itself
                break
            successors[parent.id], child = thread.id, parent
    return Chats(threads, saved, successors)


async def recent_choices(
    access: Access, limit: int, project: str | None, before: tuple[float, int] | None = None
) -> tuple[list[Thread], bool]:
    """As `recent_threads`, but with a chain of chats listed once."""
    chats = await all_chats(access)
    passed_over = chats.threads.keys() - {thread.id for thread in chats.choices}
    found, more = await recent_threads(access, limit + len(passed_over), project, before=before)
    found = [thread for thread in found if thread.id not in passed_over]
    return found[:limit], more or len(found) > limit


async def choice_lines(access: Access, threads: Sequence[Thread], own: str | None) -> list[str]:
    return [thread_line(one) + " (this one)" * (one.name == own) + await _standing(access, one) for one in threads]


async def _standing(access: Access, thread: Thread) -> str:
    """Where a chat stopped, and which chats it continues."""
    if thread.mode != "chat":
        return ""
    notes, past = access.store.notes, inherited(await access.store.threads.lineage(thread))
    state = "no note"
    if note := min(await notes.current(past), key=lambda note: note.path.lower() != CHECKPOINT, default=None):
        state = shorten(inert(await notes.text(note)), _STATE_BYTES, tail_share=0.5)
    lines = f"\n  Last state ({when(thread.updated_at)}): {state}"
    if earlier := [span.thread for span in past[1:]]:
        named = [f'"{inert(one.title or one.name)}" ({when(one.updated_at)})' for one in earlier[:_EARLIER_NAMED]]
        more = [f"{len(earlier) - len(named)} more"] * (len(earlier) > len(named))
        lines += f"\n  Continues {', which continues '.join([*named, *more])}"
    return lines
