"""What one caller may reach. This is the only check of reach, since operations have no other way to the store."""

from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ...clients import CLIENTS
from ...storage.errors import RethreadError
from ...storage.reach import Reach
from ...storage.records import LOCAL_OWNER, Thread
from ...storage.search.query import Results, Search
from ...storage.store import Store
from ...storage.teams.names import RECEIVED
from ..projects.folders import project_of, project_of_transcript, working_folder
from ..service import Service
from ..sync.membership import has_joined
from ..window.conversations import ConversationReader
from .request import Request

ONLY_PROJECT = (
    'Only this project is in reach. The user can widen that by setting privacy.reach = "all" in Rethread\'s '
    "config.toml, and restarting this client."
)
ONLY_THREAD = 'Only this conversation is in reach. The application can widen that with thread(name, reach="all").'


class NotFound(RethreadError):
    """Not in the part of the store that the caller can reach."""


class Access:
    """In its `store`, `search` and `conversations`, a thread out of reach does not exist."""

    def __init__(self, service: Service, request: Request | None = None, calling: Thread | None = None) -> None:
        """The reach is centred on the `calling` thread, so one that a model could have named must pass `admit`."""
        self._service, self._calling = service, calling
        self.request = request or Request()
        self.is_in_person = request is None  # by the command or the viewer
        self.owner = self.request.owner
        self.settings, self.tokens = service.settings, service.tokens
        self.follower, self.rewrites = service.follower, service.rewrites

    @cached_property
    def reach(self) -> Reach:
        request, calling = self.request, self._calling
        by_project = request.client.is_preapproved and self.settings.privacy.reach == "project"
        receives = self.owner == LOCAL_OWNER and not request.remote and has_joined(self._service.folder)
        return Reach(
            owner=self.owner,
            is_narrow=by_project or request.is_confined,
            project=(calling and calling.project) or (project_of(working_folder()) if by_project else ""),
            thread=calling.name if calling else request.default_name or "",
            teams=(RECEIVED,) if receives else request.teams,
        )

    @cached_property
    def store(self) -> Store:
        return self._service.store.within(self.reach)

    @cached_property
    def own_store(self) -> Store:
        """Without what teammates shared."""
        return self._service.store.within(replace(self.reach, teams=())) if self.reach.teams else self.store

    @cached_property
    def conversations(self) -> ConversationReader:
        return self._service.conversations.within(self.store)

    @cached_property
    def project(self) -> str:
        """Where the caller works. A chat, or a remote caller, is in no folder of ours."""
        if self.request.remote or self.request.client.is_chat:
            return ""
        return project_of(self.request.folder) or self.reach.project or project_of(working_folder())

    @property
    def limit_notice(self) -> str:
        """How far the reach goes, and how to widen it. Empty if it is all of the owner's threads."""
        return (ONLY_THREAD if self.request.is_confined else ONLY_PROJECT) if self.reach.is_narrow else ""

    async def search(self, search: Search) -> Results:
        reach = self.reach
        if search.thread_ids is None and (reach.is_narrow or await self._has_copies()):
            search = replace(search, thread_ids=await self.store.threads.ids(self.owner))
        if search.thread_ids is not None:
            search = replace(search, teams=reach.teams)
        superseded = await self.store.projects.superseded(self.owner)
        return await self._service.index.search(replace(search, hidden_notes=superseded))

    async def _has_copies(self) -> bool:
        """Whether a team has any. Only a list of threads tells the index which of them the caller may read."""
        return any(end for _, _, end in await self.store.teams.standing(self.reach.teams))

    async def admit(self, name: str, transcript: Path | None = None) -> None:
        """Refuse a thread unless it is in reach, or will be once it is made or read from its transcript."""
        reach = self.reach
        if not reach.is_narrow or name == reach.thread or await self.store.threads.named(self.owner, name):
            return
        if reach.project and not await self._service.store.threads.named(self.owner, name):
            files = [(client.reader, path) for client in CLIENTS for path in client.reader.locate(name)]
            files += [(self.request.client.reader, transcript)] if transcript and transcript.exists() else []
            if all(project_of_transcript(*file) == reach.project for file in files):
                return
        raise RethreadError(f"The thread {name!r} is out of reach. {self.limit_notice}")

    async def finish_wipe(self) -> None:
        from ..data.leftovers import finish_wipe_if_possible  # which loads too much for a hook

        await finish_wipe_if_possible(self.store, self._service.index)
