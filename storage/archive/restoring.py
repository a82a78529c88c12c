"""Adding an export's lines to a store, which may already hold any of them. They enter as captured ones do."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import astuple, replace

from ..changes import LATEST_LOGICAL_TIME
from ..forgetting.removal import without_words
from ..forgetting.tombstones import Cutoffs, Source, note_key
from ..packing import Packed
from ..records import CITED_ID, LARGEST_ID, Abandoned, Decision, NewItem, Note, Span, Thread, name_apart
from ..store import Store
from .format_1 import LineUpgrader
from .lines import BatchLine, DecisionLine, End, Header, ItemLine, Line, NoteLine, ThreadLine, TombstoneLine, WindowLine


class Restored(Struct):
    thread_ids: set[int] = set()
    items: int = 0
    renumbered: int = 0  # items that have another id here, whether added now or before
    notes: int = 0  # versions
    decisions: int = 0
    forgotten: int = 0  # records left out
    excluded: int = 0  # threads left out
    has_tombstones: bool = False


class _IdMap:
    """The ids here of an export's items, which arrive in order."""

    def __init__(self) -> None:
        self._there, self._here = array("q"), array("q")

    def add(self, there: int, here: int) -> None:
        self._there.append(there)
        self._here.append(here)

    def exactly(self, there: int) -> int | None:
        at = bisect_right(self._there, there)
        return self._here[at - 1] if at and self._there[at - 1] == there else None

    def at_or_before(self, there: int) -> int:
        at = bisect_right(self._there, there)
        return self._here[at - 1] if at else 0


class _Incoming:
    """One of the export's threads."""

    def __init__(self, line: ThreadLine, source: Source, cutoffs: Cutoffs, thread_id: int | None) -> None:
        self.line = line
        self.source = source
        self.cutoffs = cutoffs
        self.thread_id = thread_id  # None until something is to be put in it
        self.ids = _IdMap()
        self.rewound: list[int] = []  # keys
        self.has_new_items = False
        self.note_texts: dict[str, tuple[float, list[str]]] = {}  # the last version's logical time, and its parts
        self._seen: Counter[object] = Counter()

    def is_new(self, identity: object, stored: int) -> bool:
        """In format 1 a coarse clock gave several records one time, so they are counted."""
        self._seen[identity] += 1
        return self._seen[identity] > stored


