"""Knowing when there is something new to show."""

from ...storage.changes import Position
from ..calls.access import Access
from ..calls.opening import catch_up_family, open_call


async def latest_change(access: Access, following: str | None) -> Position:
    """It differs after any change to the store. What that thread's transcripts have gained is read first."""
    if following and await access.store.threads.named(access.owner, following):
        await catch_up_family(await open_call(access, following))
    return await access.store.log.head()
