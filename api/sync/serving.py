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
from ...storage.records import LOCAL_OWNER
from ..data.forget_requests import stored_requests
from ..data.forgetting import carry_out
from ..data.leftovers import finish_wipe_if_possible
from ..data.restoring import check_batch
from ..service import Service
from .messages import LONGEST_WAIT_SECONDS, DamagedError, Reply, Request

_SECONDS_BETWEEN_CHECKS = 1  # that the machine is still there
_FURTHEST_AHEAD_SECONDS = 20 * 365 * 86400


class _Link(Struct):
    mark: str = ""  # of the last batch from the machine
    sent: Position = START  # the furthest that it was sent. If it has more, this store is a backup


def may_sync(owner: str) -> bool:
    """A token of the local user only reads."""
    return owner != LOCAL_OWNER


async def answer(service: Service, owner: str, request: Request) -> Reply:
    store, received = service.store.of_owner(owner), _position(request)
    links = store.links
    lines = _as_owners(request.lines, owner)
    if not request.link:
        return Reply(owner=owner)
    await carry_out(service, owner, request.forget)
    await finish_wipe_if_possible(store, service.index)  # if a kill cut one short
    restorer = Restorer(store, synced_past=store.tombstones.none())
    batch = await asyncio.to_thread(restorer.prepare, lines) if lines else []

    async def refusal() -> Reply | None:
        if reply := await _difference_in_forgetting(service, owner, request):
            return reply
        link = await links.get(owner, request.link, _Link)
        is_lost = link.mark not in (request.follows, request.mark or request.follows) or link.sent < received
        return Reply(owner=owner, is_lost=True) if is_lost else None

    if batch:
        async with store.transaction():
            link = await links.get(owner, request.link, _Link)
            if link.mark == request.follows and not await refusal():
                async with links.receiving(owner, request.link):
                    await restorer.apply(batch)
                await links.save(owner, request.link, replace(link, mark=request.mark))
    if reply := await refusal():
        return reply
    outbox = Outbox(store, owner, request.link)
    outgoing = await asyncio.to_thread(outbox.batch_after, received)
    is_counted = outgoing.has_more and request.wants_count
    remaining = await asyncio.to_thread(outbox.count_after, outgoing.end) if is_counted else None
    if reply := await _difference_in_forgetting(service, owner, request):  # one may have come meanwhile
        return reply
    link = await links.get(owner, request.link, _Link)
    if outgoing.end > link.sent:
        async with store.transaction():
            link = await links.get(owner, request.link, _Link)
            await links.save(owner, request.link, replace(link, sent=max(link.sent, outgoing.end)))
    lines = [replace(line, owner=LOCAL_OWNER) if isinstance(line, ThreadLine) else line for line in outgoing.lines]
    reply = Reply(owner=owner, mark=link.mark, lines=lines, position=str(outgoing.end))
    return replace(reply, has_more=outgoing.has_more, remaining=remaining)


async def wait_for_news(
    service: Service, owner: str, request: Request, has_ended: Callable[[], Awaitable[bool]]
) -> Reply:
    links, received = service.store.links, _position(request)
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    with service.news.of([owner]) as news:
        while time.monotonic() < deadline and not await has_ended():
            if news.is_set():
                news.clear()
                has_changes = await links.has_changes(owner, request.link, received)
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
    return [replace(line, owner=owner) if isinstance(line, ThreadLine) else line for line in lines]
