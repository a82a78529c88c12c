"""Adding lines to a store, which may already hold any of them. They enter as captured ones do."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from msgspec import Struct
from msgspec.structs import replace

from ..changes import LATEST_LOGICAL_TIME
from ..forgetting.removal import without_words
from ..forgetting.tombstones import Cutoffs, Source, Tombstones, note_key
from ..packing import Packed, Packer
from ..records import LARGEST_ID, LOCAL_OWNER, Abandoned, Decision, NewItem, Note, Span, Thread, Window, name_apart
from ..remotes import remote_of
from ..store import Store
from .lines import (
    BatchLine,
    Citations,
    DecisionLine,
    End,
    Header,
    ItemLine,
    Line,
    NoteLine,
    RewindLine,
    ThreadLine,
    TombstoneLine,
    WindowLine,
    fields_for,
    redacted,
)
from .references import Finder

_DESCRIPTION = ("mode", "client", "project", "key", "remote")
_BUDGET = (
    *("window", "window_start", "dialect", "context_window", "reported_tokens", "counted_tokens"),
    *("prefix_tokens", "warnings_given", "hinted_window", "branch", "rules_told"),
)


class Restored(Struct):
    thread_ids: set[int] = set()
    items: int = 0
    renumbered: int = 0  # items that have another id here, whether added now or before
    notes: int = 0  # versions
    decisions: int = 0
    forgotten: int = 0  # records left out
    excluded: set[int] = set()  # threads left out, by their ids there
    edited_twice: set[tuple[int, str]] = set()  # notes that both stores had changed, by thread and path
    has_tombstones: bool = False


class _Item(Struct):
    thread_id: int
    packed: Packed
    cites: Citations


Batch = Sequence[Line | _Item]


class _Incoming(Struct):
    """One of a batch's threads."""

    line: ThreadLine
    source: Source
    tombstones: Tombstones
    cutoffs: Cutoffs
    thread_id: int | None  # None until something is to be put in it
    has_grown: bool = False


