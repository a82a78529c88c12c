"""A share is of one remote. A folder that gets another may hold another repository, so the share does not follow."""

from collections.abc import Collection

from ...storage.reach import Reach
from ...storage.records import LOCAL_OWNER
from ..service import Service
from ..sync.membership import project_name
from ..wording import listed


async def outgrown_shares(service: Service, owner: str | None, shared: Collection[str]) -> str:
    """Says which shared folders' new threads are not shared, if any. A chat does not know a folder's remote."""
    threads = await service.store.within(Reach(owner=owner or LOCAL_OWNER)).threads.all() if shared else []
    folders = {thread.project for thread in threads if project_name(thread) in shared}
    in_order = sorted(
        (one for one in threads if one.last_item and one.mode != "chat"), key=lambda thread: thread.created_at
    )
    latest = {one.project: project_name(one) for one in in_order if one.project in folders}
    commands = [f'{folder}: rethread share "{name}"' for folder, name in latest.items() if name not in shared]
    lead = "The git remote of a shared project has changed, so its new threads are not shared. To share them:"
    return lead + listed(commands) if commands else ""
