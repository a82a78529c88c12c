"""Matching the threads that a batch names with this store's, and bringing them up to date."""

import os

from msgspec import Struct
from msgspec.structs import replace

from ..changes import LATEST_LOGICAL_TIME
from ..forgetting.tombstones import Cutoffs, Source, Tombstones
from ..records import LOCAL_OWNER, Thread, Window, name_apart
from ..remotes import remote_of
from ..store import Store
from .lines import RewindLine, ThreadLine
from .references import Finder

_DESCRIPTION = ("mode", "client", "project", "key", "remote", "checkout")
_BUDGET = (
    *("window", "window_start", "dialect", "context_window", "reported_tokens", "counted_tokens"),
    *("prefix_tokens", "warnings_given", "hinted_window", "branch", "rules_told"),
)


class Incoming(Struct):
    """One of a batch's threads."""

    line: ThreadLine
    source: Source
    tombstones: Tombstones
    cutoffs: Cutoffs
    thread_id: int | None  # None until something is to be put in it
    has_grown: bool = False


class IncomingThreads:
    def __init__(self, store: Store, finder: Finder, synced_past: Tombstones | None, changed_ids: set[int]) -> None:
        self.by_id: dict[int, Incoming] = {}  # the id there
        self._store = store
        self._finder = finder
        self._synced_past = synced_past
        self._is_sync = synced_past is not None
        self._changed_ids = changed_ids

    async def add(self, line: ThreadLine) -> None:
        thread = await self._store.threads.same_as(line)
        source = Source(line.owner, line.project, [line.name, name_apart(line.name, line.created_at)], line.created_at)
        tombstones = self._synced_past or self._store.tombstones.of(line.owner)
        cutoffs = await tombstones.cutoffs(source)
        incoming = self.by_id[line.id] = Incoming(line, source, tombstones, cutoffs, thread and thread.id)
        if thread and line.mode == "followed" and (thread.mode != "followed" or not thread.last_item):
            await self._store.threads.save(replace(thread, **{name: getattr(line, name) for name in _DESCRIPTION}))
        if line.created_at > cutoffs.notes_and_decisions and cutoffs.allows_title:  # else it may be gone whole
            await self.stored(incoming)

    async def stored(self, incoming: Incoming) -> Thread:
        threads, line = self._store.threads, incoming.line
        if incoming.thread_id and (thread := await threads.get(incoming.thread_id)):
            return thread
        name = name_apart(line.name, line.created_at) if await threads.named(line.owner, line.name) else line.name
        project = "" if self._is_sync else line.project  # or a folder here would be asked for its remote
        thread = await threads.ensure(
            line.owner, name, mode=line.mode, client=line.client, project=project, at=line.created_at
        )
        thread.key = line.key
        if line.remote or not thread.remote:  # else both are those of what its folder holds here
            thread.remote, thread.checkout = line.remote, line.checkout
        thread.project = line.remote if self._is_sync and await self._is_another_project(line) else line.project
        await threads.save(thread)
        incoming.thread_id, incoming.has_grown = thread.id, True
        self._changed_ids.add(thread.id)
        return thread

    async def _is_another_project(self, line: ThreadLine) -> bool:
        """Whether its folder's path holds something else on this machine, as `/workspace` may."""
        is_here = line.owner == LOCAL_OWNER and os.path.lexists(line.project)
        if not line.remote or not is_here or remote_of(line.project) == line.remote:
            return False
        sql = "SELECT 1 FROM threads WHERE owner = ? AND project = ? AND remote = ? LIMIT 1"
        return not await self._store.database.row(sql, line.owner, line.project, line.remote)

    async def rewind(self, incoming: Incoming, line: RewindLine) -> None:
        """Two stores' rewinds add up, unless a client has since told one of them which items are live."""
        thread, set_at = await self.stored(incoming), incoming.line.live_items_set_at
        if set_at == thread.live_items_set_at:
            await self._store.ingest.add_rewound(thread, line.keys)
        elif set_at > thread.live_items_set_at:
            await self._store.ingest.set_rewound(thread, line.keys)
            await self._store.threads.save(replace(thread, live_items_set_at=set_at))
        decisions = self._store.decisions
        for one in line.decisions:
            if found := await decisions.recorded_at(thread.id, one.logical_time, one.at, one.twins):
                await decisions.mark_rewound(found, source=one.source_was_rewound, turn=one.turn_was_rewound)

    async def add_window(self, incoming: Incoming, window: Window) -> None:
        """The thread is in it even if it has moved on here, or its next window would get the same number."""
        thread = await self.stored(incoming)
        if first := await self._store.items.first_in(thread.id, window.number):  # its start may be known only by time
            window = replace(window, after_item=min(window.after_item, first - 1))
        await self._store.ingest.add_window(replace(window, thread_id=thread.id))
        if window.number > thread.window:
            await self._store.threads.save(replace(thread, window=window.number))
        incoming.has_grown = True

    async def _lead(self, incoming: Incoming, thread: Thread) -> int:
        """Above 0 if the thread has items after the last that its line knows of, and below if more are to come."""
        line = incoming.line
        if not line.last:
            return -1 if line.last_item else thread.last_item
        if here := await self._finder.exactly(thread.owner, line.last):
            return thread.last_item - here
        if await incoming.tombstones.last_forgetting():  # it may never come
            return thread.last_item - await self._finder.up_to(thread.owner, line.last)
        return -1

    async def settle(self) -> None:
        """Once the batch's records are stored."""
        for incoming in self.by_id.values():
            if incoming.thread_id:
                await self._settle(incoming, await self.stored(incoming))

    async def _settle(self, incoming: Incoming, thread: Thread) -> None:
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

    async def _link(self, incoming: Incoming, thread: Thread) -> None:
        line, threads = incoming.line, self._store.threads
        above = self.by_id.get(line.parent_id or 0)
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
