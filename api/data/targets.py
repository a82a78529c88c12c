"""The part of the store that `forget` or `export` is about."""

import math
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ...clients import CLIENTS, client_named
from ...clients.reading.jsonl import UNREADABLE_FILE
from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER, Note, Thread
from ...storage.store import Store
from ...storage.teams.names import check_own
from ..dates import parse_cutoff
from ..names import check_path, thread_by_prefix
from ..projects.folders import project_of, project_of_transcript
from ..service import Service


class Target(Struct, frozen=True, kw_only=True):
    """Some items, or one note of a thread or a project, or else all that lies in a scope. None does not restrict."""

    items: tuple[int, ...] = ()
    note: str | None = None
    owner: str | None = None
    project: str | None = None
    thread: Thread | None = None
    before: float | None = None
    # For another machine's request: the threads of the scope, and those that go whatever `before` says.
    thread_ids: frozenset[int] | None = None
    whole: frozenset[int] = frozenset()
    cut_notes: dict[Note, str] | None = None  # or what is left of the versions that a secret began in


async def choose(
    service: Service,
    *,
    items: tuple[int, ...] = (),
    thread: str | None = None,
    folder: Path | None = None,
    before: str | None = None,
    note: str | None = None,
    owner: str | None = None,
    widens: bool = False,
    exact: bool = False,
) -> Target:
    """A target from a command's arguments. An empty one, as from an unset shell variable, never means everything.

    Only with `widens` does a folder that is no project stand for the repository around it.
    With `exact`, the start of a name does not stand for its thread.
    """
    if items and any(given is not None for given in (thread, folder, before, note, owner)):
        raise RethreadError("Item ids go alone. Drop them, or the other options.")
    if thread is not None and folder is not None:
        raise RethreadError("Give --thread or --project, not both.")
    if note is not None and ((thread is None and folder is None) or before is not None):
        raise RethreadError("--note goes with --thread, or for a shared note with --project, and without --before.")
    holders = (item.thread_id for item in (await service.store.items.get_many(items)).values())
    for name in (thread, note, *(one.name for one in (await service.store.threads.get_many(holders)).values())):
        check_own(name or "")
    threads = await service.store.threads.all()
    return Target(
        items=items,
        note=None if note is None else check_path(note),
        owner=owner,
        project=None if folder is None else _project(folder, threads, widens),
        thread=None if thread is None else await _thread(service.store, thread, owner, threads, exact),
        before=None if before is None else _cutoff(before),
    )


def _cutoff(before: str) -> float:
    """All that is stored came before now, whatever the clock says."""
    return math.inf if before.strip().lower() == "now" else parse_cutoff("--before", before)


async def threads_in(store: Store, target: Target) -> list[int]:
    """The threads of a scope, with their subagents."""
    if target.thread_ids is not None:
        return await store.threads.with_subagents(target.thread_ids)
    threads = [target.thread] if target.thread else await store.threads.all()
    return await store.threads.with_subagents(
        thread.id
        for thread in threads
        if target.owner in (None, thread.owner) and target.project in (None, thread.project)
    )


async def catch_up(service: Service, target: Target, seconds: float = math.inf) -> str:
    """Read a named thread's transcripts to their ends, or say why not. Given `seconds`, it waits for no writer."""
    ids = await threads_in(service.store, target) if target.thread else target.whole
    deadline, warning = time.monotonic() + seconds, ""
    for thread in (await service.store.threads.get_many(ids)).values():
        if thread.mode == "followed":
            client = client_named(thread.client)
            progress = await service.follower.catch_up(client, thread.name, deadline, with_subagents=True)
            warning = warning or progress.warning
    return warning


async def read_project(service: Service, target: Target) -> None:
    """Store all that the clients have of a project that goes whole, so that no clock is needed to keep it out."""
    if target.note is not None:
        return
    if target.project is None or target.before not in (None, math.inf) or target.owner not in (None, LOCAL_OWNER):
        return
    for client in CLIENTS:
        for path in client.reader.transcripts():
            if project_of_transcript(client.reader, path) == target.project:
                with suppress(*UNREADABLE_FILE):
                    await service.capture.read(client, path)


async def _thread(store: Store, prefix: str, owner: str | None, threads: list[Thread], exact: bool) -> Thread:
    owners = sorted({thread.owner for thread in threads if prefix and thread.name.startswith(prefix.strip())})
    if owner is None and len(owners) > 1:
        raise RethreadError(f"Several owners have such a thread: {', '.join(owners)}. Choose one with --owner.")
    owner = next(iter(owners), LOCAL_OWNER) if owner is None else owner
    return await thread_by_prefix(store, prefix, owner, exact=exact)


def project_around(folder: str) -> str:
    """A mistyped or deleted folder must not stand for the repository above it."""
    return project_of(folder) if Path(folder).is_dir() else folder


def _project(folder: Path, threads: list[Thread], widens: bool) -> str:
    """As `threads` shows it, even if it is gone, on another machine, or has since become part of a repository."""
    stored = {Path(thread.project): thread.project for thread in threads if thread.project}
    named = str(folder.resolve())
    storable = named.encode(errors="replace").decode()
    return stored.get(folder) or stored.get(Path(storable)) or (project_around(named) if widens else storable)
