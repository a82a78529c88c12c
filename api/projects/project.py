"""A project as one caller works on it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.projects.rows import Projects
from ...storage.records import Thread, record_key
from ...storage.remotes import remote_of
from ..calls.access import ONLY_THREAD, Access
from ..calls.call import Call

_NO_PROJECT = "This conversation is in no project, so it has no project's rules or notes. Leave `scope` out."
_HOW_TO_JOIN = ' Or first join the one that the user names, with thread_hint(project="NAME").'


class Project(Struct, frozen=True):
    """`Project(access, name)` is for the user in person. `project_of_call` makes one for an agent."""

    access: Access
    name: str  # as in `Thread.project`
    call: Call | None = None

    @property
    def rows(self) -> Projects:
        return self.access.store.projects

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[Thread]:
        """A transaction, and the thread to write in."""
        if not self.name:
            raise RethreadError("There is no project here. Name the project's folder.")
        if self.call:
            async with self.call.writing() as thread:
                yield thread
        else:
            async with self.access.store.transaction():
                yield await self._users_thread()

    async def _users_thread(self) -> Thread:
        """With no item and no title, it is in no list."""
        threads, attempts = self.access.store.threads, count()
        while True:  # a thread of another project may have taken the name, or one of the folder's last repository
            name = f"project-{record_key(self.name, next(attempts)):016x}"
            thread = await threads.ensure(self.access.owner, name, mode="fed", client="", project=self.name)
            is_same_repository = thread.remote == remote_of(self.name) or not os.path.lexists(self.name)
            if thread.project == self.name and is_same_repository:
                return thread


def project_of_call(call: Call) -> Project:
    """For a call with `scope="project"`."""
    if call.access.request.is_confined:
        raise RethreadError(f"What the project's threads share is out of reach. {ONLY_THREAD}")
    if not call.project:
        raise RethreadError(_NO_PROJECT + _HOW_TO_JOIN * call.access.request.client.is_chat)
    if not project_in_reach(call):
        raise RethreadError("That thread is of another folder. Leave `thread` out to use this project.")
    return Project(call.access, call.project, call)


def project_in_reach(call: Call) -> str:
    """That of the call's thread, or nothing: an ancestor is in reach wherever it began, and its project is not."""
    reach = call.access.reach
    is_beyond = call.access.request.is_confined or (reach.is_narrow and call.project != reach.project)
    return "" if is_beyond else call.project
