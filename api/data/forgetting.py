"""`rethread forget`: leaving no trace of a target. `preview.py` works out beforehand what will go."""

from ..drafts import delete_abandoned_drafts
from ..service import Service
from .leftovers import finish_wipe, wiping
from .quotes import Quotes
from .removal import plan_removal
from .targets import Target, catch_up, read_project


async def forget(service: Service, target: Target, quotes: Quotes | None = None) -> None:
    """The work is done before the transaction, in which it is only checked. The preview's quotes spare some."""
    store, quotes = service.store, quotes or Quotes()
    await catch_up(service, target)  # or the turns not yet stored would arrive afterwards
    await read_project(service, target)
    async with wiping(store, service.index):
        planned_at = await store.log.head()
        removal = await plan_removal(store, target, quotes)
        await store.forgetting.hash_items(removal)
        async with store.transaction():
            if await store.log.head() != planned_at:
                earlier, removal = removal, await plan_removal(store, target, quotes)
                removal.tombstones, removal.hashed_items = earlier.tombstones | removal.tombstones, earlier.hashed_items
            await store.forgetting.remove(removal)


async def finish_interrupted(service: Service) -> bool:
    """Clear what a killed export or forget left. Says whether a forget was unfinished."""
    delete_abandoned_drafts(service.folder)
    return await finish_wipe(service.store, service.index)
