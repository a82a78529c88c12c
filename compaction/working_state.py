"""What the agent was doing, added up from the gists of its latest items."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from ..storage.records import GistRow, Item
from .gist import read_gist
from .shell import is_absolute

_OUTPUT_WEIGHT = 0.25  # of a name in tool output or attached text, against one that the agent or the user wrote
_HALF_WORTH_AGE = 10  # items
_STALE_FAILURE = 120  # items
_TO_DO_TEXT = ("content", "step", "subject", "title", "task", "description", "text")
_CLOSED = ("completed", "done", "cancelled", "canceled", "deleted")
_TASK_NUMBER = re.compile(r"#(\w+)")


class Failure(Struct, frozen=True):
    call_id: int
    result_id: int


class ToDos(Struct, frozen=True):
    item_id: int
    at: float
    open: list[str]


class WorkingState(Struct, frozen=True):
    changed: list[str] = []  # latest first, and relative to the project where they are in it
    read: list[str] = []
    seen: list[str] = []  # bare names, those likeliest to be needed for their length first
    failure: Failure | None = None  # of a command that has not passed since


def working_state(latest_first: Sequence[GistRow], project: str) -> WorkingState:
    changed: dict[str, None] = {}
    read: dict[str, None] = {}
    worth: dict[str, float] = {}
    failed_results: dict[str | None, int] = {}
    failed_processes: dict[str, int] = {}
    commands: set[int] = set()
    failure, open_file_was_edited = None, False
    for age, (item_id, kind, call_id, stored) in enumerate(latest_first):
        if not stored:
            continue
        gist = read_gist(stored)
        if gist.names:
            source_weight = _OUTPUT_WEIGHT if kind in ("result", "context") else 1
            # One name among many, as in a listing, says less than one that stands alone.
            weight = source_weight / (age + _HALF_WORTH_AGE) / len(gist.names) ** 0.5
            for name in gist.names:
                worth[name] = worth.get(name, 0) + weight
        if gist.failed:
            failed_results[call_id] = item_id
        elif kind == "result" and gist.process in failed_processes:  # a later call saw how it ended
            failed_results[call_id] = failed_processes.pop(gist.process)
        if kind != "call":
            continue
        result_id = failed_results.pop(call_id, None)
        if gist.process and result_id:
            failed_processes[gist.process] = result_id
        if gist.command and age < _STALE_FAILURE:
            if result_id and not failure and gist.command not in commands:
                failure = Failure(item_id, result_id)
            commands.add(gist.command)
        # A script may write a file and fail further on. A failed edit has changed nothing.
        if gist.changed and (gist.command or not result_id):
            changed |= dict.fromkeys(gist.changed)
        if result_id:
            continue
        if gist.edits_open_file:
            open_file_was_edited = True
        elif gist.read or gist.changed:
            (changed if open_file_was_edited else read).update(dict.fromkeys(gist.read))
            open_file_was_edited = False
    changed, read = _relative(changed, project), _relative(read, project)
    seen = sorted(worth, key=lambda name: (len(name) + 1) / worth[name])
    return WorkingState(list(changed), [path for path in read if path not in changed], seen, failure)


def _relative(paths: Iterable[str], project: str) -> dict[str, None]:
    inside = project.replace("\\", "/").rstrip("/") + "/" if is_absolute(project) and len(project) > 1 else ""
    return dict.fromkeys(path.replace("\\", "/").removeprefix(inside) for path in paths)


def is_to_do_call(tool: str | None, arguments: Any) -> bool:
    if not isinstance(arguments, dict):
        return False
    is_task = "task" in (tool or "").lower() and ("subject" in arguments or {"taskId", "status"} <= set(arguments))
    return is_task or _whole_list(arguments) is not None


def _whole_list(arguments: dict[str, Any]) -> list[Any] | None:
    return next((arguments[name] for name in ("todos", "plan") if isinstance(arguments.get(name), list)), None)


def open_to_dos(calls: Sequence[Item], replies: Iterable[Item]) -> ToDos | None:
    """From to-do calls, the latest first. Some tools restate the list; others number tasks in their reply."""
    calls = [call for call in calls if isinstance(call.arguments, dict)]  # not if it was too large or deep to keep so
    if not calls:
        return None
    if (entries := _whole_list(calls[0].arguments)) is not None:
        still_open = (e for e in entries if isinstance(e, dict) and str(e.get("status")).lower() not in _CLOSED)
        return ToDos(calls[0].id, calls[0].at, list(map(_to_do_text, still_open)))
    numbers = {reply.call_id: found[1] for reply in replies if (found := _TASK_NUMBER.search(reply.head(80)))}
    tasks: dict[str, str] = {}
    for call in reversed(calls):
        if "taskId" not in call.arguments:
            tasks[numbers.get(call.call_id, f"call {call.id}")] = _to_do_text(call.arguments)
        elif call.arguments.get("status") in _CLOSED:
            tasks.pop(str(call.arguments["taskId"]), None)
    return ToDos(calls[0].id, calls[0].at, list(filter(None, tasks.values())))


def _to_do_text(entry: dict[str, Any]) -> str:
    return next((entry[name] for name in _TO_DO_TEXT if isinstance(entry.get(name), str)), "")
