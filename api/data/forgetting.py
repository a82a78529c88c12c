"""`rethread forget`: leaving no trace of a target. `preview.py` works out beforehand what will go."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from msgspec.structs import replace

from ...storage.forgetting.removal import Removal
from ...storage.records import LOCAL_OWNER
from ...storage.store import Store
from ..drafts import delete_abandoned_drafts
from ..service import Service
from .forget_requests import ForgetRequest, add_rewinds, requests_for, save_request, target_of, tombstones_of
from .leftovers import finish_wipe, wiping
from .quotes import Quotes
from .removal import plan_removal
from .targets import Target, catch_up, read_project


async def forget(service: Service, target: Target, quotes: Quotes | None = None) -> None:
    """The preview's quotes spare some of the work."""

    async def chosen() -> Target:
        return target

    store = await _confined(service.store, target)
    await catch_up(service, target)  # or the turns not yet stored would arrive afterwards
    await read_project(service, target)
    async with wiping(store, service.index), _removing(store, chosen, quotes or Quotes()) as removal:
        requests = await requests_for(store, target, removal)
        for owner, request in requests.items():
            await save_request(store, owner, request)
        removal.synced_for = min(requests) if len(requests) == 1 and removal.owner in requests else ""


async def carry_out(
    service: Service, owner: str, requests: Sequence[ForgetRequest], *, is_joining: bool = False
) -> int:
    """Forget what the owner's other stores have, and say how many of the requests were new.

    A machine that is joining loses only what they name. Its other history was never theirs to forget.
    """
    store, new = service.store.of_owner(owner), 0
    if not requests:
        return 0
    async with wiping(store, service.index):
        for request in requests:
            if await store.links.forget_request(owner, request.key) is not None:
                await save_request(store, owner, request)
                continue
            wanted = replace(request, scope=None) if is_joining else request
            chosen = partial(target_of, store, owner, wanted)
            if owner == LOCAL_OWNER:
                await catch_up(service, await chosen())
            await add_rewinds(store, owner, request)
            async with _removing(store, chosen, Quotes()) as removal:
                if owner == LOCAL_OWNER:  # a server reads no transcript, and needs none of a machine's hashes
                    for key, until in (await tombstones_of(store, wanted)).items():
                        removal.tombstones[key] = max(until, removal.tombstones.get(key, until))
                removal.owner = removal.synced_for = owner
                await save_request(store, owner, request)
            new += 1
    return new


async def _confined(store: Store, target: Target) -> Store:
    """To the target's owner if it has but one, so that the others need not wait."""
    threads = await store.threads.get_many(
        item.thread_id for item in (await store.items.get_many(target.items)).values()
    )
    owners = {thread.owner for thread in (*threads.values(), target.thread) if thread} or {target.owner}
    return store if len(owners) > 1 or (owner := owners.pop()) is None else store.of_owner(owner)


@asynccontextmanager
async def _removing(store: Store, chosen: Callable[[], Awaitable[Target]], quotes: Quotes) -> AsyncIterator[Removal]:
    """The block is part of the transaction. The work is done before that, in which it is only checked."""
    planned_at = await store.log.head()
    removal = await plan_removal(store, await chosen(), quotes)
    await store.forgetting.hash_items(removal)
    async with store.transaction():
        if await store.log.head() != planned_at:
            earlier, removal = removal, await plan_removal(store, await chosen(), quotes)
            removal.tombstones, removal.hashed_items = earlier.tombstones | removal.tombstones, earlier.hashed_items
        yield removal
        await store.forgetting.remove(removal)


async def finish_interrupted(service: Service) -> bool:
    """Clear what a killed export or forget left. Says whether a forget was unfinished."""
    delete_abandoned_drafts(service.folder)
    return await finish_wipe(service.store, service.index)
