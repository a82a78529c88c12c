"""Settling which thread a call is about, and first reading what its transcript has gained."""

import asyncio
import time

from ...clients import CLIENTS, client_named
from ...clients.base import Identity
from ...storage.errors import BusyError, RethreadError
from ...storage.records import LOCAL_OWNER, Span, Thread
from ..capture.following import Progress
from ..names import check_name, thread_by_prefix
from ..service import Service
from .access import Access
from .call import Call

_SECONDS_BETWEEN_LOOKS = 0.02


async def open_call(access: Access, name: str | None = None) -> Call:
    """On the thread that is named, else on the request's default, else on none."""
    if not (chosen := name or access.request.default_name):
        return Call(access)
    chosen = check_name(chosen)
    thread, progress = await find_thread(access, chosen)
    return Call(access, chosen, await _lineage(access, thread) if thread else [], progress, named_by_caller=bool(name))


async def open_by_prefix(access: Access, prefix: str | None, *, exact: bool = False) -> Call:
    """On the thread whose name starts so; with no prefix, on the project's latest."""
    if prefix is not None:
        thread = await thread_by_prefix(access.store, prefix, access.owner, exact=exact)
        return await open_call(access, thread.name)
    latest = await access.own_store.threads.recent(access.owner, project=access.project, limit=1)
    if not latest:
        raise RethreadError(f"{access.project} has no threads. Name one from `rethread threads --all`.")
    return await open_call(access, latest[0].name)


async def open_identified(service: Service, access: Access, identity: Identity) -> Call:
    """On the thread that the client says is calling. The call's reach moves to that thread's project."""
    request, name = access.request, check_name(identity.name)
    while True:
        progress = await access.follower.catch_up(
            request.client, name, _deadline(access), transcript=identity.transcript, is_calling=True
        )
        thread = await service.store.threads.named(access.owner, name)
        thread = thread or await _new_followed(service, access, name, progress)
        if progress.behind or progress.excluded or not await service.late_writes.is_awaiting(thread):
            break
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    access = Access(service, request, calling=thread)
    return Call(access, name, await _lineage(access, thread), progress)


async def find_thread(access: Access, name: str) -> tuple[Thread | None, Progress | None]:
    """A thread by name, caught up with its transcript if it has one."""
    thread = await access.store.threads.named(access.owner, name)
    if thread is None:
        await access.admit(name)
    if access.request.remote or access.owner != LOCAL_OWNER or (thread and thread.mode != "followed"):
        return thread, None
    client = client_named(thread.client) if thread else next((c for c in CLIENTS if c.reader.locate(name)), None)
    if client is None:
        return None, None
    progress = await access.follower.catch_up(client, name, _deadline(access))
    if progress.changed or thread is None:
        thread = await access.store.threads.named(access.owner, name)
    return thread, progress


async def catch_up_family(call: Call) -> None:
    """Catch up on ancestors and subagents too, for an operation that covers them."""
    deadline = _deadline(call.access)
    for span in call.lineage:
        if span.thread.mode == "followed" and not call.access.request.remote:
            client, name = client_named(span.thread.client), span.thread.name
            progress = await call.access.follower.catch_up(client, name, deadline, with_subagents=True)
            if progress.warning and not call.warning:
                call.progress = progress


async def _new_followed(service: Service, access: Access, name: str, progress: Progress) -> Thread:
    """While another process holds the write lock, an empty thread that is not stored stands in."""
    store, client, project, now = service.store, access.request.client.name, access.project, time.time()
    try:
        async with access.store.transaction(fail_fast=True):
            return await store.threads.ensure(access.owner, name, mode="followed", client=client, project=project)
    except BusyError:
        progress.behind = progress.locked_out = True
        return Thread(0, access.owner, name, "followed", client, project, created_at=now, updated_at=now)


async def _lineage(access: Access, thread: Thread) -> list[Span]:
    threads = access.store.threads
    if thread.relation == "subagent":  # the user may have spoken to its root since
        for span in (await threads.lineage(thread))[1:]:
            await find_thread(access, span.thread.name)
    return await threads.lineage(access.request.resized(thread))


def _deadline(access: Access) -> float:
    return time.monotonic() + access.request.catch_up_seconds
