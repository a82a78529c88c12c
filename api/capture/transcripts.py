"""Reading transcript files into the store."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...clients.base import Batch, Client, Conversation, Parent
from ...clients.reading.jsonl import UNREADABLE_FILE
from ...storage.forgetting.copies import has_no_id
from ...storage.forgetting.tombstones import Source
from ...storage.packing import Packed, Prepared
from ...storage.records import LARGEST_ID, LOCAL_OWNER, Item, ReadPosition, Thread, thread_key
from ...storage.remotes import checkout_of, normalised, remote_of
from ...storage.store import Store
from ...storage.threads import title_from
from ..projects.folders import is_transcript_excluded, project_of
from ..settings import PrivacySettings
from .marking import mark_and_pack

_BUNDLED_EVENTS = 2_000
_BUNDLED_BYTES = 3_000_000
_EVENTS_A_BATCH_COSTS = 30  # so that many short chats keep other writers waiting no longer than one long one

OnBatch = Callable[[int], Awaitable[None]]  # gets how many bytes of the file are done


class Reading(Struct):
    """What came of reading one file."""

    changed: bool = False
    finished: bool = True
    excluded: bool = False
    items: int = 0
    forgotten: int = 0  # items left out
    unreadable: int = 0
    thread_ids: set[int] = set()


class Capture:
    def __init__(self, store: Store, privacy: PrivacySettings) -> None:
        self._store = store
        self._privacy = privacy
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._finished: dict[Path, tuple[str, Reading]] = {}
        self._branching: set[Path] = set()

    async def read(
        self,
        client: Client,
        path: Path,
        deadline: float = math.inf,
        on_batch: OnBatch | None = None,
        reading: Reading | None = None,
    ) -> Reading:
        """Store what is new in a file, stopping at the first batch past `deadline` on the monotonic clock.

        With a deadline, it raises BusyError sooner than wait for another writer.
        A `reading` of the caller's still tells what was stored if the rest of the file turns out damaged.
        """
        stamp = client.reader.stamp(path)
        if (known := self._finished.get(path)) and known[0] == stamp:
            return known[1]
        async with self._locks[path]:
            read_so_far = await self._store.read_positions.get(str(path))
            reading = reading or Reading()
            reading.unreadable = read_so_far.unreadable if read_so_far else 0
            if read_so_far is None:
                await self._read_origins(client, path, deadline, reading)
            if reading.finished and not (read_so_far and read_so_far.stamp == stamp):
                await self._read_batches(client, path, read_so_far, stamp, deadline, on_batch, reading)
        if reading.finished:
            self._finished[path] = stamp, Reading(excluded=reading.excluded, unreadable=reading.unreadable)
        return reading

    async def _read_origins(self, client: Client, path: Path, deadline: float, reading: Reading) -> None:
        """A branch's copied records are recognised only if their originals are stored first."""
        self._branching.add(path)
        try:
            for origin in client.reader.origins(path):
                with suppress(*UNREADABLE_FILE):
                    if origin not in self._branching:
                        earlier = await self.read(client, origin, deadline)
                        reading.finished &= earlier.finished
                        reading.items += earlier.items
                        reading.forgotten += earlier.forgotten
                        reading.thread_ids |= earlier.thread_ids
        finally:
            self._branching.discard(path)

    async def _read_batches(
        self,
        client: Client,
        path: Path,
        read_so_far: ReadPosition | None,
        stamp: str,
        deadline: float,
        on_batch: OnBatch | None,
        reading: Reading,
    ) -> None:
        resumable = read_so_far and not client.reader.was_rewritten(read_so_far.stamp, stamp)
        batches = client.reader.read(path, read_so_far.position if read_so_far and resumable else None)
        for bundle in _bundled(batches) if math.isinf(deadline) else ([batch] for batch in batches):
            exclude, last = self._privacy.exclude, bundle[-1]
            kept = [one for one in bundle if not is_transcript_excluded(client.reader, path, one.conversation, exclude)]
            if len(kept) < len(bundle):
                reading.excluded = True
                if client.reader.one_thread_a_file:
                    return
            if kept:
                await self._store_bundle(client, path, kept, stamp if kept[-1].is_last else None, deadline, reading)
            if on_batch:
                await on_batch(last.bytes_done)
            if not last.is_last and time.monotonic() > deadline:
                reading.finished = False
                return

    async def _store_bundle(
        self, client: Client, path: Path, bundle: Sequence[Batch], stamp: str | None, deadline: float, reading: Reading
    ) -> None:
        store, last, thread = self._store, bundle[-1], None
        prepared = await asyncio.to_thread(
            list, (mark_and_pack(store.packer, one.events, cut_oversized=True) for one in bundle)
        )
        async with store.transaction(fail_fast=math.isfinite(deadline)):
            for batch, events in zip(bundle, prepared, strict=True):
                thread = await self._store_events(client, batch.conversation, events, reading)
            await store.read_positions.save(
                ReadPosition(str(path), thread.id if thread else None, stamp, last.position, last.unreadable)
            )
        reading.changed, reading.unreadable = True, last.unreadable

    async def _store_events(
        self, client: Client, conversation: Conversation, events: list[Prepared], reading: Reading
    ) -> Thread | None:
        store, thread = self._store, None
        conversation, events, left_out = await self._less_the_forgotten(client, conversation, events)
        if conversation.name:
            thread = await self._thread_for(client, conversation, events)
            if added := await store.ingest.append(thread, await self._less_known_parts(thread, events, left_out)):
                reading.items += len(added)
                reading.thread_ids.add(thread.id)
        if left_out:  # one that was stored before the forgetting, and stayed, is not left out
            past = await store.threads.lineage(thread) if thread else []
            held = await store.ingest.held(past, [item.key for item in left_out])
            reading.forgotten += sum(item.key not in held for item in left_out)
        return thread

    async def _less_known_parts(self, thread: Thread, events: list[Prepared], left_out: list[Item]) -> list[Prepared]:
        """An earlier version may have stored a record in other parts than it is read in now."""
        wholes = [event.part_of for event in events if isinstance(event, Packed) and event.part_of]
        if not wholes:
            return events
        held = await self._store.ingest.held(await self._store.threads.lineage(thread), wholes)
        known = {*held, *(item.key for item in left_out if item.key)}
        return [event for event in events if not (isinstance(event, Packed) and event.part_of in known)]

    async def _less_the_forgotten(
        self, client: Client, conversation: Conversation, events: list[Prepared]
    ) -> tuple[Conversation, list[Prepared], list[Item]]:
        """And the items left out. The conversation has no name if its thread is gone and nothing new has been said."""
        store, parent, tombstones = self._store, conversation.parent, self._store.tombstones.of(LOCAL_OWNER)
        if not conversation.name or not await tombstones.last_forgetting():
            return conversation, events, []
        thread = await store.threads.named(LOCAL_OWNER, conversation.name)
        items = [event.item for event in events if isinstance(event, Packed)]
        await store.ingest.name_results(thread.id if thread else None, items)
        names = [conversation.name, *([parent.name] if parent and parent.relation == "subagent" else [])]
        project = project_of(conversation.checkout or conversation.folder)
        # A name that only comes from a file's is no id: it changes when the file is copied.
        has_own_id = not any(map(has_no_id, items)) or bool(client.reader.locate(conversation.name))
        source = Source(LOCAL_OWNER, project, names, conversation.started_at, has_own_id)
        events, left_out, cutoffs = await tombstones.sift(source, events)
        if not thread and not cutoffs.allows_title and not any(isinstance(event, Packed) for event in events):
            return Conversation(), [], left_out
        return conversation if cutoffs.allows_title else replace(conversation, title=None), events, left_out

    async def _thread_for(self, client: Client, conversation: Conversation, events: Sequence[Prepared]) -> Thread:
        thread = await self._ensure(client, conversation.name, conversation)
        if not thread.last_item or thread.mode != "followed":
            thread.mode, thread.client = "followed", client.name
            thread.project = project_of(conversation.checkout or conversation.folder) or thread.project
            thread.key = thread_key(thread.name, thread.mode, thread.created_at)
            thread.remote, thread.checkout = remote_of(thread.project), checkout_of(thread.project)
            if not thread.remote and (recorded := normalised(conversation.remote)):
                thread.remote, thread.checkout = recorded, 0  # the folder may hold another repository by now
        if conversation.title and thread.renamed_at is None:
            thread.title = title_from(self._store.packer.clean(conversation.title)[0])
        if (branch := conversation.branch or thread.branch or conversation.first_branch) != thread.branch:
            thread.branch = self._store.packer.clean(branch)[0]
        if conversation.parent and thread.parent_id is None:
            parent = await self._ensure(client, conversation.parent.name, conversation)
            await self._link(thread, parent, conversation.parent)
        if client.reader.forks_by_copying and not thread.last_item and thread.relation in (None, "fork"):
            await self._link_to_original(thread, events)
        return thread

    async def _ensure(self, client: Client, name: str, conversation: Conversation) -> Thread:
        threads = self._store.threads
        return await threads.named(LOCAL_OWNER, name) or await threads.ensure(
            LOCAL_OWNER,
            name,
            mode="followed",
            client=client.name,
            project=project_of(conversation.checkout or conversation.folder),
            at=conversation.started_at,
        )

    async def _link(self, thread: Thread, parent: Thread, link: Parent) -> None:
        if any(span.thread.id == thread.id for span in await self._store.threads.lineage(parent)):
            return
        thread.parent_id, thread.relation, thread.branched_at = parent.id, link.relation, link.left_at
        if link.left_at is not None and parent.last_item:
            holders = await self._store.ingest.holders(thread.owner, [link.left_before])
            before, _ = holders.get(link.left_before or 0, (LARGEST_ID, 0))
            last = await self._store.ingest.last_before(parent.id, before, link.left_at)
            thread.parent_last_item, thread.window = last or (0, parent.window)

    async def _link_to_original(self, thread: Thread, events: Sequence[Prepared]) -> None:
        """The parent is whichever thread holds the last of the copies that this one opens with."""
        keys = [event.item.key or 0 for event in events if isinstance(event, Packed)]
        if not await self._store.ingest.holders(thread.owner, keys[:1]):
            return
        holders = await self._store.ingest.holders(thread.owner, keys)
        _, holder_id = holders[list(takewhile(holders.__contains__, keys))[-1]]
        lineage = await self._store.threads.lineage(thread)
        if all(span.thread.id != holder_id for span in lineage) and (
            parent := await self._store.threads.get(holder_id)
        ):
            await self._link(thread, parent, Parent(parent.name, "fork"))


def _bundled(batches: Iterator[Batch]) -> Iterator[list[Batch]]:
    """Readers start with small batches, to meet a deadline. With none, fewer commits are quicker."""
    held: list[Batch] = []
    events = start = 0
    try:
        for batch in batches:
            is_same_thread = held and held[-1].conversation.name == batch.conversation.name
            held.append(_joined(held.pop(), batch) if is_same_thread else batch)
            events += len(batch.events) + _EVENTS_A_BATCH_COSTS
            if events >= _BUNDLED_EVENTS or batch.bytes_done - start >= _BUNDLED_BYTES:
                yield held
                held, events, start = [], 0, batch.bytes_done
    except UNREADABLE_FILE:
        yield from [held] if held else ()  # what came before the damage
        raise
    if held:
        yield held


def _joined(earlier: Batch, later: Batch) -> Batch:
    conversation = replace(later.conversation, title=later.conversation.title or earlier.conversation.title)
    return replace(later, conversation=conversation, events=earlier.events + later.events)
