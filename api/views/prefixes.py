"""Threads as people name them in commands: by the first few characters."""

from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER, Thread
from ...storage.store import Store
from ..call import check_name
from ..replies import plural, thread_line

_CANDIDATES_SHOWN = 8


async def thread_by_prefix(store: Store, prefix: str, owner: str = LOCAL_OWNER) -> Thread:
    """The thread of that name, else the only one whose name starts so."""
    prefix = check_name(prefix)
    if thread := await store.threads.named(owner, prefix):
        return thread
    found = await store.threads.starting_with(owner, prefix)
    # A subagent's name can extend its parent's, which must not make the parent's prefix ambiguous.
    ids = {thread.id for thread in found}
    found = [thread for thread in found if not (thread.relation == "subagent" and thread.parent_id in ids)]
    if not found:
        raise RethreadError(f"No thread's name starts with {prefix!r}. `rethread threads` lists them.")
    if len(found) > 1:
        lines = "\n".join(map(thread_line, found[:_CANDIDATES_SHOWN]))
        raise RethreadError(f"{plural(len(found), 'thread')} start with {prefix!r}. Give more of the name:\n{lines}")
    return found[0]
