"""The server's side of an exchange. All that it remembers of a machine is in the store."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from ...storage.archive.lines import Line, ThreadLine
from ...storage.archive.outgoing import Outbox
from ...storage.archive.restoring import Restorer
from ...storage.changes import START, Position
from ...storage.errors import RethreadError
from ...storage.owners.quotas import QuotaError
from ...storage.records import LOCAL_OWNER
from ..data.forget_requests import stored_requests
from ..data.forgetting import carry_out
from ..data.leftovers import finish_wipe_if_possible
from ..data.restoring import check_batch
from ..service import Service
from ..teams.remotes import follow_remotes, take_back_shares
from ..teams.sharing import WishError, grant
from .messages import LONGEST_WAIT_SECONDS, DamagedError, Reply, Request
from .teammates import has_team_news, team_news

_SECONDS_BETWEEN_CHECKS = 1  # that the machine is still there
_MOST_FORGETTING_BYTES = 200_000_000  # of an owner's requests, which no quota counts or refuses
_LONGEST_LABEL = 500
_FURTHEST_AHEAD_SECONDS = 20 * 365 * 86400


class _Link(Struct):
    mark: str = ""  # of the last batch from the machine
    sent: Position = START  # the furthest that it was sent. If it has more, this store is a backup
    team_sent: dict[str, int] = {}  # the same, of each team's log


def may_sync(owner: str) -> bool:
    """A token of the local user only reads."""
    return owner != LOCAL_OWNER


async def answer(service: Service, owner: str, request: Request) -> Reply:
    store, received = service.store.of_owner(owner), _position(request)
    links = store.links
    lines = _as_owners(request.lines, owner)
    if not request.link:
        try:
            return Reply(owner=owner, overview=request.wish and await grant(service, owner, request.wish))
        except WishError as error:
            return Reply(owner=owner, refusal=str(error))
    if request.forget and await links.forget_bytes(owner) > _MOST_FORGETTING_BYTES:
        raise DamagedError("its owner has far more forget requests than any history needs")
    await carry_out(service, owner, request.forget)
    await finish_wipe_if_possible(store, service.index)  # if a kill cut one short
    restorer = Restorer(store, synced_past=store.tombstones.none())
    batch = await asyncio.to_thread(restorer.prepare, lines) if lines else []

    async def refusal() -> Reply | None:
        if reply := await _difference_in_forgetting(service, owner, request):
            return reply
        link = await links.get(owner, request.link, _Link)
        is_lost = link.mark not in (request.follows, request.mark or request.follows) or link.sent < received
        is_lost |= any(link.team_sent.get(team, START) < one for team, one in request.team_place.positions.items())
        return Reply(owner=owner, is_lost=True) if is_lost else None

    async def store_batch() -> str:
        """Says why not, if it has no room."""
        try:
            async with store.transaction():
                link = await links.get(owner, request.link, _Link)
                if link.mark == request.follows and not await refusal():
                    async with links.receiving(owner, request.link):
                        await restorer.apply(batch)
                    await links.save(owner, request.link, replace(link, mark=request.mark))
                    await store.quotas.enforce(owner)
        except QuotaError as error:
            return str(error)
        return ""

    threads = [line for line in lines if isinstance(line, ThreadLine)]
    await take_back_shares(service.store, owner, threads)
    no_room = await store_batch() if batch else ""
    await follow_remotes(service.store, owner, threads)
    if reply := await refusal():
        return reply
    outbox = Outbox(store, owner, request.link)
    outgoing = await asyncio.to_thread(outbox.batch_after, received)
    is_counted = outgoing.has_more and request.wants_count
    remaining = await asyncio.to_thread(outbox.count_after, outgoing.end) if is_counted else None
    if reply := await _difference_in_forgetting(service, owner, request):  # one may have come meanwhile
        return reply
    link = await links.get(owner, request.link, _Link)
    team = await team_news(service, owner, request.team_place)
    if outgoing.end > link.sent or team.place.positions != request.team_place.positions:
        async with store.transaction():
            link = await links.get(owner, request.link, _Link)
            team_sent = {name: max(one, link.team_sent.get(name, START)) for name, one in team.place.positions.items()}
            sent = max(link.sent, outgoing.end)
            await links.save(owner, request.link, replace(link, sent=sent, team_sent=link.team_sent | team_sent))
    lines = [replace(line, owner=LOCAL_OWNER) if isinstance(line, ThreadLine) else line for line in outgoing.lines]
    reply = Reply(owner=owner, mark=link.mark, lines=lines, position=str(outgoing.end), team=team, refusal=no_room)
    return replace(reply, has_more=outgoing.has_more or team.has_more, remaining=remaining)


async def wait_for_news(
    service: Service, owner: str, request: Request, has_ended: Callable[[], Awaitable[bool]]
) -> Reply:
    links, received = service.store.links, _position(request)
    deadline, teams = time.monotonic() + LONGEST_WAIT_SECONDS, await service.store.teams.of(owner)
    authors = {share.author for share in await service.store.teams.shares(teams)}
    with service.news.of([owner, *teams, *authors]) as news:
        while time.monotonic() < deadline and not await has_ended():
            if news.is_set():
                news.clear()
                has_changes = await links.has_changes(owner, request.link, received)
                has_changes = has_changes or await has_team_news(service, owner, request.team_place)
                if has_changes or await _difference_in_forgetting(service, owner, request):
                    return Reply(owner=owner, has_more=True)
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_BETWEEN_CHECKS):
                    await news.wait()
    return Reply(owner=owner)


async def _difference_in_forgetting(service: Service, owner: str, request: Request) -> Reply | None:
    """A machine that has not carried out a forget request could send back what it removed."""
    here, there = await service.store.links.forget_keys(owner), set(request.forget_keys)
    if here == there:
        return None
    lacking = await stored_requests(service.store, owner, here - there)
    return Reply(owner=owner, forget=lacking, forget_wanted=sorted(there - here))


def _position(request: Request) -> Position:
    if len(request.received) > 18 or len(request.mark) > 64 or not (request.received or "0").isdecimal():
        raise DamagedError("its position makes no sense")
    return Position(int(request.received or 0))


def _as_owners(lines: list[Line], owner: str) -> list[Line]:
    """Whatever owner a line names, it is the token's."""
    try:
        check_batch(lines)
    except RethreadError as error:
        raise DamagedError(str(error)) from error
    # Owners share the server's logical time. Pushed to a fixed limit, it would put every later write past that.
    times = (getattr(line, name, None) or 0 for line in lines for name in ("logical_time", "renamed_at", "branched_at"))
    if max(times, default=0) > time.time() + _FURTHEST_AHEAD_SECONDS:
        raise DamagedError("its time is too far in the future")
    return [replace(_with_short_labels(line), owner=owner) if isinstance(line, ThreadLine) else line for line in lines]


def _with_short_labels(line: ThreadLine) -> ThreadLine:
    """These can change with no entry in the log, from which a quota is counted."""
    return replace(line, **{name: getattr(line, name)[:_LONGEST_LABEL] for name in ("client", "remote", "branch")})
