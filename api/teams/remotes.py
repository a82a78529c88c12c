"""Shared projects whose git remote changes."""

from collections.abc import Collection, Sequence

from ...storage.archive.lines import ThreadLine
from ...storage.reach import Reach
from ...storage.records import LOCAL_OWNER
from ...storage.store import Store
from ...storage.teams.rows import Share
from ..service import Service
from ..sync.membership import new_remotes, project_name
from ..wording import listed

OUTGROWN = "A shared project's folder now holds what may be another project, so its new threads are not shared."


async def take_back_shares(store: Store, owner: str, arriving: Sequence[ThreadLine]) -> None:
    """Before a server stores these threads. An older one shows that a share followed to another project's remote."""
    arriving = [one for one in arriving if one.remote and one.mode != "chat"]
    for share in await _shares_of(store, owner) if arriving else ():
        is_older = any(one.remote == share.project and one.created_at < share.began_at for one in arriving)
        if is_older and share.project != share.first_project:
            await store.of_owner(share.team).teams.unshare(share, since=share.began_at)


async def follow_remotes(store: Store, owner: str, arrived: Sequence[ThreadLine]) -> None:
    """Once a server has stored these threads."""
    remotes = {one.remote for one in arrived if one.remote and one.checkout and one.is_described}
    shares = await _shares_of(store, owner) if remotes else []
    if shares and remotes - {share.project for share in shares}:
        threads = await store.within(Reach(owner=owner)).threads.all()
        for share in shares:
            for remote, began_at in new_remotes(threads, [share.project], share.began_at).items():
                await store.of_owner(share.team).teams.extend(share, remote, began_at)


async def _shares_of(store: Store, author: str) -> list[Share]:
    teams = await store.teams.of(author)
    return [share for share in await store.teams.shares(teams) if share.author == author] if teams else []


async def outgrown_shares(service: Service, owner: str | None, shared: Collection[str]) -> str:
    """Says which shared folders' new threads are not shared, if any. A chat does not know a folder's remote."""
    threads = await service.store.within(Reach(owner=owner or LOCAL_OWNER)).threads.all() if shared else []
    folders = {thread.project for thread in threads if project_name(thread) in shared}
    in_order = sorted(
        (one for one in threads if one.last_item and one.mode != "chat"), key=lambda thread: thread.created_at
    )
    latest = {one.project: project_name(one) for one in in_order if one.project in folders}
    commands = [f'{folder}: rethread share "{name}"' for folder, name in latest.items() if name not in shared]
    lead = f"{OUTGROWN} To share them:"
    return lead + listed(commands) if commands else ""
