"""One request to the library: who makes it, and for which thread."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from msgspec import Struct

from ..clients import CLIENTS, UNKNOWN_CLIENT, client_named
from ..clients.base import Client, Identity
from ..compaction.text import byte_length, show_call
from ..storage.errors import BusyError, RethreadError
from ..storage.records import LOCAL_OWNER, Span, Thread
from ..storage.store import Store
from .following import Progress
from .projects import project_of, working_folder
from .service import Service

REPLY_BYTES = 10_000
MOST_REPLY_BYTES = 40_000
MOST_NAME_BYTES = 200

ONLY_APPENDED = "Over HTTP no transcript is read: new history arrives only by append_history."

_LONG_ARGUMENT_BYTES = 40
_CATCH_UP_SECONDS = 3.0
_SECONDS_BETWEEN_LOOKS = 0.02

Report = Callable[[int, int, str], Awaitable[None]]


class Call(Struct, kw_only=True):
    service: Service
    owner: str = LOCAL_OWNER
    client: Client = UNKNOWN_CLIENT
    remote: bool = False  # a remote caller never makes us read a local file
    max_bytes: int = REPLY_BYTES
    report: Report | None = None  # for progress
    patience: float = _CATCH_UP_SECONDS
    hurried: bool = False  # its writes raise BusyError sooner than wait for another process
    default_name: str | None = None  # the thread to use when the call names none
    folder: str = ""  # where the caller works, if it says
    # Set by `resolve`.
    name: str | None = None
    named_by_caller: bool = False
    lineage: list[Span] = []  # empty while the thread does not exist
    progress: Progress | None = None
    opened: bool = False

    @property
    def store(self) -> Store:
        return self.service.store

    @property
    def thread(self) -> Thread | None:
        return self.lineage[0].thread if self.lineage else None

    @property
    def project(self) -> str:
        """A chat, or a remote caller, is in no folder of ours."""
        if self.thread:
            return self.thread.project
        return "" if self.remote or self.client.is_chat else project_of(self.folder or working_folder())

    async def resolve(self, name: str | None = None, identity: Identity | None = None) -> None:
        """Settle on the thread: the one named, else the one the client identified, else the default."""
        if name and not (identity and identity.name == name):
            self.name, self.named_by_caller = check_name(name), True
        elif identity:
            await self._follow_caller(identity)
            return
        elif self.default_name:
            self.name = check_name(self.default_name)
        if self.name:
            thread, self.progress = await self.find(self.name)
            await self._enter(thread)

    async def find(self, name: str) -> tuple[Thread | None, Progress | None]:
        """A thread by name, caught up with its transcript if it has one."""
        thread = await self.store.threads.named(self.owner, name)
        if self.remote or (thread and thread.mode != "followed"):
            return thread, None
        client = client_named(thread.client) if thread else next((c for c in CLIENTS if c.locate(name)), None)
        if client is None:
            return None, None
        progress = await self.service.follower.catch_up(client, name, self._deadline())
        if progress.changed or thread is None:
            thread = await self.store.threads.named(self.owner, name)
        return thread, progress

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
        thread = await self.store.threads.named(self.owner, name) or await self._new_followed(name, self.progress)
        if not self.progress.behind and not self.progress.excluded and await self.service.arrivals.is_awaiting(thread):
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            await self._follow_caller(identity)
        else:
            await self._enter(thread)

    async def _new_followed(self, name: str, progress: Progress) -> Thread:
        """While another process holds the write lock, an empty thread that is not stored stands in."""
        client, project, now = self.client.name, self.project, time.time()
        try:
            async with self.store.transaction(hurried=True):
                return await self.store.threads.ensure(
                    self.owner, name, mode="followed", client=client, project=project
                )
        except BusyError:
            progress.behind = progress.locked_out = True
            return Thread(0, self.owner, name, "followed", client, project, created_at=now, updated_at=now)

    async def _enter(self, thread: Thread | None) -> None:
        self.lineage = await self.store.threads.lineage(thread) if thread else []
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
                thread = thread or await self._open_thread()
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
