"""Working out what a forgetting removes: what was named, and what was made from it."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from ...clients import client_named
from ...compaction.text import inert
from ...storage.forgetting.removal import Removal, without_words
from ...storage.forgetting.tombstones import history_key, note_key, notes_and_decisions_key, scope_key, summaries_key
from ...storage.projects.note_log import NoteLog
from ...storage.records import CITED_ID, LARGEST_ID, LOCAL_OWNER, Decision, Item, Note, Thread
from ...storage.store import Store
from .quotes import CLEAR, Quotes, length_kept
from .targets import Target, threads_in

_CITED_THREAD = re.compile(r'thread[= ]\\?"([^"\\\n]+)|^(?:thread|continue_from): (.+)', re.MULTILINE)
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
    await plan.take_traces()
    return plan.removal


class _Plan:
    def __init__(self, store: Store, threads: dict[int, Thread], quotes: Quotes, now: float) -> None:
        self.removal = Removal()
        self.quotes = quotes
        self._now = now  # the logical time
        self._store = store
        self._rows = store.forgetting
        self._threads = threads
        self._children: defaultdict[int | None, list[Thread]] = defaultdict(list)
        for thread in threads.values():
            self._children[thread.parent_id].append(thread)
        # For each thread that loses something: the id of the first item that could know of it,
        self._since: dict[int, int] = {}
        # and the id of the first lost item and the logical time of the first lost note or decision.
        self._first_lost: dict[int, tuple[float, float]] = {}
        # By path, and then by thread and base version: the parts that were appended to one another.
        self._note_texts: defaultdict[str, dict[tuple[int, int], list[str]]] = defaultdict(dict)
        # The text of a whole scope is too much to compare, so there every nearby reply counts as a quotation.
        self._is_scope = False

    async def take_items(self, ids: Iterable[int]) -> None:
        for item in (await self._store.items.get_many(ids)).values():
            self.removal.items.append(item.id)
            self.quotes.add(item.text)
            self._loses_item(item.thread_id, item.id)
            if item.size >= _SHORTEST_COPY_BYTES:
                lookalikes = await self._rows.lookalikes(item, self._descendants([item.thread_id]))
                async for other in self._rows.each_item(lookalikes):
                    if other.text == item.text:
                        self.removal.quoting_items.append(other.id)
                        self._loses_item(other.thread_id, other.id)

    async def take_secret(self, cut_notes: dict[Note, str], quoting_items: Iterable[int]) -> None:
        """The store that found the secret has worked out its traces."""
        self.removal.cut_notes, self.removal.quoting_items = cut_notes, list(quoting_items)
        for note, part in await self._rows.note_parts({note.thread_id for note in cut_notes}):
            piece = part[length_kept(part, cut_notes.get(note, part)) :]
            if piece and piece[:4] in ((thread := self._threads[note.thread_id]).title or ""):
                self.removal.titled.append(thread)

    async def take_note(self, thread: Thread, path: str) -> None:
        parts = {note: part for note, part in await self._rows.note_parts([thread.id]) if note.scope == "thread"}
        self._take_versions(NoteLog(parts).history(path), parts)
        self.removal.tombstones[note_key(thread.owner, thread.name, path)] = self._now

    async def take_project_note(self, owner: str, project: str, path: str) -> None:
        versions = (await self._store.projects.note_log(owner, project)).history(path)
        self._take_versions(versions, {note: await self._store.notes.text(note) for note in versions})

    def _take_versions(self, versions: list[Note], parts: dict[Note, str]) -> None:
        """A path that the note was renamed from may hold a new note by now, whose numbering must stay whole."""
        taken = set(versions)
        reused = {note.path for note in parts if note not in taken}
        for note in versions:
            if note.path in reused:
                self.removal.cut_notes[note] = ""
            else:
                self.removal.notes.append(note)
            self._take_note_part(note, parts[note])
            thread = self._threads[note.thread_id]
            self.removal.tombstones[note_key(thread.owner, thread.name, note.path, note.scope)] = note.logical_time

    async def take_scope(self, target: Target) -> None:
        self._is_scope, removal = True, self.removal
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
                self._loses_item(thread_id, item_id)
                last_taken[thread_id] = max(at, last_taken.get(thread_id, at))
        emptied = (self._threads[thread_id] for thread_id in ids if thread_id not in staying)
        removal.threads = [
            thread for thread in emptied if not stays(thread.id, thread.created_at) or thread.id in last_taken
        ]
        living = {(note.thread_id, note.scope, note.path) for note, _ in parts if stays(note.thread_id, note.at)}
        for note, part in parts:
            if (note.thread_id, note.scope, note.path) not in living:
                removal.notes.append(note)
                self._take_note_part(note, part)
            elif not stays(note.thread_id, note.at) and part:
                removal.cut_notes[note] = ""
                self._take_note_part(note, part)
        inherited = await self._inherited_targets(ids)
        gone = {thread.id for thread in removal.threads}
        for decision in decisions:
            if not stays(decision.thread_id, decision.at):
                if decision.target in inherited and decision.thread_id not in gone:  # or the goal would come back
                    removal.cut_decisions.append(without_words(decision))
                else:
                    removal.decisions.append(decision)
                self._loses_written(decision)
                self.quotes.add(f"{decision.target} {decision.text}")
        for thread in removal.threads:
            self._loses(thread.id, 0, first_item=0, first_written=0)
            self.quotes.add(thread.title or "")
        written = [*removal.notes, *removal.cut_notes, *removal.decisions, *removal.cut_decisions]
        last_written = max([min(until, self._now), *(one.logical_time for one in written)])
        if target.thread is None and target.thread_ids is None:
            removal.tombstones[scope_key(target.owner, target.project)] = min(until, time.time())
        for thread in map(self._threads.__getitem__, self._since):
            removal.tombstones[notes_and_decisions_key(thread.owner, thread.name)] = last_written
            # By the transcript's own clock, so that its next turn is captured whatever this machine's says.
            removal.tombstones[history_key(thread.owner, thread.name)] = last_taken.get(thread.id, 0)

    async def take_traces(self) -> None:
        removal = self.removal
        gone = {thread.id for thread in removal.threads}
        exposed = self._exposed()
        family = self._descendants(self._since) - gone
        owners = {self._threads[thread_id].owner for thread_id in self._since}
        removal.losing = [self._threads[thread_id] for thread_id in self._since]
        removal.owner = min(owners) if len(owners) == 1 else None
        staying = [thread.id for thread in self._threads.values() if thread.owner in owners and thread.id not in gone]
        # Other clients' keys can be the same in conversations that have nothing to do with each other.
        copying = [one for one in staying if client_named(self._threads[one].client).reader.forks_by_copying]
        removal.quoting_items += await self._rows.later_copies(removal.items, copying)
        await self._take_titles(gone, family)
        await self._take_derived(staying, family, exposed)
        removal.quoting_items = sorted({*removal.quoting_items} - {*removal.items})
        await self._cut_copied_notes(family)
        await self._cut_decisions(family)
        forgotten_at = await self._store.tombstones.next_forgetting()
        for thread in (*map(self._threads.__getitem__, exposed), *removal.titled):
            removal.tombstones[summaries_key(thread.owner, thread.name)] = forgotten_at

    async def _inherited_targets(self, ids: list[int]) -> set[str]:
        """The goals and constraints that these threads have from threads outside them."""
        ancestors: set[int] = set()
        for thread in map(self._threads.__getitem__, ids):
            while thread.parent_id is not None and thread.parent_id not in ancestors:
                ancestors.add(thread.parent_id)
                thread = self._threads[thread.parent_id]
        return {decision.target for decision in await self._rows.decisions(ancestors.difference(ids))}

    def _loses(self, thread_id: int, since: int, first_item: float = math.inf, first_written: float = math.inf) -> None:
        self._since[thread_id] = min(since, self._since.get(thread_id, since))
        item, written = self._first_lost.get(thread_id, (first_item, first_written))
        self._first_lost[thread_id] = min(item, first_item), min(written, first_written)

    def _loses_item(self, thread_id: int, item_id: int) -> None:
        self._loses(thread_id, item_id, first_item=item_id)

    def _loses_written(self, lost: Note | Decision) -> None:
        self._loses(lost.thread_id, lost.after_item + 1, first_written=lost.logical_time)

    def _take_note_part(self, note: Note, part: str) -> None:
        self._loses_written(note)
        if note.scope == "thread":
            self._note_texts[note.path].setdefault((note.thread_id, note.base), []).append(part)
        self.quotes.add(part)

    def _descendants(self, ids: Iterable[int]) -> set[int]:
        """These threads, and all that came from them."""
        found = set(ids)
        for thread_id in (queue := list(found)):
            children = {child.id for child in self._children[thread_id]} - found
            found |= children
            queue += children
        return found

    def _exposed(self) -> dict[int, int]:
        """Each thread that has had the text in its window, and from which item on."""
        since, lost = dict(self._since), dict(self._first_lost)
        for thread_id in (queue := list(since)):
            first_item, first_written = lost[thread_id]
            for child in self._children[thread_id]:
                last_item = LARGEST_ID if child.parent_last_item is None else child.parent_last_item
                inherits = last_item >= first_item or (child.branched_at or self._now) >= first_written
                if inherits and child.relation in ("fork", "continued") and lost.get(child.id) != (0, 0):
                    start = last_item + 1 if child.relation == "continued" else 0
                    since[child.id], lost[child.id] = min(start, since.get(child.id, start)), (0, 0)
                    queue.append(child.id)
        return since

    async def _take_titles(self, gone: set[int], family: set[int]) -> None:
        """A title is made from a thread's first request or note, and handed down to the threads that carry it on."""
        items, titles = {*self.removal.items, *self.removal.quoting_items}, set()
        for thread in map(self._threads.__getitem__, self._since):
            request = await self._rows.first_request(thread.id)
            is_from_start = request.id in items if request else self._is_scope or bool(self._note_texts)
            if thread.id in gone or (is_from_start and thread.renamed_at is None):
                titles.add(thread.title)
        for thread in map(self._threads.__getitem__, family):
            if thread.title and (thread.title in titles or self.quotes.overlap(thread.title)):
                self.removal.titled.append(thread)
        for thread in self.removal.titled:
            self.quotes.add(thread.title or "")

    async def _take_derived(self, thread_ids: list[int], family: set[int], exposed: dict[int, int]) -> None:
        ids = {*self.removal.items, *self.removal.quoting_items}
        names = {thread.name for thread in self.removal.threads}
        lost = [*self.removal.decisions, *(one for one in await self._rows.decisions(family) if one.source_item in ids)]
        # Every conversation of the project was told these, and a rule can be too short for `quotes` to be sure of.
        rules = {f'"{inert(one.text)}"' for one in lost if one.scope == "project" and one.text}

        def may_quote(item: Item) -> bool:
            is_later = item.id >= exposed.get(item.thread_id, math.inf)
            if item.kind == "summary":  # it retells in its own words, and is the only copy of them
                return is_later or (item.thread_id in family and self.quotes.overlap(item.text) >= CLEAR)
            if is_later and item.kind != "call" and (self._is_scope or item.kind != "result"):
                return True
            if any(int(cited) in ids for cited in CITED_ID.findall(item.text)):
                return True
            if any("".join(cited) in names for cited in _CITED_THREAD.findall(item.text)):
                return True
            if any(rule in item.text for rule in rules):
                return True
            if item.thread_id in family:
                return self.quotes.overlap(item.text) > 0
            return item.kind != "call" and self.quotes.overlap(item.text) >= CLEAR

        self.removal.quoting_items += await self._with_their_pairs(
            await self._rows.derived_items(thread_ids), may_quote
        )

    async def _with_their_pairs(self, ids: list[int], is_taken: Callable[[Item], bool]) -> list[int]:
        """A search's query quotes what its reply found, and a reply shows what its call named."""
        pairs: defaultdict[object, list[int]] = defaultdict(list)
        latest_call: dict[tuple[int, str | None], int] = {}
        taken = set()
        async for item in self._rows.each_item(ids):
            if item.kind == "call":
                latest_call[item.thread_id, item.call_id] = item.id
            pair = latest_call.get((item.thread_id, item.call_id), item.id) if item.call_id else item.id
            pairs[pair].append(item.id)
            if is_taken(item):
                taken.add(pair)
        return [item_id for pair in taken for item_id in pairs[pair]]

    async def _cut_copied_notes(self, family: set[int]) -> None:
        """Appending to an inherited note copied it into the first version of the later thread's own.

        So did renaming or restoring a note.
        """
        taken = {*self.removal.notes, *self.removal.cut_notes}
        for note, part in await self._rows.note_parts(family) if self._note_texts else ():
            is_copy = note.scope == "thread" and (note.version == 1 or note.action in ("rename", "restore"))
            if is_copy and note not in taken:
                texts = self._note_texts.get(note.renamed_from or note.path, {}).values()
                if copied := max((_length_copied(parts, part) for parts in texts), default=0):
                    self.removal.cut_notes[note] = part[copied:]

    async def _cut_decisions(self, family: set[int]) -> None:
        """The events stay, so that cancelled work stays cancelled, but not their words."""
        ids = {*self.removal.items, *self.removal.quoting_items}
        taken = {decision.id for decision in (*self.removal.decisions, *self.removal.cut_decisions)}
        compares = not self._is_scope and not self._note_texts
        names: dict[str, str] = {}
        decisions = await self._rows.decisions(family)
        sources = sorted(ids.intersection(decision.source_item for decision in decisions))
        rewound = {item.id async for item in self._rows.each_item(sources) if item.rewound}
        for decision in (decision for decision in decisions if decision.id not in taken):
            if decision.source_item in rewound:  # without that message, nothing would show that it is void
                self.removal.decisions.append(decision)
                continue
            cut = decision
            words = (decision.text, decision.source_words or "")
            if decision.source_item in ids or (compares and any(map(self.quotes.overlap, words))):
                cut = without_words(cut)
            if compares and decision.scope == "thread" and self.quotes.overlap(decision.target):
                cut = replace(cut, target=names.setdefault(decision.target, f"forgotten {decision.id}"), short_name="")
            if cut != decision:
                self.removal.cut_decisions.append(cut)


def _length_copied(parts: Iterable[str], text: str) -> int:
    """How much of the text's start is the first of these parts, joined."""
    length = 0
    for part in parts:
        if not text.startswith(part, length):
            break
        length += len(part)
    return length
