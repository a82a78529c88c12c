"""The library for code that has no event loop, or has several."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from ...storage.errors import RethreadError
from ..service import Service
from ..settings import Settings
from .store import Folder, Rethread, service_in

Result = TypeVar("Result")


class BlockingRethread(Rethread):
    """A store with an event loop of its own, in a background thread. Pass `wait` what you would `await`."""

    def __init__(self, folder: Folder = None, *, settings: Settings | None = None) -> None:
        opened = Future[Service]()
        self._pid, self._closing = os.getpid(), Future[None]()
        self._background = threading.Thread(target=asyncio.run, args=[self._serve(folder, settings, opened)])
        self._background.daemon = True
        self._background.start()
        super().__init__(opened.result())
        atexit.register(self.close)

    async def _serve(self, folder: Folder, settings: Settings | None, opened: Future[Service]) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            async with service_in(folder, settings) as service:
                opened.set_result(service)
                await asyncio.wrap_future(self._closing)
        except Exception as error:
            if not opened.done():
                opened.set_exception(error)
            elif threading.main_thread().is_alive():  # at exit, the thread pools that closing needs have stopped
                raise

    def wait(self, call: Coroutine[Any, Any, Result]) -> Result:
        """Run a call of this store or of one of its threads. Any thread of the program may do so."""
        return self.submit(call).result()

    def submit(self, call: Coroutine[Any, Any, Result]) -> Future[Result]:
        """The same without waiting. Another event loop can await it through `asyncio.wrap_future`."""
        if self._closing.done() or self._pid != os.getpid():
            call.close()
            problem = "has been closed" if self._closing.done() else "was opened before this process was forked"
            raise RethreadError(f"This store {problem}. Open another BlockingRethread.")
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def close(self) -> None:
        """This also happens at exit."""
        atexit.unregister(self.close)
        if self._pid == os.getpid() and not self._closing.done():
            self._closing.set_result(None)
            self._background.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
