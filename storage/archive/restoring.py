"""Adding an export's lines to a store, which may already hold any of them."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import astuple, replace

from ..bodies import pack
from ..forgetting.tombstones import Bar, note_key
from ..notes import MAX_NOTE_BYTES, note_too_large
from ..packing import Packed
from ..records import (
    LARGEST_ID,
    Decision,
    Item,
    NewItem,
    Note,
    Span,
    Thread,
    Window,
    columns,
    insert_statement,
    record_key,
)
from ..store import Store
from .snapshot import (
    BatchLine,
    DecisionLine,
    End,
    Header,
    ItemLine,
    Line,
    NoteLine,
    ThreadLine,
    TombstoneLine,
    WindowLine,
)


class Restored(Struct):
    thread_ids: set[int] = set()
    items: int = 0
    renumbered: int = 0  # items that have another id here, whether added now or before
    notes: int = 0  # versions
    decisions: int = 0
    forgotten: int = 0  # records left out
    excluded: int = 0  # threads left out
    has_tombstones: bool = False


class _Place:
    """Where one of the export's threads goes, and which ids its items have there."""

    def __init__(self, line: ThreadLine, name: str, bar: Bar) -> None:
        self.line = line
        self.name = name
        self.bar = bar
        self.thread_id: int | None = None  # None until something is to be put in it
        self.stored: defaultdict[object, deque[int]] = defaultdict(deque)  # ids of the items that were there before
        self.old_ids, self.new_ids = array("q"), array("q")
        self.note_texts: dict[str, tuple[float, list[str]]] = {}  # the last version's time, and its parts
        self._seen: Counter[object] = Counter()

    def is_new(self, identity: object, stored: int) -> bool:
        """A coarse clock gives several records one time, so they are counted."""
        self._seen[identity] += 1
        return self._seen[identity] > stored

    def exactly(self, old_id: int) -> int | None:
        at = bisect_right(self.old_ids, old_id)
        return self.new_ids[at - 1] if at and self.old_ids[at - 1] == old_id else None

    def at_or_before(self, old_id: int) -> int:
        at = bisect_right(self.old_ids, old_id)
        return self.new_ids[at - 1] if at else 0


