"""An open store, and what a service does with all of one owner's threads."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from os import PathLike
from pathlib import Path
from typing import Unpack

from ...clients.messages.provider import Provider
from ...storage.records import LOCAL_OWNER
from ...storage.teams.names import check_own
from ..calls.access import Access
from ..calls.call import Call
from ..calls.request import Request
from ..history.search import SearchView
from ..history.threads import ThreadView, recent_threads, view_threads
from ..names import check_owner
from ..service import Service, open_service
from ..settings import Settings
from ..sync.upkeep import syncing
from ..tools.catalogue import TOOLS
from ..window.originals import Originals
from .searching import SearchOptions, search
from .thread import Reach, Thread, check_count

Folder = str | PathLike[str] | None


@asynccontextmanager
async def service_in(folder: Folder, settings: Settings | None) -> AsyncIterator[Service]:
    async with open_service(Path(folder).expanduser() if folder else None, settings) as service, syncing(service):
        yield service


class Rethread:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._originals = Originals()

    @staticmethod
    @asynccontextmanager
    async def open(folder: Folder = None, *, settings: Settings | None = None) -> AsyncIterator["Rethread"]:
        """Open the store in `folder`; by default the one that the server and the command use."""
        async with service_in(folder, settings) as service:
            yield Rethread(service)

    def thread(
        self,
        name: str,
        *,
        context_window: int | None = None,
        owner: str = LOCAL_OWNER,
        reach: Reach = "thread",
        provider: Provider | None = None,
    ) -> Thread:
        """Its tools reach itself, its ancestors and its subagents; with `reach="all"`, every thread of `owner`."""
        checked = TOOLS["append_history"].check({"messages": [], "thread": name, "context_window": context_window})
        check_own(checked["thread"] or "")
        return Thread(
            self._service, self._originals, checked["thread"] or "", checked["context_window"], owner, reach, provider
        )

    async def threads(
        self, *, owner: str = LOCAL_OWNER, limit: int = 100, after: ThreadView | None = None
    ) -> list[ThreadView]:
        """The latest first. For the next page, pass the last one as `after`."""
        access = self._access(owner)
        last = after and await access.store.threads.named(owner, after.name)
        before = after and (after.updated_at, last.id if last else 0)
        found, _ = await recent_threads(access, check_count("limit", limit), None, before=before)
        return await view_threads(access, found)

    async def search(self, query: str, *, owner: str = LOCAL_OWNER, **options: Unpack[SearchOptions]) -> SearchView:
        """In all of an owner's threads."""
        return await search(Call(self._access(owner)), query, options)

    async def forget(self, *, owner: str) -> None:
        """Remove all of an owner's threads for good."""
        from ..data.forgetting import forget  # which loads the search index
        from ..data.targets import Target

        await forget(self._service, Target(owner=check_owner(owner)))

    def _access(self, owner: str) -> Access:
        return Access(self._service, Request(owner=check_owner(owner)))
