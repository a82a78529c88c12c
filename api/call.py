"""One request to the library: who makes it, and for which thread."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..clients import CLIENTS, UNKNOWN_CLIENT, client_named
from ..clients.base import Client, Identity
from ..compaction.text import byte_length, show_call
from ..storage.errors import BusyError, RethreadError
from ..storage.reach import Reach
from ..storage.records import LOCAL_OWNER, Span, Thread
from ..storage.search.query import Results, Search
from ..storage.store import Store
from .capture.following import Progress
from .projects import project_of, working_folder
from .reach import ONLY_PROJECT, ONLY_THREAD, project_of_transcript
from .service import Service
from .window.recollection import Recollection

REPLY_BYTES = 10_000
MOST_REPLY_BYTES = 40_000
MOST_NAME_BYTES = 200

ONLY_APPENDED = "Over HTTP no transcript is read: new history arrives only by append_history."

_LONG_ARGUMENT_BYTES = 40
_CATCH_UP_SECONDS = 3.0
_SECONDS_BETWEEN_LOOKS = 0.02

Report = Callable[[int, int, str], Awaitable[None]]


class Call(Struct, kw_only=True, dict=True):
    """An operation works through `store`, `search` and `recollection`, which hold only what its caller may reach."""

    service: Service
    owner: str = LOCAL_OWNER
    client: Client = UNKNOWN_CLIENT
    remote: bool = False  # a remote caller never makes us read a local file
    max_bytes: int = REPLY_BYTES
    report: Report | None = None  # for progress
    patience: float = _CATCH_UP_SECONDS
    hurried: bool = False  # its writes raise BusyError sooner than wait for another process
    default_name: str | None = None  # the thread to use when the call names none
    is_confined: bool = False  # to that thread, its ancestors and its subagents
    folder: str = ""  # where the caller works, if it says
    context_window: int | None = None  # of the caller's own thread, which another model may have begun
    # Set by `resolve`.
    name: str | None = None
    named_by_caller: bool = False
    lineage: list[Span] = []  # empty while the thread does not exist
    progress: Progress | None = None
    opened: bool = False
    is_narrowed: bool = False  # the reply would cover more but for the caller's reach

    @cached_property
    def reach(self) -> Reach:
        if self.client.is_preapproved and self.service.settings.privacy.reach == "project":
            project = project_of(working_folder())
            return Reach(owner=self.owner, is_narrow=True, project=project, thread=self.default_name or "")
        return Reach(owner=self.owner, is_narrow=self.is_confined, thread=self.default_name or "")

    @cached_property
    def store(self) -> Store:
        return self.service.store.within(self.reach)

    @property
    def recollection(self) -> Recollection:
        return self.service.recollection.within(self.store)

    async def search(self, search: Search) -> Results:
        if self.reach.is_narrow and search.thread_ids is None:
            search = replace(search, thread_ids=await self.store.threads.ids(self.owner))
        return await self.service.index.search(search)

    @property
    def thread(self) -> Thread | None:
        return self.lineage[0].thread if self.lineage else None

    @property
    def is_overheard(self) -> bool:
        """Whether the user's words come to us by a transcript, so that any in a call are only the model's."""
        return self.client.is_preapproved and not self.remote

    @property
    def project(self) -> str:
        """A chat, or a remote caller, is in no folder of ours."""
        if self.thread:
            return self.thread.project
        if self.remote or self.client.is_chat:
            return ""
        return project_of(self.folder) or self.reach.project or project_of(working_folder())

    async def resolve(self, name: str | None = None, identity: Identity | None = None) -> None:
        """Settle on the thread: the one named, else the one the client identified, else the default.

        `identity` moves the reach to that thread's project, so one that a model could have made must pass `admit`.
        """
        if identity:
            await self._follow_caller(identity)
            if not name or name == identity.name:
                return
        if name:
            self.name, self.named_by_caller = check_name(name), True
        elif self.default_name:
            self.name = check_name(self.default_name)
        if self.name:
            thread, self.progress = await self.find(self.name)
            await self._enter(thread)

    async def find(self, name: str) -> tuple[Thread | None, Progress | None]:
        """A thread by name, caught up with its transcript if it has one."""
        thread = await self.store.threads.named(self.owner, name)
        if thread is None:
            await self.admit(name)
        if self.remote or self.owner != LOCAL_OWNER or (thread and thread.mode != "followed"):
            return thread, None
        client = client_named(thread.client) if thread else next((c for c in CLIENTS if c.locate(name)), None)
        if client is None:
            return None, None
        progress = await self.service.follower.catch_up(client, name, self._deadline())
        if progress.changed or thread is None:
            thread = await self.store.threads.named(self.owner, name)
        return thread, progress

    async def admit(self, name: str, transcript: Path | None = None) -> None:
        """Refuse a thread unless it is in reach, or will be once it is made or read from its transcript."""
        reach = self.reach
        if not reach.is_narrow or name == reach.thread or await self.store.threads.named(self.owner, name):
            return
        if reach.project and not await self.service.store.threads.named(self.owner, name):
            files = [(client, path) for client in CLIENTS for path in client.locate(name)]
            files += [(self.client, transcript)] if transcript and transcript.exists() else []
            if all(project_of_transcript(*file) == reach.project for file in files):
                return
        raise RethreadError(f"The thread {name!r} is out of reach. {self._widening}")

    @property
    def _widening(self) -> str:
        return ONLY_THREAD if self.is_confined else ONLY_PROJECT

    async def catch_up_family(self) -> None:
        """Catch up on ancestors and subagents too, for an operation that covers them."""
        deadline = self._deadline()
        for span in self.lineage:
            if span.thread.mode == "followed" and not self.remote:
                client, name = client_named(span.thread.client), span.thread.name
                progress = await self.service.follower.catch_up(client, name, deadline, with_subagents=True)
                if progress.warning and not (self.progress and self.progress.warning):
                    self.progress = progress

    async def _follow_caller(self, identity: Identity) -> None:
        self.name = name = check_name(identity.name)
        self.progress = await self.service.follower.catch_up(
            self.client, name, self._deadline(), transcript=identity.transcript, is_calling=True
        )
        thread = await self.service.store.threads.named(self.owner, name)
        thread = thread or await self._new_followed(name, self.progress)
        if not self.progress.behind and not self.progress.excluded and await self.service.arrivals.is_awaiting(thread):
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            await self._follow_caller(identity)
        else:
            self.reach = replace(self.reach, project=thread.project or self.reach.project, thread=name)
            self.store = self.service.store.within(self.reach)
            await self._enter(thread)

    async def _new_followed(self, name: str, progress: Progress) -> Thread:
        """While another process holds the write lock, an empty thread that is not stored stands in."""
        client, project, now = self.client.name, self.project, time.time()
        try:
            async with self.store.transaction(hurried=True):
                return await self.service.store.threads.ensure(
                    self.owner, name, mode="followed", client=client, project=project
                )
        except BusyError:
            progress.behind = progress.locked_out = True
            return Thread(0, self.owner, name, "followed", client, project, created_at=now, updated_at=now)

    def _sized(self, thread: Thread) -> Thread:
        """The next write stores the size, so that a read need not wait for the lock."""
        if thread.mode == "fed" and thread.name == self.default_name:
            thread.resize(self.context_window)
        return thread

    async def _enter(self, thread: Thread | None) -> None:
        self.lineage = await self.store.threads.lineage(self._sized(thread)) if thread else []
        if thread and thread.relation == "subagent":  # the user may have spoken to its root since
            for span in self.lineage[1:]:
                await self.find(span.thread.name)
            self.lineage = await self.store.threads.lineage(thread)

    def _deadline(self) -> float:
        return time.monotonic() + self.patience

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[Thread]:
        """A transaction, and the thread as it stands in it. A new thread exists only if the block succeeds."""
        if self.remote and self.owner == LOCAL_OWNER:  # or it could put words into a followed thread
            raise RethreadError("This token reads the server's own history, and cannot write. Use another owner's.")
        if self.client.is_chat and self.named_by_caller and not self.thread:
            raise RethreadError(
                f"No thread is named {self.name!r}. In a chat the server names threads: pass the name from an "
                "earlier reply in this chat, or leave `thread` out to get one."
            )
        before = (self.name, self.lineage, self.opened)
        try:
            async with self.store.transaction(hurried=self.hurried):
                thread = self.thread and await self.store.threads.get(self.thread.id)
                thread = self._sized(thread or await self._open_thread())
                self.lineage = [Span(thread), *self.lineage[1:]]
                yield thread
        except BaseException:
            self.name, self.lineage, self.opened = before
            raise

    async def _open_thread(self) -> Thread:
        mode = self.thread.mode if self.thread else "chat" if self.client.is_chat else "fed"
        if self.name is None:
            self.name, self.opened = (
                f"{'chat' if self.client.is_chat else 'thread'}-{secrets.token_hex(5)}",
                True,
            )
        elif self.store.packer.clean(self.name)[1]:
            raise RethreadError("That thread name looks like a secret, and names are stored. Choose another.")
        threads = self.store.threads
        return await threads.ensure(self.owner, self.name, mode=mode, client=self.client.name, project=self.project)

    @property
    def footer(self) -> str:
        """What every reply must add: the thread's name where the caller has to keep it, and any staleness."""
        lines = []
        if self.opened:
            lines.append(f'[Opened a new thread. Pass thread="{self.name}" on every call from now on.]')
        elif self.client.is_chat and self.thread:
            lines.append(f'[thread="{self.name}"]')
        if self.is_narrowed and self.reach.is_narrow:
            lines.append(f"[{self._widening}]")
        if self.warning:
            lines.append(f"[{self.warning}]")
        return "".join(f"\n{line}" for line in lines)

    @property
    def warning(self) -> str:
        """Why the stored history may not be the whole of it."""
        if self.remote:
            is_fed = self.thread and self.thread.last_item and self.thread.mode != "followed"
            return "" if is_fed else ONLY_APPENDED
        return self.progress.warning if self.progress else ""

    @property
    def room(self) -> int:
        """The bytes that an operation's own reply may take."""
        return self.max_bytes - byte_length(self.footer)

    def show(self, tool: str, /, **arguments: object) -> str:
        """A follow-up call for the same thread, with the same cap. Long texts are not repeated if room is short."""
        thread = self.name if self.named_by_caller or self.opened else None
        max_bytes = None if self.max_bytes == REPLY_BYTES else self.max_bytes
        arguments |= {"thread": thread, "max_bytes": max_bytes}
        whole = show_call(tool, **arguments)
        texts = {name: value for name, value in arguments.items() if isinstance(value, str) and name != "cursor"}
        long = [name for name, text in texts.items() if byte_length(text) > _LONG_ARGUMENT_BYTES]
        if not long or byte_length(whole) <= self.max_bytes // 2:
            return whole
        return f"{show_call(tool, **arguments | dict.fromkeys(long))}, adding this call's {' and '.join(long)}"


def check_name(name: str) -> str:
    name = name.strip()
    if not name or not name.isprintable() or byte_length(name) > MOST_NAME_BYTES:
        raise RethreadError(f"A thread's name must be printable text of 1 to {MOST_NAME_BYTES} bytes. Choose another.")
    return name
