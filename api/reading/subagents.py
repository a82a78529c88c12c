"""Which call started which subagent. Clients record only the parent, so the call is known by the task that it gave."""

from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Span, Thread
from ...storage.store import Store
from ..calls.call import Call

SECONDS_APART = 5  # by which a call may be recorded later than its subagent began
_CALLS_COMPARED = 30
_TASK_CHARACTERS = 4000


async def started_by(call: Call) -> int | None:
    thread, *parents = (span.thread for span in call.lineage[:2])
    return await starting_call(call.store, parents[0], thread) if parents else None


async def starting_call(store: Store, parent: Thread, child: Thread, before: int = LARGEST_ID) -> int | None:
    """The id of the parent's latest call that holds the subagent's task."""
    if child.relation != "subagent":
        return None
    tasks = await store.items.select([Span(child)], Selection(role="system", kinds=("task",), min_size=1), limit=1)
    if not tasks:
        return None
    earlier = Selection(role="assistant", kinds=("call",), before=before, until=tasks[0].at + SECONDS_APART)
    calls = await store.items.select([Span(parent)], earlier, limit=_CALLS_COMPARED, newest_first=True)
    task = tasks[0].head(_TASK_CHARACTERS).strip()
    return next((call.id for call in calls if task in call.text), None)
