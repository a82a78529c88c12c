"""Taking a message of the user's out of hints and recaps, which keep those that read as rules."""

import time

from ...storage.errors import RethreadError, StaleError
from ...storage.records import Decision, Item
from ..calls.access import Access
from ..names import no_such_item


async def set_unpinned(access: Access, item_id: int, *, is_unpinned: bool) -> Item:
    """The message itself stays as it is, so search and `read_history` still give it."""
    store = access.store
    async with store.transaction():
        if not (item := await store.items.get(item_id)):
            raise no_such_item(item_id)
        if (item.role, item.kind) != ("user", "message"):
            raise RethreadError(f"#{item_id} is not a message from the user. `rethread forget` removes any item.")
        if (item_id in await store.decisions.unpinned([item.thread_id])) == is_unpinned:
            raise StaleError(f"#{item_id} is {'unpinned already' if is_unpinned else 'not unpinned'}.")
        kind, at = "drop_constraint" if is_unpinned else "update_constraint", time.time()
        await store.decisions.add(
            Decision(
                0, item.thread_id, kind, "", at=at, after_item=item_id, source_item=item_id, by_user=True, scope="pin"
            )
        )
    return item


async def unpinned_messages(access: Access, project: str | None) -> list[Item]:
    """None stands for every project."""
    store = access.store
    ids = await store.decisions.unpinned(await store.threads.ids(access.owner, project=project))
    return list((await store.items.get_many(ids)).values())
