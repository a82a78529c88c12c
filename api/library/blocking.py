"""The library for code that has no event loop, or has several."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from anyio.from_thread import start_blocking_portal

from ...storage.errors import RethreadError
from ..settings import Settings
from .store import Folder, Rethread, service_in

Result = TypeVar("Result")


class BlockingRethread(Rethread):
    """A store with an event loop of its own, in a background thread. Pass `wait` what you would `await`."""

    def __init__(self, folder: Folder = None, *, settings: Settings | None = None) -> None:
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            # The portal's own way of starting a task would block the caller's event loop until this one is free.
            self._loop = portal.call(asyncio.get_running_loop)
            super().__init__(stack.enter_context(portal.wrap_async_context_manager(service_in(folder, settings))))
            self._open: ExitStack | None = stack.pop_all()

    def wait(self, call: Coroutine[Any, Any, Result]) -> Result:
        """Run a call of this store or of one of its threads. Any thread of the program may do so."""
        return self.submit(call).result()

    def submit(self, call: Coroutine[Any, Any, Result]) -> Future[Result]:
        """The same without waiting. Another event loop can await it through `asyncio.wrap_future`."""
        if self._open is None:
            call.close()
            raise RethreadError("This store has been closed. Open another BlockingRethread.")
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def close(self) -> None:
        stack, self._open = self._open, None
        if stack:
            stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
