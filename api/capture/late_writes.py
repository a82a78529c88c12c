"""Waiting for what a hook told of to reach a transcript that its client writes a moment late.

Without this, a compaction that follows a prompt at once would get a hint that lacks the prompt.
"""

import time

from msgspec import Struct

from ...storage.items import Selection
from ...storage.records import Span, Thread
from ...storage.store import Store

_SECONDS_TO_ARRIVE = 1.5
_MOST_AWAITED = 100
_ITEMS_EXAMINED = 50


class _Awaited(Struct, frozen=True):
    after_item: int
    call_id: str
    until: float


class LateWrites:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._awaited: dict[int, _Awaited] = {}

    def expect(self, thread: Thread, call_id: str = "") -> None:
        """The result of that call; with none, a prompt."""
        unmet = self._awaited.pop(thread.id, None)
        # A client that keeps no transcript is waited for only once.
        is_silent = unmet and unmet.after_item == thread.last_item
        until = 0 if is_silent else time.monotonic() + _SECONDS_TO_ARRIVE
        self._awaited[thread.id] = _Awaited(thread.last_item, call_id, until)
        if len(self._awaited) > _MOST_AWAITED:
            del self._awaited[next(iter(self._awaited))]

    async def is_awaiting(self, thread: Thread) -> bool:
        awaited = self._awaited.get(thread.id)
        if awaited and await self._has_arrived(thread, awaited):
            self._awaited.pop(thread.id, None)
            return False
        return awaited is not None and time.monotonic() < awaited.until

    async def _has_arrived(self, thread: Thread, awaited: _Awaited) -> bool:
        wanted = Selection(role="tool", kinds=("result",)) if awaited.call_id else Selection(after=awaited.after_item)
        latest = await self._store.items.select([Span(thread)], wanted, limit=_ITEMS_EXAMINED, newest_first=True)
        return any(item.call_id == awaited.call_id if awaited.call_id else item.role != "assistant" for item in latest)
