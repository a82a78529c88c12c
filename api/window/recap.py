"""The recap as a text of its own: for `read_history` with no id, the command, and a window that opens with one."""

from collections.abc import Sequence

from ...compaction.recap.conversation import RECAP_MARK, Conversation
from ...compaction.recap.selection import Recap
from ...compaction.text import byte_length, inert, shorten, show_call
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import Thread
from ..calls.call import Call

_NAME_BYTES = 60
_LEAST_BYTES = 700
_GAP_BYTES = 30


def check_window(thread: Thread, window: int | None) -> None:
    if window is not None and window > thread.window:
        raise RethreadError(f"This thread has windows 1 to {thread.window}. Ask for one of those.")


async def recap_of(call: Call, max_bytes: int, window: int | None = None) -> tuple[str, Recap]:
    """The text and its lines."""
    thread = call.lineage[0].thread
    check_window(thread, window)
    conversation = await call.access.conversations.conversation(call.lineage, window)
    heading = _heading(thread, window)
    recap = conversation.recap(max_bytes - byte_length(heading), quotes_output=True)
    if recap.lines:
        return heading + recap.text, recap
    listing = show_call("read_note", thread=thread.name)
    absence = "Nothing was said in it." if window else f"No turns are stored. {listing} lists the notes."
    return f'{RECAP_MARK} Thread "{inert(thread.name)}". {absence}', recap


async def recaps_during(call: Call, threads: Sequence[Thread], period: Selection, max_bytes: int) -> list[Recap]:
    """What each was asked and did in that time. They share the bytes, unless that would leave too few."""
    recaps = []
    for thread in threads:
        conversation = await call.access.conversations.during(await call.store.threads.lineage(thread), period)
        recaps.append(conversation.recap(max(max_bytes // len(threads) - _GAP_BYTES, _LEAST_BYTES), with_ends=True))
    return recaps


def opening_recap(conversation: Conversation, thread: Thread, limit: int) -> str:
    """For a window to open with, so with no free text from tool output. Empty if there is nothing to tell."""
    heading = _heading(thread, None)
    recap = conversation.recap(limit - byte_length(heading))
    return heading + recap.text if recap.lines else ""


def _heading(thread: Thread, window: int | None) -> str:
    extent = f'Thread "{shorten(inert(thread.name), _NAME_BYTES)}"' + f", window {window}" * bool(window)
    saved = " of what was saved" * (thread.mode == "chat")
    return f"{RECAP_MARK} {extent}: excerpts{saved}, oldest first. read_history opens a #id.\n"