class Restorer:
    """Give `add` the lines in order, some at a time. Each lot is a transaction, and a repeat adds nothing."""

    def __init__(self, store: Store, is_excluded: Callable[[str], bool]) -> None:
        self.restored = Restored()
        self._store = store
        self._db = store.database
        self._is_excluded = is_excluded
        self._places: dict[int, _Place] = {}
        self._tombstones: dict[int, float] = {}
        self._newest_item = 0
        self._keeps_ids = True

    async def add(self, lines: Sequence[Line]) -> None:
        items = [self._packed(line) for line in lines if isinstance(line, ItemLine)]
        async with self._store.transaction():
            for line in lines:
                if isinstance(line, ThreadLine):
                    await self._add_thread(line)
            await self._add_items(items)
            for line in lines:
                await self._add_other(line)

    async def _add_other(self, line: Line) -> None:
        match line:
            case Header():
                self._newest_item = max(self._newest_item, line.newest_item)
            case TombstoneLine():
                self._tombstones[line.key] = line.until
            case End():
                await self._finish()
            case NoteLine() if place := self._places.get(line.thread_id):
                await self._add_note(place, line)
            case DecisionLine() if place := self._places.get(line.thread_id):
                await self._add_decision(place, line)
            case WindowLine() if (place := self._places.get(line.thread_id)) and place.thread_id:
                window = replace(line, thread_id=place.thread_id, after_item=self._after(place, line.after_item))
                await self._db.write(f"{insert_statement('windows', Window)} ON CONFLICT DO NOTHING", *astuple(window))
            case BatchLine() if (place := self._places.get(line.thread_id)) and place.thread_id:
                ids = (self._after(place, line.first_item), self._after(place, line.last_item))
                sql = "INSERT OR IGNORE INTO batches VALUES (?, ?, ?, ?, ?)"
                await self._db.write(sql, place.thread_id, line.key, line.digest, *ids)

    async def _add_thread(self, line: ThreadLine) -> None:
        if self._is_excluded(line.project):
            self.restored.excluded += 1
            return
        threads, name = self._store.threads, line.name
        # A client's id means the same conversation anywhere. Any other name may be in use for a different one.
        apart = f"{name[:48]}~{record_key(name, line.created_at) % 16**6:06x}"
        thread = await threads.named(line.owner, apart)
        if not thread and (thread := await threads.named(line.owner, name)):
            is_same = thread.created_at == line.created_at or thread.mode == line.mode == "followed"
            name, thread = (name, thread) if is_same else (apart, None)
        bar = await self._store.tombstones.bar(line.owner, line.project, [line.name, apart], line.created_at)
        place = self._places[line.id] = _Place(line, thread.name if thread else name, bar)
        if thread:
            place.thread_id = thread.id
            sql = "SELECT id, key, at, role, kind, size FROM items WHERE thread_id = ? ORDER BY id"
            for item_id, key, *described in await self._db.rows(sql, thread.id):
                place.stored[tuple(described) if key is None else key].append(item_id)
        elif line.created_at > bar.written:
            await self._thread(place)

    async def _thread(self, place: _Place) -> Thread:
        if place.thread_id and (thread := await self._store.threads.get(place.thread_id)):
            return thread
        line = place.line
        thread = await self._store.threads.ensure(
            line.owner, place.name, mode=line.mode, client=line.client, project=line.project, at=line.created_at
        )
        place.thread_id = thread.id
        self.restored.thread_ids.add(thread.id)
        return thread

    def _packed(self, line: ItemLine) -> Item:
        """Redacted like any other item, since the export's own store may not have been."""
        shared = NewItem.__struct_fields__
        new = NewItem(**{name: getattr(line, name) for name in line.__struct_fields__ if name in shared})
        [packed] = self._store.packer.prepare([new], cut_oversized=True)
        assert isinstance(packed, Packed)
        placed = {name: getattr(line, name) for name in ("id", "thread_id", "window", "rewound", "tokens")}
        return replace(packed.item, **placed)

    async def _add_items(self, items: list[Item]) -> None:
        items = [item for item in items if item.thread_id in self._places]
        forgotten = await self._forgotten_ids(items)
        newest, added, threads = await self._store.items.newest_id(), [], {}
        for item in items:
            place, old_id, is_forgotten = self._places[item.thread_id], item.id, item.id in forgotten
            same = place.stored.get((item.at, item.role, item.kind, item.size) if item.key is None else item.key)
            if same and not is_forgotten:
                item.id = same.popleft()
            elif is_forgotten or place.bar.stops(item):
                self.restored.forgotten += 1
                continue
            else:
                if place not in threads:
                    threads[place] = await self._thread(place)
                thread = threads[place]
                # An id is never given out twice, and the index reads items in the order of their ids.
                item.id = thread.last_item = newest = max(old_id, newest + 1)
                item.thread_id, thread.size = thread.id, thread.size + item.size
                thread.window, thread.updated_at = max(thread.window, item.window), max(thread.updated_at, item.at)
                added.append(item)
            self.restored.renumbered += item.id != old_id
            self._keeps_ids &= item.id == old_id
            self._newest_item = max(self._newest_item, old_id)
            place.old_ids.append(old_id)
            place.new_ids.append(item.id)
        await self._db.write_many(insert_statement("items", Item), map(astuple, added))
        for thread in threads.values():
            await self._store.threads.save(thread)
            self.restored.thread_ids.add(thread.id)
        self.restored.items += len(added)

    async def _forgotten_ids(self, items: list[Item]) -> set[int]:
        tombstones, by_thread = self._store.tombstones, defaultdict[str, list[Item]](list)
        for item in items if await tombstones.last_forgetting() else ():
            by_thread[self._places[item.thread_id].line.name].append(item)
        return {
            item.id
            for name, its_items in by_thread.items()
            for item in await tombstones.forgotten(name, its_items, has_own_id=True)
        }

    async def _add_note(self, place: _Place, line: NoteLine) -> None:
        path, text = (self._store.packer.clean(part)[0] for part in (line.path, line.text))
        keys = [note_key(place.line.owner, name, path) for name in (place.line.name, place.name)]
        if line.at <= max([place.bar.written, *(await self._store.tombstones.among(keys)).values()]):
            self.restored.forgotten += 1
            return
        earlier_at, parts = place.note_texts.get(path, (None, [])) if line.append else (None, [])
        parts.append(text)
        place.note_texts[path] = line.at, parts
        own, aside = [Span(await self._thread(place))], f"restored/{path}"
        thread_id = own[0].thread.id
        sql = "SELECT count(*) FROM notes WHERE thread_id = ? AND path IN (?, ?) AND at = ?"
        if not place.is_new((path, line.at), await self._db.value(sql, thread_id, path, aside, line.at)):
            return
        previous = await self._store.notes.find(own, path)
        if previous and previous.at > line.at:  # an older text must not replace a newer one
            path, previous = aside, await self._store.notes.find(own, aside)
        version = previous.version + 1 if previous else 1
        before = previous if previous and previous.at == earlier_at else None
        data = (text if before else "".join(parts)).encode()
        base, size = (before.base, before.size + len(data)) if before else (version, len(data))
        if size > MAX_NOTE_BYTES:
            raise note_too_large(path, size)
        note = Note(0, thread_id, path, version, base, size, line.at, line.window, line.thread_size, None)
        sql = f"INSERT INTO notes ({columns(Note)}, body) VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        await self._db.write(sql, *astuple(note)[1:], pack(data))
        self.restored.notes += 1
        self.restored.thread_ids.add(thread_id)

    async def _add_decision(self, place: _Place, line: DecisionLine) -> None:
        if line.at <= place.bar.written:
            self.restored.forgotten += 1
            return
        thread, clean = await self._thread(place), self._store.packer.clean
        source = line.source_item
        if source and not self._keeps_ids:
            found = (one.exactly(source) for one in self._lineage(place))
            source = next(filter(None, found), None)
        decision = Decision(
            *(0, thread.id, line.kind, clean(line.target)[0], clean(line.text)[0], line.at),
            after_item=self._after(place, line.after_item),
            source_item=source,
            source_words=line.source_words and clean(line.source_words)[0],
            short_name=clean(line.short_name)[0],
            by_user=line.by_user,
        )
        sql = "SELECT count(*) FROM decisions WHERE thread_id = ? AND at = ?"
        if place.is_new(line.at, await self._db.value(sql, thread.id, line.at)):
            await self._store.decisions.add(decision)
            self.restored.decisions += 1
            self.restored.thread_ids.add(thread.id)

    def _lineage(self, place: _Place) -> list[_Place]:
        places = [place]
        while (parent := self._places.get(places[-1].line.parent_id or 0)) and parent not in places:
            places.append(parent)
        return places

    def _after(self, place: _Place, old_id: int) -> int:
        """The id here that parts a conversation's items as that one did."""
        if self._keeps_ids:
            return min(old_id, self._newest_item)
        return max(one.at_or_before(old_id) for one in self._lineage(place))

    async def _finish(self) -> None:
        for place in self._places.values():
            if place.thread_id:
                await self._settle(place, await self._thread(place))
        if self._keeps_ids:  # ids that the export mentions but lacks, such as forgotten ones, must stay unused
            await self._db.write(
                "INSERT INTO sqlite_sequence SELECT 'items', 0 WHERE 'items' NOT IN (SELECT name FROM sqlite_sequence)"
            )
            await self._db.write("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'items'", self._newest_item)
        await self._store.tombstones.add(self._tombstones)
        self.restored.has_tombstones = bool(self._tombstones)

    async def _settle(self, place: _Place, thread: Thread) -> None:
        """Give a thread its parent and title, and unless it has moved on since, its budget."""
        line, threads = place.line, self._store.threads
        last_item = place.at_or_before(LARGEST_ID)
        if thread.last_item <= last_item and thread.updated_at <= line.updated_at and thread.window <= line.window:
            kept = ("id", "name", "title", "parent_id", "relation", "parent_last_item", "branched_at")
            thread = replace(Thread(*astuple(line)), **{name: getattr(thread, name) for name in kept})
            thread.last_item, thread.counted_through = last_item, place.at_or_before(line.counted_through)
        if line.title and place.bar.allows_title:
            thread.title = thread.title or self._store.packer.clean(line.title)[0]
        above = self._places.get(line.parent_id or 0)
        parent = await threads.get(above.thread_id) if above and above.thread_id and not thread.parent_id else None
        ancestors = [span.thread.id for span in await threads.lineage(parent)] if parent else []
        if above and parent and parent.owner == thread.owner and thread.id not in ancestors:
            thread.parent_id, thread.relation, thread.branched_at = parent.id, line.relation, line.branched_at
            thread.parent_last_item = line.parent_last_item and self._after(above, line.parent_last_item)
        await threads.save(thread)
