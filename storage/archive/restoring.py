"""Adding lines to a store, which may already hold any of them. They enter as captured ones do."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from msgspec import Struct
from msgspec.structs import replace

from ..decisions import revived
from ..forgetting.removal import without_words
from ..forgetting.tombstones import Tombstones, note_key
from ..packing import Packed, Packer
from ..records import LARGEST_ID, Decision, NewItem, Note, Span, Window
from ..store import Store
from .incoming import Incoming, IncomingThreads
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
        self._is_sync = synced_past is not None
        self._packer = Packer(store.packer.redacts and not self._is_sync)
        self._finder = Finder(store, keeps_ids=not self._is_sync)
        self._threads = IncomingThreads(store, self._finder, synced_past, self.restored.thread_ids)
        self._tombstones: dict[int, float] = {}
        self._batch_keys = 0
        # By thread, its decisions from the first that was left out as forgotten.
        self._since_forgotten: defaultdict[int, list[tuple[Decision, bool, bool]]] = defaultdict(list)

    def prepare(self, lines: Iterable[Line]) -> Batch:
        """The work that needs no transaction."""
        cleaned = redacted if self._packer.redacts else lambda line: line
        return [self._packed(line) if isinstance(line, ItemLine) else cleaned(line) for line in lines]

    async def apply(self, batch: Batch) -> None:
        """All of it, or nothing."""
        threads = self._threads.by_id = {}
        async with self._store.transaction():
            for thread_id, run in groupby(batch, lambda one: one.thread_id if isinstance(one, _Item) else None):
                if thread_id is None:
                    for line in run:
                        await self._add_line(line)
                elif thread_id in threads:
                    await self._add_items(threads[thread_id], [one for one in run if isinstance(one, _Item)])
            await self._threads.settle()
            if batch and isinstance(batch[-1], End):
                await self._finish()

    def _packed(self, line: ItemLine) -> _Item:
        [packed] = self._packer.prepare([NewItem(**fields_for(NewItem, line))], cut_oversized=True)
        assert isinstance(packed, Packed)
        item, packed.request = packed.item, ""
        item.id = 0 if self._is_sync else line.id  # one machine must not use up a server's ids
        item.window, item.rewound, item.tokens = line.window, line.rewound, line.tokens
        item.provider_fields = line.provider_fields
        return _Item(line.thread_id, packed, line.cites)

    async def _add_line(self, line: Line | _Item) -> None:
        incoming, finder = self._threads.by_id.get(getattr(line, "thread_id", -1)), self._finder
        match line:
            case Header():
                finder.newest_there = line.newest_item
                if line.holds_secrets and not self._is_sync:
                    await self._store.mark_holding_secrets()
            case ThreadLine() if self._is_excluded(line.project):
                self.restored.excluded.add(line.id)
            case ThreadLine():
                await self._threads.add(line)
            case TombstoneLine():
                self._tombstones[line.key] = line.until
            case NoteLine() if incoming:
                await self._add_note(incoming, line)
            case DecisionLine() if incoming:
                await self._add_decision(incoming, line)
            case RewindLine() if incoming and incoming.thread_id:
                await self._threads.rewind(incoming, line)
            case WindowLine() if incoming and incoming.thread_id:
                after_item = await finder.boundary(incoming.line.owner, line.after_item, line.after)
                window = replace(Window(**fields_for(Window, line)), after_item=after_item)
                await self._threads.add_window(incoming, window)
            case BatchLine() if self._is_sync and self._batch_keys >= self.restored.items:
                pass  # each comes with an item, or these rows could grow without meeting a quota
            case BatchLine() if incoming and incoming.thread_id:
                self._batch_keys += 1
                ends = ((line.first_item, line.first), (line.last_item, line.last))
                ids = [await finder.boundary(incoming.line.owner, *end) for end in ends]
                await self._store.ingest.remember_batch(
                    await self._threads.stored(incoming), line.key, line.digest, *ids
                )

    async def _add_items(self, incoming: Incoming, items: Sequence[_Item]) -> None:
        store, restored, finder = self._store, self.restored, self._finder
        if await incoming.tombstones.last_forgetting():
            kept, left_out, _ = await incoming.tombstones.sift(incoming.source, [one.packed for one in items])
            past = [Span(await self._threads.stored(incoming))] if incoming.thread_id else []
            held = await store.ingest.held(past, [item.key for item in left_out])
            restored.forgotten += sum(item.key not in held for item in left_out)
            wanted = {*held, *(event.item.key for event in kept if isinstance(event, Packed))}
            items = [one for one in items if one.packed.item.key in wanted]
        for run in _runs_up_to_citations(items):
            thread, events = await self._threads.stored(incoming), [one.packed for one in run]
            ids_there = [event.item.id for event in events]
            events[0].item.moved_ids = await finder.moved_ids(thread.owner, run[0].cites)
            if added := await store.ingest.append(thread, events, is_copy=True):
                incoming.has_grown = True
                restored.items += len(added)
                restored.thread_ids.add(thread.id)
            restored.renumbered += sum(event.item.id != there for there, event in zip(ids_there, events, strict=True))
            finder.keeps_ids &= not restored.renumbered
            finder.newest_there = max(finder.newest_there, ids_there[-1])

    async def _add_note(self, incoming: Incoming, line: NoteLine) -> None:
        store, source = self._store, incoming.source
        keys = (note_key(source.owner, name, line.path, line.scope) for name in source.names)
        forgotten_at = await incoming.tombstones.among(keys)
        if line.logical_time <= max([incoming.cutoffs.notes_and_decisions, *forgotten_at.values()]):
            self.restored.forgotten += 1
            return
        thread = await self._threads.stored(incoming)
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

    async def _add_decision(self, incoming: Incoming, line: DecisionLine) -> None:
        owner, finder, decisions = incoming.line.owner, self._finder, self._store.decisions
        cutoff, events = incoming.cutoffs.notes_and_decisions, self._since_forgotten[line.thread_id]
        if events or line.logical_time <= cutoff:
            events.append((line, line.is_source_rewound, line.is_turn_rewound))
        if line.logical_time <= cutoff:
            self.restored.forgotten += 1
            return
        thread = await self._threads.stored(incoming)
        if await decisions.recorded_at(thread.id, line.logical_time, line.at, line.twins):
            return
        source, turn = await finder.exactly(owner, line.source), await finder.exactly(owner, line.turn)
        lacks_item = (line.source and not source) or (line.turn and not turn)
        may_quote_forgotten = lacks_item and await incoming.tombstones.last_forgetting()
        would_revive = line.is_turn_rewound and line in revived(events, lambda one: one.logical_time <= cutoff)
        line = replace(
            line,
            source_was_rewound=(line.is_source_rewound and not source) or would_revive,
            turn_was_rewound=line.is_turn_rewound and not turn,
        )
        if line.source_item and not source:  # it still cites a message, under an id that opens nothing
            source = line.source_item if finder.keeps_ids else await self._store.ingest.spare_id()
        decision = replace(
            Decision(**fields_for(Decision, line)),
            thread_id=thread.id,
            after_item=await finder.boundary(owner, line.after_item, line.after),
            source_item=source,
            turn_item=turn,
            moved_ids=await finder.moved_ids(owner, line.cites),
        )
        await decisions.add(without_words(decision) if may_quote_forgotten else decision)
        self.restored.decisions += 1
        self.restored.thread_ids.add(thread.id)

    async def _finish(self) -> None:
        store = self._store
        if self._finder.keeps_ids:  # ids that the export mentions but lacks, such as forgotten ones
            await store.ingest.reserve_ids(self._finder.newest_there)
        known = await store.tombstones.among(self._tombstones)
        if new := {key: until for key, until in self._tombstones.items() if known.get(key, -1) < until}:
            await store.tombstones.add(new)
        self.restored.has_tombstones = bool(self._tombstones)


def _runs_up_to_citations(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    """An item that cites others starts a run, so that they are stored by then."""
    starts = [place for place, one in enumerate(items) if one.cites or place == 0]
    return (items[start:end] for start, end in pairwise([*starts, len(items)]))
