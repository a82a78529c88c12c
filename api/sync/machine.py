"""A machine's side of sync: exchanges with the server, until neither has anything new."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import AsyncFileLock
from msgspec import Struct, field
from msgspec.structs import replace

from ...storage.archive.links import END
from ...storage.archive.outgoing import Outbox, Outgoing
from ...storage.archive.restoring import Restorer
from ...storage.changes import START, Position
from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER
from ...storage.store import Store
from ..data.forget_requests import stored_requests
from ..data.forgetting import carry_out
from ..data.leftovers import finish_wipe_if_possible
from ..data.restoring import check_batch
from ..service import Service
from .attempts import recording_attempt
from .connection import RevokedError, Server, connected, damaged_reply
from .membership import Choice, Membership, new_remotes, read_membership, save_membership
from .messages import Reply, Request
from .teammates import TeamPlace, take_news

OnProgress = Callable[[int, int], Awaitable[object]]  # gets how many records have travelled, and about how many will

_MOST_FRUITLESS_EXCHANGES = 20


class Link(Struct):
    """Where this machine stands with its server. It is in the store, so a backup takes both back together."""

    key: int = field(default_factory=lambda: secrets.randbits(62) + 1)
    sent: Position = START
    mark: str = ""  # of the batch that ended there
    offer: tuple[str, Position] | None = None  # the mark and end of a batch that may or may not have arrived
    received: str = ""
    forget_keys: list[int] = []  # of the requests that the server is known to have
    withheld: dict[int, Position] = {}  # for each thread that may not leave, the position before its first change
    excluded: list[str] = []  # the folders that it has declined to receive
    team_place: TeamPlace = TeamPlace()
    shared: list[str] = []  # the projects that the owner shares with a team


class Report(Struct):
    sent: int = 0  # records
    received: int = 0
    forgettings: int = 0  # carried out for other machines
    edited_twice: set[tuple[int, str]] = set()  # notes, by thread and path


async def read_link(store: Store) -> Link:
    return await store.links.get(LOCAL_OWNER, 0, Link)


def outbox_of(store: Store, link: Link, choice: Choice) -> Outbox:
    return Outbox(store, LOCAL_OWNER, link.key, choice.allows)


@asynccontextmanager
async def taking_turn(folder: Path) -> AsyncIterator[None]:
    """One process at a time syncs, joins or leaves."""
    async with AsyncFileLock(folder / "sync.lock", mode=0o600, run_in_executor=False):
        yield


async def drop_teammates(service: Service) -> None:
    """Delete all that teammates shared. If they still do, it comes again."""
    store = service.store
    async with store.transaction():
        if await store.teams.keep_received([]):
            await store.links.save(LOCAL_OWNER, 0, replace(await read_link(store), team_place=TeamPlace()))
    await finish_wipe_if_possible(store, service.index)


async def sync_once(
    service: Service,
    server: Server | None = None,
    *,
    on_start: Callable[[], object] = lambda: None,
    on_progress: OnProgress | None = None,
) -> Report:
    read_membership(service.folder)  # so that an error comes before any wait
    async with taking_turn(service.folder):
        on_start()
        membership = await _with_new_remotes(service, read_membership(service.folder))
        with recording_attempt(service.folder):
            if server:
                return await _Sync(service, membership, server).run(on_progress)
            async with connected(membership.url, membership.token) as server:
                return await _Sync(service, membership, server).run(on_progress)


async def sync_and_index(service: Service, show: Callable[[int, int], object]) -> Report:
    """For a process that does nothing else. What arrives is indexed meanwhile, as in an import."""
    async with service.index.feeding() as index_more, service.store.database.in_bulk():

        async def on_progress(done: int, total: int) -> None:
            show(done, total)
            await index_more()

        return await sync_once(service, on_progress=on_progress)


async def _with_new_remotes(service: Service, membership: Membership) -> Membership:
    """A chosen project stays so when its remote changes."""
    chosen = membership.projects
    if chosen and (new := new_remotes(await service.store.threads.all(), chosen, membership.chosen_at)):
        membership.projects = [*chosen, *new]
        save_membership(service.folder, membership)
    return membership


class _Sync:
    def __init__(self, service: Service, membership: Membership, server: Server) -> None:
        self._service = service
        self._store = service.store
        self._membership = membership
        self._server = server
        self._choice = Choice(service.folder, membership.projects)
        self._report = Report()
        self._link = Link()
        self._wanted: list[int] = []  # forget requests
        self._to_send = self._to_receive = 0  # records, counted once there prove to be many
        self._read_ahead: tuple[object, asyncio.Future[Outgoing]] | None = None

    async def run(self, on_progress: OnProgress | None) -> Report:
        self._link, report, fruitless = await read_link(self._store), self._report, 0
        await finish_wipe_if_possible(self._store, self._service.index)  # if a kill cut one short
        try:
            while fruitless < _MOST_FRUITLESS_EXCHANGES:
                before = self._progress()
                if await self._exchange():
                    return report
                if on_progress:
                    await on_progress(report.sent + report.received, self._to_send + self._to_receive)
                is_lost = not self._link.received
                fruitless = fruitless + 1 if is_lost or before == self._progress() else 0
        except RevokedError:
            await drop_teammates(self._service)
            raise
        finally:
            if self._read_ahead:
                await asyncio.gather(self._read_ahead[1], return_exceptions=True)
        raise RethreadError("The server keeps losing its place. Check that all its processes share one store.")

    def _progress(self) -> object:
        return self._link.sent, self._link.received, self._link.team_place

    async def _exchange(self) -> bool:
        """Says whether it left the two in step."""
        links, link, membership = self._store.links, self._link, self._membership
        if not set(link.excluded) <= set(self._choice.exclude):  # so it has passed over what it now wants
            link.received = ""
        keys, is_repeat = await links.forget_keys(LOCAL_OWNER), link.offer is not None
        outgoing = await self._offer(keys)
        if await links.forget_keys(LOCAL_OWNER) != keys:  # the batch may be from after that forgetting
            return False
        request = Request(link=link.key, received=link.received, forget_keys=sorted(keys), follows=link.mark)
        request.mark, request.lines = link.offer[0] if link.offer else "", outgoing.lines
        request.forget = await stored_requests(self._store, LOCAL_OWNER, self._wanted)
        request.wants_count, request.team_place = not self._to_receive, link.team_place
        reply = await self._server.exchange(request)
        try:
            check_batch(reply.lines)
            check_batch(reply.team.lines)
        except RethreadError as error:
            raise damaged_reply(error) from None
        self._wanted, self._to_receive = reply.forget_wanted, reply.remaining or self._to_receive
        forgettings = carry_out(self._service, LOCAL_OWNER, reply.forget, is_joining=membership.is_joining)
        self._report.forgettings += await forgettings
        if membership.is_joining:
            membership.is_joining = False
            save_membership(self._service.folder, membership)
        if reply.is_lost:  # a backup was restored on one side. What both have is sent again, and stored once
            self._link = Link()
            await self._save()
        if reply.is_lost or reply.forget or reply.forget_wanted or not await self._accept(reply, outgoing, keys):
            return False
        if reply.team.kept is not None:
            await finish_wipe_if_possible(self._store, self._service.index)
        if reply.refusal and not reply.has_more:
            raise RethreadError(f"{reply.refusal} This machine keeps it all, and sends it once there is room.")
        return not (is_repeat or outgoing.has_more or reply.has_more)

    async def _offer(self, keys: set[int]) -> Outgoing:
        """The next batch. One that was offered before is offered again as it was, in case it arrived."""
        store, link = self._store, self._link
        if not link.offer:
            await self._release_withheld()
        outgoing = await self._read(link.sent, link.offer[1] if link.offer else END, keys)
        link.withheld = outgoing.withheld | link.withheld
        if outgoing.lines:
            link.offer = link.offer or (secrets.token_hex(8), outgoing.end)
            async with store.transaction():
                await store.links.mark_shared(outgoing.thread_ids)
                await self._save()
        if outgoing.has_more:  # the next is read while the server stores this one
            outbox = outbox_of(store, link, self._choice)
            self._to_send = self._to_send or await asyncio.to_thread(outbox.count_after, link.sent)
            reading = asyncio.ensure_future(asyncio.to_thread(outbox.batch_after, outgoing.end))
            self._read_ahead = (link.key, outgoing.end, END, keys), reading
        return outgoing

    async def _read(self, start: Position, end: Position, keys: set[int]) -> Outgoing:
        ahead, self._read_ahead = self._read_ahead, None
        if ahead:
            outgoing = await ahead[1]
            if ahead[0] == (self._link.key, start, end, keys):
                return outgoing
        return await asyncio.to_thread(outbox_of(self._store, self._link, self._choice).batch_after, start, end)

    async def _release_withheld(self) -> None:
        """Go back in the log for the threads that may leave by now."""
        link = self._link
        threads = await self._store.threads.get_many(link.withheld) if link.withheld else {}
        freed = {thread.id for thread in threads.values() if self._choice.allows(thread)}
        link.sent = min([link.sent, *(link.withheld[thread_id] for thread_id in freed)])
        link.withheld = {thread_id: link.withheld[thread_id] for thread_id in threads.keys() - freed}

    async def _accept(self, reply: Reply, outgoing: Outgoing, keys: set[int]) -> bool:
        """Store a reply together with the new positions, unless something was forgotten while it travelled."""
        store, link, report = self._store, self._link, self._report
        if link.offer and reply.mark == link.offer[0]:
            link.mark, report.sent = reply.mark, report.sent + outgoing.records
        elif outgoing.lines and not reply.refusal:
            return False
        if not reply.refusal:
            link.sent, link.offer = outgoing.end, None
        link.received, link.team_place, link.forget_keys = reply.position, reply.team.place, sorted(keys)
        link.shared, link.excluded = reply.team.shared, list(self._choice.exclude)
        if link == await read_link(store):
            return True
        restorer = Restorer(store, self._choice.excludes, synced_past=store.tombstones.of(None))
        batch = await asyncio.to_thread(restorer.prepare, reply.lines)
        async with store.transaction():
            if await store.links.forget_keys(LOCAL_OWNER) != keys:
                self._link = await read_link(store)
                return False
            async with store.links.receiving(LOCAL_OWNER, link.key):
                await restorer.apply(batch)
            await store.links.mark_shared(restorer.restored.thread_ids)
            report.received += await take_news(store, reply.team)
            await self._save()
        restored = restorer.restored
        report.received += restored.items + restored.notes + restored.decisions
        report.edited_twice |= restored.edited_twice
        return True

    async def _save(self) -> None:
        await self._store.links.save(LOCAL_OWNER, 0, self._link)