class Restorer:
    """Applies batches. Each has the line of every thread that it names, and a repeat adds nothing."""

    def __init__(
        self,
        store: Store,
        is_excluded: Callable[[str], bool] = lambda _: False,
        *,
        synced_past: Tombstones | None = None,
    ) -> None:
        """For sync, give the tombstones that the sender does not know of. It has redacted the lines already."""
        self.restored = Restored()
        self._store = store
        self._is_excluded = is_excluded
        self._synced_past = synced_past
        self._is_sync = synced_past is not None
        self._packer = Packer(store.packer.redacts and not self._is_sync)
        self._finder = Finder(store, keeps_ids=not self._is_sync)
        self._threads: dict[int, _Incoming] = {}
        self._tombstones: dict[int, float] = {}
        self._batch_keys = 0

    def prepare(self, lines: Iterable[Line]) -> Batch:
        """The work that needs no transaction."""
        cleaned = redacted if self._packer.redacts else lambda line: line
        return [self._packed(line) if isinstance(line, ItemLine) else cleaned(line) for line in lines]

    async def apply(self, batch: Batch) -> None:
        """All of it, or nothing."""
        self._threads = {}
        async with self._store.transaction():
            for thread_id, run in groupby(batch, lambda one: one.thread_id if isinstance(one, _Item) else None):
                if thread_id is None:
                    for line in run:
                        await self._add_line(line)
                elif thread_id in self._threads:
                    await self._add_items(self._threads[thread_id], [one for one in run if isinstance(one, _Item)])
            for incoming in self._threads.values():
                if incoming.thread_id:
                    await self._settle(incoming, await self._thread(incoming))
            if batch and isinstance(batch[-1], End):
                await self._finish()

    def _packed(self, line: ItemLine) -> _Item:
        [packed] = self._packer.prepare([NewItem(**fields_for(NewItem, line))], cut_oversized=True)
        assert isinstance(packed, Packed)
        item, packed.title = packed.item, None
        item.id = 0 if self._is_sync else line.id  # one machine must not use up a server's ids
        item.window, item.rewound, item.tokens = line.window, line.rewound, line.tokens
        item.provider_fields = line.provider_fields
        return _Item(line.thread_id, packed, line.cites)

    async def _add_line(self, line: Line | _Item) -> None:
        incoming, finder = self._threads.get(getattr(line, "thread_id", -1)), self._finder
        match line:
            case Header():
                finder.newest_there = line.newest_item
            case ThreadLine() if self._is_excluded(line.project):
                self.restored.excluded.add(line.id)
            case ThreadLine():
                await self._add_thread(line)
            case TombstoneLine():
                self._tombstones[line.key] = line.until
            case NoteLine() if incoming:
                await self._add_note(incoming, line)
            case DecisionLine() if incoming:
                await self._add_decision(incoming, line)
            case RewindLine() if incoming and incoming.thread_id:
                await self._rewind(incoming, line)
            case WindowLine() if incoming and incoming.thread_id:
                after_item = await finder.boundary(incoming.line.owner, line.after_item, line.after)
                window = replace(Window(**fields_for(Window, line)), thread_id=incoming.thread_id)
                await self._store.ingest.add_window(replace(window, after_item=after_item))
                incoming.has_grown = True
            case BatchLine() if self._is_sync and self._batch_keys >= self.restored.items:
                pass  # each comes with an item, or these rows could grow without meeting a quota
            case BatchLine() if incoming and incoming.thread_id:
                self._batch_keys += 1
                ends = ((line.first_item, line.first), (line.last_item, line.last))
                ids = [await finder.boundary(incoming.line.owner, *end) for end in ends]
                await self._store.ingest.remember_batch(await self._thread(incoming), line.key, line.digest, *ids)

    async def _add_thread(self, line: ThreadLine) -> None:
        thread = await self._store.threads.same_as(line)
        source = Source(line.owner, line.project, [line.name, name_apart(line.name, line.created_at)], line.created_at)
        tombstones = self._synced_past or self._store.tombstones.of(line.owner)
        cutoffs = await tombstones.cutoffs(source)
        incoming = self._threads[line.id] = _Incoming(line, source, tombstones, cutoffs, thread and thread.id)
        if thread and line.mode == "followed" and (thread.mode != "followed" or not thread.last_item):
            await self._store.threads.save(replace(thread, **{name: getattr(line, name) for name in _DESCRIPTION}))
        if line.created_at > cutoffs.notes_and_decisions and cutoffs.allows_title:  # else it may be gone whole
            await self._thread(incoming)

    async def _thread(self, incoming: _Incoming) -> Thread:
        threads, line = self._store.threads, incoming.line
        if incoming.thread_id and (thread := await threads.get(incoming.thread_id)):
            return thread
        name = name_apart(line.name, line.created_at) if await threads.named(line.owner, line.name) else line.name
        project = "" if self._is_sync else line.project  # or a folder here would be asked for its remote
        thread = await threads.ensure(
            line.owner, name, mode=line.mode, client=line.client, project=project, at=line.created_at
        )
        thread.key, thread.remote = line.key, line.remote or thread.remote
        thread.project = line.remote if self._is_sync and await self._is_another_project(line) else line.project
        await threads.save(thread)
        incoming.thread_id, incoming.has_grown = thread.id, True
        self.restored.thread_ids.add(thread.id)
        return thread

    async def _is_another_project(self, line: ThreadLine) -> bool:
        """Whether its folder's path holds something else on this machine, as `/workspace` may."""
        is_here = line.owner == LOCAL_OWNER and os.path.lexists(line.project)
        if not line.remote or not is_here or remote_of(line.project) == line.remote:
            return False
        sql = "SELECT 1 FROM threads WHERE owner = ? AND project = ? AND remote = ? LIMIT 1"
        return not await self._store.database.row(sql, line.owner, line.project, line.remote)

    async def _add_items(self, incoming: _Incoming, items: Sequence[_Item]) -> None:
        store, restored, finder = self._store, self.restored, self._finder
        if await incoming.tombstones.last_forgetting():
            kept, left_out, _ = await incoming.tombstones.sift(incoming.source, [one.packed for one in items])
            past = [Span(await self._thread(incoming))] if incoming.thread_id else []
            held = await store.ingest.held(past, [item.key for item in left_out])
            restored.forgotten += sum(item.key not in held for item in left_out)
            wanted = {*held, *(event.item.key for event in kept if isinstance(event, Packed))}
            items = [one for one in items if one.packed.item.key in wanted]
        for run in _runs_up_to_citations(items):
            thread, events = await self._thread(incoming), [one.packed for one in run]
            ids_there = [event.item.id for event in events]
            events[0].item.moved_ids = await finder.moved_ids(thread.owner, run[0].cites)
            if added := await store.ingest.append(thread, events, is_copy=True):
                incoming.has_grown = True
                restored.items += len(added)
                restored.thread_ids.add(thread.id)
            restored.renumbered += sum(event.item.id != there for there, event in zip(ids_there, events, strict=True))
            finder.keeps_ids &= not restored.renumbered
            finder.newest_there = max(finder.newest_there, ids_there[-1])

    async def _add_note(self, incoming: _Incoming, line: NoteLine) -> None:
        store, source = self._store, incoming.source
        keys = (note_key(source.owner, name, line.path, line.scope) for name in source.names)
        forgotten_at = await incoming.tombstones.among(keys)
        if line.logical_time <= max([incoming.cutoffs.notes_and_decisions, *forgotten_at.values()]):
            self.restored.forgotten += 1
            return
        thread = await self._thread(incoming)
        if line.after_item is None:
            after_item, _ = await store.ingest.last_before(thread.id, LARGEST_ID, line.at) or (0, 0)
        else:
            after_item = await self._finder.boundary(thread.owner, line.after_item, line.after)
        moved_ids = await self._finder.moved_ids(thread.owner, line.cites) or "{}"
        note = Note(id=0, **fields_for(Note, line), written_as=line.version, moved_ids=moved_ids)
        if latest := await store.notes.merge(replace(note, thread_id=thread.id, after_item=after_item), line.text):
            self.restored.notes += 1
            self.restored.thread_ids.add(thread.id)
            if latest.was_edited_twice:
                self.restored.edited_twice.add((thread.id, line.path))

    async def _add_decision(self, incoming: _Incoming, line: DecisionLine) -> None:
        owner, finder, decisions = incoming.line.owner, self._finder, self._store.decisions
        source = await finder.exactly(owner, line.source)
        lost_source = line.source if not source and await incoming.tombstones.last_forgetting() else None
        is_void = lost_source and lost_source.rewound  # without its message, nothing would show that
        if is_void or line.logical_time <= incoming.cutoffs.notes_and_decisions:
            self.restored.forgotten += 1
            return
        thread = await self._thread(incoming)
        if await decisions.count_recorded_at(thread.id, line.logical_time, line.at) > line.twins:
            return
        decision = replace(
            Decision(**fields_for(Decision, line)),
            thread_id=thread.id,
            after_item=await finder.boundary(owner, line.after_item, line.after),
            source_item=source or (line.source_item if finder.keeps_ids else None),
            moved_ids=await finder.moved_ids(owner, line.cites),
        )
        await decisions.add(without_words(decision) if lost_source else decision)
        self.restored.decisions += 1
        self.restored.thread_ids.add(thread.id)

    async def _rewind(self, incoming: _Incoming, line: RewindLine) -> None:
        """Lines from before this store's latest turns undo no rewind, and an export of that age adds none."""
        thread, keys = await self._thread(incoming), line.keys
        is_ahead = await self._lead(incoming, thread) > 0
        if is_ahead or incoming.line.updated_at < thread.updated_at:
            keys = [*keys, *await self._store.items.rewound_keys(thread.id)]
        if self._is_sync or not is_ahead:
            await self._store.ingest.set_rewound(thread, Abandoned(keys))

    async def _lead(self, incoming: _Incoming, thread: Thread) -> int:
        """Above 0 if the thread has items after the last that its line knows of, and below if more are to come."""
        line = incoming.line
        if not line.last:
            return -1 if line.last_item else thread.last_item
        if here := await self._finder.exactly(thread.owner, line.last):
            return thread.last_item - here
        if await incoming.tombstones.last_forgetting():  # it may never come
            return thread.last_item - await self._finder.up_to(thread.owner, line.last)
        return -1

    async def _finish(self) -> None:
        store = self._store
        if self._finder.keeps_ids:  # ids that the export mentions but lacks, such as forgotten ones
            await store.ingest.reserve_ids(self._finder.newest_there)
        known = await store.tombstones.among(self._tombstones)
        if new := {key: until for key, until in self._tombstones.items() if known.get(key, -1) < until}:
            await store.tombstones.add(new)
        self.restored.has_tombstones = bool(self._tombstones)

    async def _settle(self, incoming: _Incoming, thread: Thread) -> None:
        """Give a thread its title and parent, and unless it has moved on since, its budget."""
        line, before, lead = incoming.line, replace(thread), await self._lead(incoming, thread)
        # In sync no clock decides, and a line that brings nothing may be the server's stale copy.
        is_newer = incoming.has_grown if self._is_sync else thread.updated_at <= line.updated_at
        if is_newer and lead == 0 and thread.window <= line.window:
            thread = replace(thread, **{name: getattr(line, name) for name in _BUDGET})
            thread.size, thread.updated_at = max(thread.size, line.size), max(thread.updated_at, line.updated_at)
            thread.counted_through = await self._finder.up_to(thread.owner, line.counted)
        if line.title and (await incoming.tombstones.cutoffs(incoming.source)).allows_title:
            if (line.renamed_at or 0, line.title) > (thread.renamed_at or 0, thread.title or "") and line.renamed_at:
                thread.title, thread.renamed_at = line.title, line.renamed_at
                await self._store.log.tick(min(line.renamed_at, LATEST_LOGICAL_TIME))
            elif not thread.title or (line.is_described and not thread.renamed_at):
                thread.title = line.title
        if not thread.parent_id or lead <= 0:
            await self._link(incoming, thread)
        if thread != before:
            await self._store.threads.save(thread)

    async def _link(self, incoming: _Incoming, thread: Thread) -> None:
        line, threads = incoming.line, self._store.threads
        above = self._threads.get(line.parent_id or 0)
        parent = await threads.get(above.thread_id) if above and above.thread_id else None
        if not parent or parent.owner != thread.owner:
            return
        if thread.id not in [span.thread.id for span in await threads.lineage(parent)]:
            if line.branched_at != thread.branched_at:
                await self._store.log.tick(min(line.branched_at or 0, LATEST_LOGICAL_TIME))
            thread.parent_id, thread.relation, thread.branched_at = parent.id, line.relation, line.branched_at
            thread.parent_last_item = line.parent_last_item and await self._finder.boundary(
                thread.owner, line.parent_last_item, line.left_parent_after
            )


def _runs_up_to_citations(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    """An item that cites others starts a run, so that they are stored by then."""
    starts = [place for place, one in enumerate(items) if one.cites or place == 0]
    return (items[start:end] for start, end in pairwise([*starts, len(items)]))
