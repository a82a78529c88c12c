"""Working out what a forgetting removes. `traces.py` adds what was made from it."""

import math
import time
from collections.abc import Iterable

from ...storage.forgetting.removal import Removal, without_words
from ...storage.forgetting.tombstones import history_key, note_key, notes_and_decisions_key, scope_key
from ...storage.projects.note_log import NoteLog
from ...storage.records import LOCAL_OWNER, Note, Thread
from ...storage.store import Store
from .quotes import Quotes, length_kept
from .targets import Target, threads_in
from .traces import Traces

_SHORTEST_COPY_BYTES = 20  # a shorter item, said twice, is no copy


async def plan_removal(store: Store, target: Target, quotes: Quotes) -> Removal:
    """Adds the text that goes to `quotes`. That is most of the work, which a second plan with them is spared."""
    plan = _Plan(store, {thread.id: thread for thread in await store.threads.all()}, quotes, await store.log.now())
    if target.cut_notes is not None:
        await plan.take_secret(target.cut_notes, target.items)
        return plan.removal
    if target.items:
        await plan.take_items(target.items)
    elif target.thread and target.note is not None:
        await plan.take_note(target.thread, target.note)
    elif target.project is not None and target.note is not None:
        await plan.take_project_note(target.owner or LOCAL_OWNER, target.project, target.note)
    else:
        await plan.take_scope(target)
    await plan.traces.take()
    return plan.removal


class _Plan:
    def __init__(self, store: Store, threads: dict[int, Thread], quotes: Quotes, now: float) -> None:
        self.traces = Traces(store, threads, quotes, now)
        self.removal = self.traces.removal
        self.quotes = quotes
        self._now = now  # the logical time
        self._store = store
        self._rows = store.forgetting
        self._threads = threads

    async def take_items(self, ids: Iterable[int]) -> None:
        for item in (await self._store.items.get_many(ids)).values():
            self.removal.items.append(item.id)
            self.quotes.add(item.text)
            self.traces.loses_item(item.thread_id, item.id)
            if item.size >= _SHORTEST_COPY_BYTES:
                lookalikes = await self._rows.lookalikes(item, self.traces.descendants([item.thread_id]))
                async for other in self._rows.each_item(lookalikes):
                    if other.text == item.text:
                        self.removal.quoting_items.append(other.id)
                        self.traces.loses_item(other.thread_id, other.id)

    async def take_secret(self, cut_notes: dict[Note, str], quoting_items: Iterable[int]) -> None:
        """The store that found the secret has worked out its traces."""
        self.removal.cut_notes, self.removal.quoting_items = cut_notes, list(quoting_items)
        for note, part in await self._rows.note_parts({note.thread_id for note in cut_notes}):
            piece = part[length_kept(part, cut_notes.get(note, part)) :]
            if piece and piece[:4] in ((thread := self._threads[note.thread_id]).title or ""):
                self.removal.titled.append(thread)

    async def take_note(self, thread: Thread, path: str) -> None:
        parts = {note: part for note, part in await self._rows.note_parts([thread.id]) if note.scope == "thread"}
        self._take_versions((log := NoteLog(parts)).history(path), parts)
        self._take_former_path(log, path)
        self.removal.tombstones[note_key(thread.owner, thread.name, path)] = self._now

    async def take_project_note(self, owner: str, project: str, path: str) -> None:
        log = await self._store.projects.note_log(owner, project)
        versions = log.history(path)
        self._take_versions(versions, {note: await self._store.notes.text(note) for note in versions})
        self._take_former_path(log, path)

    def _take_former_path(self, log: NoteLog, path: str) -> None:
        """What was renamed from that path records it."""
        self.removal.renamings += [note for note in log.in_order() if note.renamed_from == path != note.path]

    def _take_versions(self, versions: list[Note], parts: dict[Note, str]) -> None:
        """A path that the note was renamed from may hold a new note by now, whose numbering must stay whole."""
        taken = set(versions)
        reused = {note.path for note in parts if note not in taken}
        for note in versions:
            if note.path in reused:
                self.removal.cut_notes[note] = ""
            else:
                self.removal.notes.append(note)
            self.traces.take_note_part(note, parts[note])
            thread = self._threads[note.thread_id]
            self.removal.tombstones[note_key(thread.owner, thread.name, note.path, note.scope)] = note.logical_time

    async def take_scope(self, target: Target) -> None:
        self.traces.is_scope, removal = True, self.removal
        until = math.inf if target.before is None else math.nextafter(target.before, 0)

        def stays(thread_id: int, at: float) -> bool:
            return at > until and thread_id not in target.whole

        ids = [one for one in await threads_in(self._store, target) if one in self._threads]  # one may be new
        parts, decisions = await self._rows.note_parts(ids), await self._rows.decisions(ids)
        staying = {one.thread_id for one in (*(note for note, _ in parts), *decisions) if stays(one.thread_id, one.at)}
        last_taken: dict[int, float] = {}
        for item_id, thread_id, at in await self._rows.item_ages(ids):
            if stays(thread_id, at):
                staying.add(thread_id)
            else:
                removal.items.append(item_id)
                self.traces.loses_item(thread_id, item_id)
                last_taken[thread_id] = max(at, last_taken.get(thread_id, at))
        emptied = (self._threads[thread_id] for thread_id in ids if thread_id not in staying)
        removal.threads = [
            thread for thread in emptied if not stays(thread.id, thread.created_at) or thread.id in last_taken
        ]
        living = {(note.thread_id, note.scope, note.path) for note, _ in parts if stays(note.thread_id, note.at)}
        for note, part in parts:
            if (note.thread_id, note.scope, note.path) not in living:
                removal.notes.append(note)
                self.traces.take_note_part(note, part)
            elif not stays(note.thread_id, note.at) and part:
                removal.cut_notes[note] = ""
                self.traces.take_note_part(note, part)
        inherited = await self._inherited_targets(ids)
        gone = {thread.id for thread in removal.threads}
        for decision in decisions:
            if not stays(decision.thread_id, decision.at):
                if decision.target in inherited and decision.thread_id not in gone:  # or the goal would come back
                    removal.cut_decisions.append(without_words(decision))
                else:
                    removal.decisions.append(decision)
                self.traces.loses_written(decision)
                self.quotes.add(f"{decision.target} {decision.text}")
        for thread in removal.threads:
            self.traces.loses(thread.id, 0, first_item=0, first_written=0)
            self.quotes.add(thread.title or "")
        written = [*removal.notes, *removal.cut_notes, *removal.decisions, *removal.cut_decisions]
        last_written = max([min(until, self._now), *(one.logical_time for one in written)])
        if target.thread is None and target.thread_ids is None:
            removal.tombstones[scope_key(target.owner, target.project)] = min(until, time.time())
        for thread in map(self._threads.__getitem__, self.traces.since):
            removal.tombstones[notes_and_decisions_key(thread.owner, thread.name)] = last_written
            # By the transcript's own clock, so that its next turn is captured whatever this machine's says.
            removal.tombstones[history_key(thread.owner, thread.name)] = last_taken.get(thread.id, 0)

    async def _inherited_targets(self, ids: list[int]) -> set[str]:
        """The goals and constraints that these threads have from threads outside them."""
        ancestors: set[int] = set()
        for thread in map(self._threads.__getitem__, ids):
            while thread.parent_id is not None and thread.parent_id not in ancestors:
                ancestors.add(thread.parent_id)
                thread = self._threads[thread.parent_id]
        return {decision.target for decision in await self._rows.decisions(ancestors.difference(ids))}
