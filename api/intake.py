"""What is noted about every item on its way into the store, whichever way it comes."""

import re
import time
from collections.abc import Sequence

from ..compaction.cues import strongest_cues
from ..compaction.gist import write_gist
from ..compaction.hint import HINT_MARK
from ..compaction.working_state import is_to_do_call
from ..storage.packing import Packer, Prepared
from ..storage.records import Cue, Event, NewItem

SUMMARY_MARK = "[Rethread summary]"
REMINDER_MARK = "[Rethread]"

# Other servers have tools of these names too, so they are ours only when bare or under our server's name.
_NAMES = "(?:search|read|list|append)_history|(?:write|read)_note|record_decision|context_status|compact"
_OWN_NAME = rf"(?:(?:\A|(?:rethread|(?:\A|[_:])notes)[_./:-]+)(?:{_NAMES})|(?<![^_./:-])thread_hint)"
_OWN_TOOL = re.compile(rf"{_OWN_NAME}\Z")
_OWN_SCRIPT = re.compile(rf"tools\.mcp\w*?{_OWN_NAME}\(")
_OWN_COMMAND = re.compile(r"\s*rethread (?:search|show|hint|notes|threads|export|forget)\b")
# A reply may be logged without the name of its tool, or under a name that the user gave our server.
_OWN_REPLY = re.compile(
    r'(?:(?:Nothing matches|thread ").*\n)?(?:#\d+|note) .*, \d{4}-\d\d-\d\d \d\d:\d\d, (?:window|.*offset) \d+'
)
_OWN_HINT = f'{HINT_MARK} Thread "'  # a system prompt may well mention the mark alone
_OLD_SECONDS = 7 * 86400
_MARK_WITHIN = 600  # clients put a few lines of their own before the hint


def take_in(packer: Packer, events: Sequence[Event], *, cut_oversized: bool = False) -> list[Prepared]:
    """The events, marked and ready to be stored."""
    for event in events:
        if isinstance(event, NewItem):
            (_mark_call if event.kind == "call" else _mark_text)(event)
    return packer.prepare(events, cut_oversized=cut_oversized, gist_of=_gist_unless_old)


def _gist_unless_old(item: NewItem) -> str | None:
    """Few of the old threads in an import are ever resumed, so theirs wait until a hint asks."""
    is_old = item.at is not None and item.at < time.time() - _OLD_SECONDS
    return None if is_old and not item.cues else write_gist(item)


def _mark_call(call: NewItem) -> None:
    arguments = call.arguments
    if isinstance(arguments, dict):
        command = arguments.get("command") or arguments.get("cmd")
        call.echo = isinstance(command, str) and bool(_OWN_COMMAND.match(command))
    elif call.tool == "exec" and isinstance(arguments, str):
        call.echo = bool(_OWN_SCRIPT.search(arguments))
    call.echo = call.echo or bool(_OWN_TOOL.search(call.tool or ""))
    if is_to_do_call(call.tool, arguments):
        call.cues = Cue.TO_DO_LIST


def _mark_text(item: NewItem) -> None:
    if item.role != "user" and _OWN_REPLY.match(item.text, 0, _MARK_WITHIN):
        item.echo = True
    elif item.kind == "result":
        item.echo = bool(item.tool and _OWN_TOOL.search(item.tool)) or item.text.startswith(HINT_MARK)
    elif item.role == "assistant":
        return
    elif item.text.startswith(HINT_MARK) or (item.role != "user" and _OWN_HINT in item.text[:_MARK_WITHIN]):
        item.role, item.kind, item.echo = "system", "hint", True
    elif item.text.startswith((SUMMARY_MARK, REMINDER_MARK)):
        item.role, item.kind, item.echo = "system", "context", True
    elif item.kind == "context" and REMINDER_MARK in item.text[:_MARK_WITHIN]:  # a client's echo of a hook's text
        item.echo = True
    elif item.role == "user":
        item.cues = strongest_cues(item.text)
