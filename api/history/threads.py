"""Listing threads, each with enough of its name for a command to find it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from msgspec import Struct

from ...clients import CLIENTS
from ...compaction.text import common_start
from ...storage.errors import RethreadError, StaleError
from ...storage.items import Selection
from ...storage.records import Mode, Relation, Thread
from ...storage.teams.names import author_of, folder_name
from ...storage.threads import title_from
from ..calls.access import Access
from ..calls.call import Call
from ..names import GENERATED_NAME, SHORT_NAME_LENGTH

UNTITLED = "untitled"


class ThreadView(Struct, frozen=True):
    name: str
    short_name: str  # enough of the name for a command to find this thread
    title: str
    client: str
    project: str
    relation: Relation | None
    windows: int
    size: int
    created_at: float
    updated_at: float
    author: str = ""  # the teammate who shared it, if it is not the user's
    continues: str = ""  # the short name of the thread that it picked up


async def recent_threads(
    access: Access,
    limit: int,
    project: str | None,
    client: str | None = None,
    before: tuple[float, int] | None = None,
    period: Selection | None = None,
) -> tuple[list[Thread], bool]:
    """Latest first, and whether more follow. None stands for every project, or client."""
    threads = access.store.threads
    found = await threads.recent(
        access.owner, project=project, client=client, limit=limit + 1, before=before, period=period
    )
    return found[:limit], len(found) > limit


def client_names() -> list[str]:
    """What threads can be listed by. One of no client goes by its mode."""
    return sorted([*(client.name for client in CLIENTS), *get_args(Mode)])


async def count_threads(access: Access) -> list[tuple[str, str, int]]:
    """By project and client."""
    folders, counts = await _own_folders(access), Counter[tuple[str, str]]()
    for project, client, count in await access.store.threads.counts(access.owner):
        counts[folders.get(project, project), client] += count
    return [(*both, count) for both, count in counts.items()]


async def _own_folders(access: Access) -> dict[str, str]:
    """A teammate's project is a remote or a name. For each, the folder in which the user last worked on it."""
    own = await access.own_store.threads.projects(access.owner) if access.reach.teams else []
    folders = {name: folder for folder, remote in reversed(own) for name in (folder_name(folder), remote) if name}
    return folders | {folder: folder for folder, _ in own}


async def threads_starting_with(access: Access, prefix: str) -> list[Thread]:
    return await access.store.threads.starting_with(access.owner, prefix)


async def view_threads(access: Access, threads: Sequence[Thread]) -> list[ThreadView]:
    names = await access.store.threads.names(access.owner) if threads else []
    # A subagent that extends its parent's name does not make that parent's prefix ambiguous.
    names = [name for name in names if "/" not in name]
    parents = {thread.id: thread.parent_id or 0 for thread in threads if thread.relation == "continued"}
    earlier = await access.store.threads.get_many(parents.values()) if parents else {}
    folders = await _own_folders(access) if any(author_of(thread.name) for thread in threads) else {}
    return [
        ThreadView(
            name=thread.name,
            short_name=_short_name(thread.name, names),
            title=thread.title or UNTITLED,
            client=thread.client or thread.mode,
            project=folders.get(thread.project, thread.project),
            relation=thread.relation,
            windows=thread.window,
            size=thread.size,
            created_at=thread.created_at,
            updated_at=thread.updated_at,
            author=author_of(thread.name),
            continues=_short_name(parent.name, names) if (parent := earlier.get(parents.get(thread.id, 0))) else "",
        )
        for thread in threads
    ]


async def set_title(call: Call, title: str) -> Thread:
    """Give it a title that capture leaves alone. A program finds its threads by name, so their titles may repeat."""
    chosen = _checked_title(call, title)
    async with call.writing() as thread:
        thread.title, thread.renamed_at = chosen, await call.store.log.tick()
        await call.store.threads.save(thread)
        return thread


def _checked_title(call: Call, title: object) -> str:
    if not isinstance(title, str) or not (chosen := title_from(call.store.packer.clean(title)[0])):
        raise RethreadError("A title must be text, and cannot be empty. Nothing changed.")
    return chosen


async def rename_thread(call: Call, title: str, *, seen: str | None = None, may_repeat: bool = False) -> Thread:
    """For a person, who finds a thread by its title. `seen` is the title that the user saw.

    The title that a thread had before `may_repeat` another's, since many threads begin with the same words.
    """
    threads, chosen = call.store.threads, _checked_title(call, title)
    async with call.writing() as thread:
        if seen not in (None, thread.title or UNTITLED) or (thread.renamed_at and thread.title == chosen):
            raise StaleError(f"Nothing changed, because the thread is called {thread.title!r} by now.")
        own = await call.access.own_store.threads.ids(thread.owner, project=thread.project)
        others = await threads.get_many({*own} - {thread.id})
        taken = next((one for one in others.values() if (one.title or "").casefold() == chosen.casefold()), None)
        if taken and not may_repeat:
            raise RethreadError(f"{taken.title!r} is the title of {taken.name} already. Choose another.")
        return await set_title(call, chosen)


async def threads_by_id(access: Access, ids: Sequence[int]) -> dict[int, ThreadView]:
    threads = await access.store.threads.get_many(ids)
    return dict(zip(threads, await view_threads(access, list(threads.values())), strict=True))


def _short_name(name: str, names: Sequence[str]) -> str:
    """A name that somebody chose stays whole. `names` is sorted."""
    if not GENERATED_NAME.fullmatch(name):
        return name
    place = bisect_left(names, name)
    shared = [common_start(name, other) for other in names[max(place - 1, 0) : place + 2] if other != name]
    return name[: max(SHORT_NAME_LENGTH, max(shared, default=0) + 1)]