class Restorer:
    """Give `add` the lines in order, some at a time. Each batch is a transaction, and a repeat adds nothing."""

    def __init__(self, store: Store, is_excluded: Callable[[str], bool]) -> None:
        self.restored = Restored()
        self._store = store
        self._is_excluded = is_excluded
        self._threads: dict[int, _Incoming] = {}
        self._tombstones: dict[int, float] = {}
        self._ids = _IdMap()
        self._left_out: dict[int, bool] = {}  # the export's items that were forgotten here, and whether each is rewound
        self._newest_item = 0
        self._upgraded = LineUpgrader()

    async def add(self, lines: Sequence[Line]) -> None:
        packed = [self._packed(line) if isinstance(line, ItemLine) else line for line in map(self._upgraded, lines)]
        async with self._store.transaction():
            for thread_id, run in groupby(packed, lambda one: one.item.thread_id if isinstance(one, Packed) else None):
                if thread_id is None:
                    for line in run:
                        await self._add_line(line)
                elif thread_id in self._threads:
                    await self._add_items(self._threads[thread_id], [one for one in run if isinstance(one, Packed)])

    async def _add_line(self, line: Line | Packed) -> None:
        incoming, ingest = self._threads.get(getattr(line, "thread_id", -1)), self._store.ingest
        match line:
            case Header():
                self._newest_item = line.newest_item
            case ThreadLine() if self._is_excluded(line.project):
                self.restored.excluded += 1
            case ThreadLine():
                await self._add_thread(line)
            case TombstoneLine():
                self._tombstones[line.key] = line.until
            case End():
                await self._finish()
            case NoteLine() if incoming:
                await self._add_note(incoming, line)
            case DecisionLine() if incoming:
                await self._add_decision(incoming, line)
            case WindowLine() if incoming and incoming.thread_id:
                after_item = self._boundary(incoming, line.after_item)
                await ingest.add_window(replace(line, thread_id=incoming.thread_id, after_item=after_item))
            case BatchLine() if incoming and incoming.thread_id:
                ids = (self._boundary(incoming, line.first_item), self._boundary(incoming, line.last_item))
                await ingest.remember_batch(await self._thread(incoming), line.key, line.digest, *ids)

    async def _add_thread(self, line: ThreadLine) -> None:
        thread = await self._store.threads.same_as(line)
        source = Source(line.owner, line.project, [line.name, name_apart(line.name, line.created_at)], line.created_at)
        cutoffs = await self._store.tombstones.cutoffs(source)
        incoming = self._threads[line.id] = _Incoming(line, source, cutoffs, thread.id if thread else None)
        if line.created_at > cutoffs.notes_and_decisions and cutoffs.allows_title:  # else it may be gone whole
            await self._thread(incoming)

    async def _thread(self, incoming: _Incoming) -> Thread:
        threads, line = self._store.threads, incoming.line
        if incoming.thread_id and (thread := await threads.get(incoming.thread_id)):
            return thread
        name = name_apart(line.name, line.created_at) if await threads.named(line.owner, line.name) else line.name
        thread = await threads.ensure(
            line.owner, name, mode=line.mode, client=line.client, project=line.project, at=line.created_at
        )
        thread.key, thread.remote = line.key, line.remote or thread.remote
        await threads.save(thread)
        incoming.thread_id = thread.id
        self.restored.thread_ids.add(thread.id)
        return thread

    def _packed(self, line: ItemLine) -> Packed:
        """Redacted like any other item, since the export's own store may not have been."""
        shared = NewItem.__struct_fields__
        new = NewItem(**{name: getattr(line, name) for name in line.__struct_fields__ if name in shared})
        [packed] = self._store.packer.prepare([new], cut_oversized=True)
        assert isinstance(packed, Packed)
        kept = {name: getattr(line, name) for name in ("id", "thread_id", "window", "rewound", "tokens")}
        return replace(packed, item=replace(packed.item, **kept), title=None)

    async def _add_items(self, incoming: _Incoming, events: Sequence[Packed]) -> None:
        store, restored = self._store, self.restored
        if await store.tombstones.last_forgetting():
            kept, left_out, _ = await store.tombstones.sift(incoming.source, events)
            past = [Span(await self._thread(incoming))] if incoming.thread_id else []
            held = await store.ingest.held(past, [item.key for item in left_out])
            restored.forgotten += len(gone := {item.id: item.rewound for item in left_out if item.key not in held})
            self._left_out |= gone
            wanted = {*held, *(event.item.key for event in kept if isinstance(event, Packed))}
            events = [event for event in events if event.item.key in wanted]
        if not events:
            return
        ids_there = [event.item.id for event in events]
        if added := await store.ingest.append(thread := await self._thread(incoming), events):
            incoming.has_new_items = True
            restored.items += len(added)
            restored.thread_ids.add(thread.id)
        for there, item in zip(ids_there, (event.item for event in events), strict=True):
            self._ids.add(there, item.id)
            incoming.ids.add(there, item.id)
            incoming.rewound += [item.key or 0] * item.rewound
            restored.renumbered += item.id != there
        self._newest_item = max(self._newest_item, ids_there[-1])

    async def _add_note(self, incoming: _Incoming, line: NoteLine) -> None:
        store, source = self._store, incoming.source
        path, text = (store.packer.clean(part)[0] for part in (line.path, line.text))
        forgotten_at = await store.tombstones.among(note_key(source.owner, name, path) for name in source.names)
        if line.logical_time <= max([incoming.cutoffs.notes_and_decisions, *forgotten_at.values()]):
            self.restored.forgotten += 1
            return
        if line.scope == "project":  # its versions merge in any order
            thread = await self._thread(incoming)
            if not await store.notes.count_written_at(thread, [path], line.logical_time):
                await store.notes.add_to_project(await self._note(incoming, thread, line, path, text), text)
            return
        earlier_time, parts = incoming.note_texts.get(path, (None, []))
        if not line.append:
            parts = []
        parts.append(text)
        incoming.note_texts[path] = line.logical_time, parts
        thread, aside = await self._thread(incoming), f"restored/{path}"
        stored = await store.notes.count_written_at(thread, (path, aside), line.logical_time)
        if not incoming.is_new((path, line.logical_time), stored):
            return
        previous = await store.notes.find([Span(thread)], path)
        # An older text must not replace a newer one. In format 1 the version before it may only be dated later.
        if previous and previous.logical_time > line.logical_time and previous.logical_time != earlier_time:
            path, previous = aside, await store.notes.find([Span(thread)], aside)
        appends = line.append and previous is not None and previous.logical_time == earlier_time
        text = text if appends else "".join(parts)
        await store.notes.add(await self._note(incoming, thread, line, path, text), text, previous, append=appends)

    async def _note(self, incoming: _Incoming, thread: Thread, line: NoteLine, path: str, text: str) -> Note:
        """The version to store, which is counted as restored."""
        if line.after_item is None:
            after_item, _ = await self._store.ingest.last_before(thread.id, LARGEST_ID, line.at) or (0, 0)
        else:
            after_item = self._boundary(incoming, line.after_item)
        plain = ("at", "logical_time", "window", "thread_size", "scope", "action", "replaces", "by_user")
        note = Note(0, thread.id, path, after_item=after_item, **{name: getattr(line, name) for name in plain})
        self.restored.notes += 1
        self.restored.thread_ids.add(thread.id)
        renamed_from = self._store.packer.clean(line.renamed_from)[0]
        return replace(note, renamed_from=renamed_from).with_ids_here(self._moved_ids(line, text))

    def _moved_ids(self, line: NoteLine, text: str) -> dict[int, int]:
        """Each id that a text cites, if the item has another here."""
        cited = {number: number for number in map(int, CITED_ID.findall(text))} | line.moved_ids
        here = {number: self._ids.exactly(there) for number, there in cited.items()}
        return {number: item_id for number, item_id in here.items() if item_id and item_id != number}

    async def _add_decision(self, incoming: _Incoming, line: DecisionLine) -> None:
        is_void = self._left_out.get(line.source_item or 0)  # without its message, nothing would show that
        if is_void or line.logical_time <= incoming.cutoffs.notes_and_decisions:
            self.restored.forgotten += 1
            return
        thread, decisions = await self._thread(incoming), self._store.decisions
        if not incoming.is_new(line.logical_time, await decisions.count_recorded_at(thread, line.logical_time)):
            return
        words = {name: getattr(line, name) for name in ("target", "text", "source_words", "short_name")}
        source = line.source_item
        decision = replace(
            Decision(*astuple(line)),
            thread_id=thread.id,
            after_item=self._boundary(incoming, line.after_item),
            source_item=self._ids.exactly(source) if source and self.restored.renumbered else source,
            **{name: text and self._store.packer.clean(text)[0] for name, text in words.items()},
        )
        await decisions.add(without_words(decision) if source in self._left_out else decision)
        self.restored.decisions += 1
        self.restored.thread_ids.add(thread.id)

    def _boundary(self, incoming: _Incoming, there: int) -> int:
        """The id here that parts a conversation's items as that one did."""
        if not self.restored.renumbered:
            return min(there, self._newest_item)
        lineage = [incoming]
        while (parent := self._threads.get(lineage[-1].line.parent_id or 0)) and parent not in lineage:
            lineage.append(parent)
        return max(one.ids.at_or_before(there) for one in lineage)

    async def _finish(self) -> None:
        store = self._store
        for incoming in self._threads.values():
            if incoming.thread_id:
                await self._settle(incoming, await self._thread(incoming))
        if not self.restored.renumbered:  # ids that the export mentions but lacks, such as forgotten ones
            await store.ingest.reserve_ids(self._newest_item)
        known = await store.tombstones.among(self._tombstones)
        if new := {key: until for key, until in self._tombstones.items() if known.get(key, -1) < until}:
            await store.tombstones.add(new)
        self.restored.has_tombstones = bool(self._tombstones)

    async def _settle(self, incoming: _Incoming, thread: Thread) -> None:
        """Give a thread its parent, title and rewinds, and unless it has moved on since, its budget."""
        line, store, threads = incoming.line, self._store, self._store.threads
        last_item = incoming.ids.at_or_before(LARGEST_ID)
        is_behind = thread.last_item > last_item
        if incoming.has_new_items or not is_behind:
            here = await store.items.rewound_keys(thread.id) if is_behind or line.updated_at < thread.updated_at else []
            await store.ingest.set_rewound(thread, Abandoned([*incoming.rewound, *here]))
        if not is_behind and thread.updated_at <= line.updated_at and thread.window <= line.window:
            links = ("parent_id", "relation", "parent_last_item", "branched_at")
            kept = ("id", "name", "key", "remote", "title", "renamed_at", *links)
            thread = replace(Thread(*astuple(line)), **{name: getattr(thread, name) for name in kept})
            thread.last_item, thread.counted_through = last_item, incoming.ids.at_or_before(line.counted_through)
        if line.title and (await store.tombstones.cutoffs(incoming.source)).allows_title:
            if (line.renamed_at or 0) > (thread.renamed_at or 0):
                thread.title, thread.renamed_at = None, line.renamed_at
                await store.log.tick(min(line.renamed_at or 0, LATEST_LOGICAL_TIME))
            thread.title = thread.title or store.packer.clean(line.title)[0]
        above = self._threads.get(line.parent_id or 0)
        parent = await threads.get(above.thread_id) if above and above.thread_id else None
        is_newer = not thread.parent_id or (incoming.has_new_items and not is_behind)
        ancestors = [span.thread.id for span in await threads.lineage(parent)] if parent else []
        if above and parent and is_newer and parent.owner == thread.owner and thread.id not in ancestors:
            thread.parent_id, thread.relation, thread.branched_at = parent.id, line.relation, line.branched_at
            thread.parent_last_item = line.parent_last_item and self._boundary(above, line.parent_last_item)
            await store.log.tick(min(line.branched_at or 0, LATEST_LOGICAL_TIME))
        await threads.save(thread)
