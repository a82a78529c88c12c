"""The thread that a call is about, and writing to it."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER, Mode, Span, Thread
from ...storage.store import Store
from ...storage.teams.names import check_own
from ..capture.following import Progress
from ..window.originals import Originals
from .access import Access

ONLY_APPENDED = "Over HTTP no transcript is read: new history arrives only by append_history."


class Call(Struct):
    """`Call(access)` is about no thread. `opening.py` makes those that are about one."""

    access: Access
    name: str | None = None
    lineage: list[Span] = []  # empty while the thread does not exist
    progress: Progress | None = None
    named_by_caller: bool = False
    named_by_us: bool = False  # at its first write
    originals: Originals | None = None  # only the library has them, and only it stores and gets signed fields
    provider_name: str = ""  # of the model that the window goes to, if the program said

    @property
    def store(self) -> Store:
        return self.access.store

    @property
    def thread(self) -> Thread | None:
        return self.lineage[0].thread if self.lineage else None

    @property
    def project(self) -> str:
        return self.thread.project if self.thread else self.access.project

    @property
    def mode(self) -> Mode:
        """That the thread has, or will have once it is written to."""
        return self.thread.mode if self.thread else "chat" if self.access.request.client.is_chat else "fed"

    @property
    def warning(self) -> str:
        """Why the stored history may not be the whole of it."""
        if self.access.request.remote:
            is_fed = self.thread and self.thread.last_item and self.thread.mode != "followed"
            return "" if is_fed or self.access.request.client.is_chat else ONLY_APPENDED
        return self.progress.warning if self.progress else ""

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[Thread]:
        """A transaction, and the thread as it stands in it. A new thread exists only if the block succeeds."""
        request = self.access.request
        if request.remote and request.owner == LOCAL_OWNER:  # or it could put words into a followed thread
            raise RethreadError("This token reads the server's own history, and cannot write. Use another owner's.")
        check_own(self.name or "")
        if request.client.is_chat and self.named_by_caller and not self.thread:
            raise RethreadError(
                f"No thread is named {self.name!r}. In a chat the server names threads: pass the name from an "
                "earlier reply in this chat, or leave `thread` out to get one."
            )
        before = (self.name, self.lineage, self.named_by_us)
        try:
            async with self.store.transaction(fail_fast=request.fail_fast):
                thread = self.thread and await self.store.threads.get(self.thread.id)
                thread = request.resized(thread or await self._create_thread())
                self.lineage = [Span(thread), *self.lineage[1:]]
                yield thread
                if thread.mode == "chat":
                    await self.store.threads.keep_title_distinct(self.lineage[0].thread)
                if request.remote:
                    await self.store.quotas.enforce(request.owner)
        except BaseException:
            self.name, self.lineage, self.named_by_us = before
            raise

    async def _create_thread(self) -> Thread:
        owner, client = self.access.owner, self.access.request.client
        if self.name is None:
            self.name, self.named_by_us = f"{'chat' if client.is_chat else 'thread'}-{secrets.token_hex(5)}", True
        elif self.store.packer.clean(self.name)[1]:
            raise RethreadError("That thread name looks like a secret, and names are stored. Choose another.")
        threads = self.store.threads
        return await threads.ensure(owner, self.name, mode=self.mode, client=client.name, project=self.project)
