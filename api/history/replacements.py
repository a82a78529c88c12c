"""The notes that a later thread has replaced, having continued the thread that wrote them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ...compaction.text import show_call
from ...storage.records import Note, Span, Thread
from ...storage.store import Store
from ..wording import when


class Replacement(NamedTuple):
    note: Note
    writer: Thread


async def notices_of_replacement(
    store: Store, notes: Sequence[Note], reader: Sequence[Span] = ()
) -> defaultdict[int, str]:
    """By a note's id; empty if it is current."""
    found = await replacements(store, notes, reader)
    return defaultdict(str, {note_id: _notice(*newer) for note_id, newer in found.items()})


async def replacements(store: Store, notes: Sequence[Note], reader: Sequence[Span] = ()) -> dict[int, Replacement]:
    """By the replaced note's id. On a note that it inherited, the `reader` has the last word."""
    past, notes = {span.thread.id: span.thread for span in reader}, [note for note in notes if note.scope == "thread"]
    ancestors = {span.thread.id for span in reader[1:]}
    found = await _by_continuations(store, [note for note in notes if note.thread_id not in ancestors])
    for note in notes:
        current = await store.notes.find(reader, note.path) if note.thread_id in ancestors else None
        if current and current.thread_id != note.thread_id:
            found[note.id] = Replacement(current, past[current.thread_id])
    return found


async def _by_continuations(store: Store, notes: Sequence[Note]) -> dict[int, Replacement]:
    found: dict[int, Replacement] = {}
    if not notes or not (ids := await store.threads.continuing({note.thread_id for note in notes})):
        return found
    later, passed = await store.threads.get_many(ids), set[tuple[int, str]]()
    waiting: dict[tuple[int | None, str], list[Note]] = defaultdict(list)
    for note in notes:
        waiting[note.thread_id, note.path].append(note)
    for newer in sorted(await store.notes.of_threads(later), key=lambda note: note.logical_time, reverse=True):
        thread = later[newer.thread_id]
        while thread and (thread.id, newer.path) not in passed:
            passed.add((thread.id, newer.path))
            for note in waiting[thread.parent_id, newer.path]:
                if note.logical_time <= (thread.branched_at or 0):  # or the later thread never saw it
                    found.setdefault(note.id, Replacement(newer, later[newer.thread_id]))
            thread = later.get(thread.parent_id or 0)
    return found


def _notice(newer: Note, writer: Thread) -> str:
    read = show_call("read_note", path=newer.path, thread=writer.name)
    return f"since replaced, by the note of {when(newer.at)}: {read}"
