"""The agent's own list of things to do. Some tools restate the whole list; others number each task in their reply."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from ...storage.records import Item

_TEXT_FIELDS = ("content", "step", "subject", "title", "task", "description", "text")
_CLOSED = ("completed", "done", "cancelled", "canceled", "deleted")


class Listed(Struct, frozen=True):
    """A call that changes the list."""

    item: Item
    opened: list[str] = []
    is_whole_list: bool = False
    closed: str = ""  # a task's number


def read_to_dos(item: Item, arguments: Any) -> Listed | None:
    if not isinstance(arguments, dict):
        return None
    for name in ("todos", "plan"):
        if isinstance(entries := arguments.get(name), list):
            still_open = (one for one in entries if isinstance(one, dict) and not _is_closed(one))
            return Listed(item, list(map(_text, still_open)), is_whole_list=True)
    if "task" not in (item.tool or "").lower():
        return None
    if "taskId" in arguments:
        return Listed(item, closed=str(arguments["taskId"]) * _is_closed(arguments))
    return Listed(item, [_text(arguments)]) if "subject" in arguments else None


def open_to_dos(newest_first: Iterable[tuple[Listed, str]]) -> list[str]:
    """From the calls, each with the number that its reply gave."""
    closed: set[str] = set()
    found: list[str] = []
    for change, number in newest_first:
        if change.is_whole_list:
            return list(filter(None, found or change.opened))
        if change.closed:
            closed.add(change.closed)
        elif number not in closed:
            found[:0] = change.opened
    return list(filter(None, found))


def _is_closed(entry: dict[str, Any]) -> bool:
    return str(entry.get("status")).lower() in _CLOSED


def _text(entry: dict[str, Any]) -> str:
    return next((entry[name] for name in _TEXT_FIELDS if isinstance(entry.get(name), str)), "")
