"""Real stores that sync with a real server's store, with the network between them left out."""

from contextlib import AsyncExitStack, asynccontextmanager

import zstandard

from rethread.api import Rethread
from rethread.api.calls.access import Access
from rethread.api.calls.request import Request as Caller
from rethread.api.data.forgetting import forget
from rethread.api.data.targets import choose
from rethread.api.projects.project import Project
from rethread.api.service import open_service
from rethread.api.sync.joining import join
from rethread.api.sync.machine import sync_once
from rethread.api.sync.membership import Membership
from rethread.api.sync.messages import Reply, Request, decode, encode
from rethread.api.sync.serving import answer
from rethread.api.tools.running import run_tool
from rethread.api.window.ledgers import Ledgers
from rethread.clients.base import Caller as Client
from rethread.compaction.ledger.rules import rules_from
from rethread.storage.records import NewItem, Span

PROJECT = "/no/such/shop"


class Machine:
    def __init__(self, folder):
        self.folder, self._stack = folder, AsyncExitStack()
        self.requests = []  # as they were sent
        self._ledgers = Ledgers()

    async def start(self):
        self.service = await self._stack.enter_async_context(open_service(self.folder))
        self.store = self.service.store
        return self

    async def stop(self):
        await self._stack.aclose()

    async def join(self, server, owner="ada", projects=None):
        self.server, self.owner = server, owner
        await join(self.service, Membership(url="http://localhost", token="t", owner=owner, projects=projects))

    async def exchange(self, request):
        self.requests.append(body := encode(request))
        return await self.deliver(body)

    async def deliver(self, body):
        return decode(encode(await answer(self.server.service, self.owner, decode(body, Request))), Reply)

    async def sync(self):
        return await sync_once(self.service, self)

    async def call(self, tool, thread="shop", *, is_library=False, **arguments):
        return await run_tool(
            self.service, Caller(is_library=is_library), tool, {"thread": thread, **arguments}, Client()
        )

    async def say(self, *texts, thread="shop"):
        await self.call("append_history", thread, messages=[{"role": "user", "content": text} for text in texts])
        return (await self.store.threads.named("local", thread)).last_item

    def thread(self, name):
        return Rethread(self.service).thread(name)

    async def fork(self, parent, name, items_back=0):
        """As capture does for a client's fork."""
        store = self.store
        async with store.transaction():
            parent = await store.threads.named("local", parent)
            ids = await store.database.rows("SELECT id FROM items WHERE thread_id = ? ORDER BY id DESC", parent.id)
            fork = await store.threads.ensure("local", name, mode="fed", client="", project=parent.project)
            fork.parent_id, fork.relation, fork.window = parent.id, "fork", parent.window
            [fork.parent_last_item] = ids[items_back] if ids[items_back:] else [0]
            await store.ingest.append(fork, store.packer.prepare([NewItem("user", "message", "Try another way")]))

    async def forget(self, **chosen):
        await forget(self.service, await choose(self.service, **chosen))

    async def contents(self, owner="local"):
        return await contents(self.store, owner)

    @property
    def project(self):
        return Project(Access(self.service), PROJECT)

    async def in_force(self, owner="local"):
        """Each thread's ledger, and the project's rules and notes."""
        store, ledgers = self.store, {}
        for thread in (one for one in await store.threads.all() if one.owner == owner):
            entries = (await self._ledgers.of(store, await store.threads.lineage(thread))).entries()
            ledgers[thread.key] = [(entry.name, entry.status, entry.description) for entry in entries]
        rules = rules_from(await store.projects.rule_events(owner, PROJECT))
        log = await store.projects.note_log(owner, PROJECT)
        notes = {path: await store.projects.text(log.parts(path)) for path in log.paths()}
        return ledgers, [(rule.id, rule.status, rule.text) for rule in rules], notes


async def contents(store, owner="local"):
    """By thread, all that every store must agree on."""
    found = {}
    for thread in (one for one in await store.threads.all() if one.owner == owner):
        ids = await store.database.rows("SELECT id FROM items WHERE thread_id = ? ORDER BY id", thread.id)
        items = [item async for item in store.forgetting.each_item([item_id for (item_id,) in ids])]
        notes = await store.forgetting.note_parts([thread.id])
        found[thread.key] = {
            "items": sorted((item.text, bool(item.rewound), item.window, item.kind) for item in items),
            "windows": (thread.window, [window.number for window in await store.threads.windows(thread)]),
            "past": [(span.thread.key, span.until) for span in await store.threads.lineage(thread)],
            # A project's note is numbered as it is read.
            "notes": sorted(
                [
                    (note.path, note.version * (note.scope == "thread"), await store.notes.text(note))
                    for note, _ in notes
                ]
            ),
            "current": sorted((note.path, note.version) for note in await store.notes.current([Span(thread)])),
            "decisions": sorted((one.kind, one.target) for one in await store.forgetting.decisions([thread.id])),
        }
    return found


@asynccontextmanager
async def joined_machines(root, count):
    """A server, and then machines that have joined it."""
    server, *machines = everyone = [Machine(root / name) for name in ["server", *map(str, range(count))]]
    try:
        for machine in everyone:
            await machine.start()
        for machine in machines:
            await machine.join(server)
            await machine.sync()
        yield everyone
    finally:
        for machine in everyone:
            await machine.stop()


def sent_by(machine):
    return b"".join(map(zstandard.decompress, machine.requests)).decode()


async def sync_all(*machines):
    for machine in (*machines, *machines):
        await machine.sync()
