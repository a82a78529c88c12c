"""What the agent was doing, read from its tool calls by their shape rather than by any client's names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from ..storage.records import Item

_PATH_ARGUMENT = re.compile(r"(?:file_?path|file_?name|(?:\w+_)?path|(?:target_)?file)", re.IGNORECASE)
_CHANGING = re.compile(r"edit|write|patch|replace|create|insert|delete|remove|move|rename|save", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\\"`]{1,300})")
_FAILURE = re.compile(r"(?:exit(?:ed with)?[ _](?:code|status)|returncode)\W{1,3}[1-9]", re.IGNORECASE)
_EXTENSION = re.compile(
    r"\.(?:py|pyi|go|mod|rs|[cm]?[jt]sx?|jsonl?|md|mdx|rst|txt|toml|ya?ml|ini|cfg|conf|lock|sh|ps1|sql|html?|s?css"
    r"|vue|svelte|java|kts?|gradle|swift|[ch]|[ch]pp|cc|cs|rb|php|exs?|lua|proto|tf|xml|csv|ipynb|log)\b(?![.(]\w)"
)
_NAME_ENDS = re.compile(r"[\w.-]{1,48}")
_TO_DO_TEXT = ("content", "step", "subject", "title", "task", "description", "text")
_CLOSED = ("completed", "done", "cancelled", "canceled", "deleted")
_TASK_NUMBER = re.compile(r"#(\w+)")
_SCANNED_CHARACTERS = 8000


class Activity(Struct, frozen=True):
    """What one call, result or message says about the work."""

    item_id: int
    call_id: str | None
    is_result: bool
    changed: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # bare file names, wherever they stand
    command: str | None = None
    failed: bool = False


class Failure(Struct, frozen=True):
    command: str
    result_id: int


class ToDos(Struct, frozen=True):
    item_id: int
    open: list[str]


class WorkingState(Struct, frozen=True):
    """Latest first. Each path maps to the id of the last call that touched it."""

    changed: dict[str, int] = {}
    read: dict[str, int] = {}
    seen: list[str] = []
    failure: Failure | None = None
    to_dos: ToDos | None = None


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def activity_of(item: Item) -> Activity:
    text = item.head(_SCANNED_CHARACTERS)
    names = tuple(dict.fromkeys(file_names(text)))
    if item.kind != "call":
        failed = item.failed or bool(_FAILURE.search(text[:100]))
        return Activity(item.id, item.call_id, item.kind == "result", names=names, failed=failed)
    arguments = item.arguments if isinstance(item.arguments, dict) else {}
    paths = tuple(_paths(arguments))
    action = arguments.get("command", arguments.get("cmd"))
    # An editor tool has a path, and its `command` says what it does there.
    verb = action if paths and isinstance(action, str) else item.tool or ""
    patched = tuple(_PATCHED_FILE.findall(item.text))
    if patched or (paths and _CHANGING.search(verb)):
        return Activity(item.id, item.call_id, False, changed=patched or paths, names=names)
    command = " ".join(map(str, action)) if isinstance(action, list) else action
    command = command[:1000] if isinstance(command, str) and not paths else None
    files = tuple(path for path in paths if "." in base_name(path)[1:])
    return Activity(item.id, item.call_id, False, read=files, names=names, command=command)


def file_names(text: str) -> Iterator[str]:
    for extension in _EXTENSION.finditer(text):
        start = extension.start()
        if stem := _NAME_ENDS.match(text[max(0, start - 48) : start][::-1]):
            yield stem[0][::-1] + extension[0]


def _paths(arguments: dict[str, Any]) -> Iterator[str]:
    for name, value in arguments.items():
        if isinstance(value, str) and 0 < len(value) < 300 and _PATH_ARGUMENT.fullmatch(name):
            yield value
        elif isinstance(value, list):
            yield from (path for member in value if isinstance(member, dict) for path in _paths(member))


def working_state(activities: Sequence[Activity], to_dos: ToDos | None) -> WorkingState:
    """`activities` are the latest first."""
    changed: dict[str, int] = {}
    read: dict[str, int] = {}
    results: dict[str | None, Activity] = {}
    passed: set[str] = set()
    failure = None
    for activity in activities:
        if activity.is_result:
            results[activity.call_id] = activity
            continue
        result = results.pop(activity.call_id, None)
        if result and result.failed:
            if activity.command and activity.command not in passed:
                failure = failure or Failure(activity.command, result.item_id)
            continue
        if result and activity.command:
            passed.add(activity.command)
        for path in activity.changed:
            changed.setdefault(path, activity.item_id)
        for path in activity.read:
            read.setdefault(path, activity.item_id)
    read = {path: item_id for path, item_id in read.items() if path not in changed}
    seen = dict.fromkeys(name for activity in activities for name in activity.names)
    return WorkingState(changed, read, list(seen), failure, to_dos)


def is_to_do_call(tool: str | None, arguments: Any) -> bool:
    if not isinstance(arguments, dict):
        return False
    is_task = "task" in (tool or "").lower() and ("subject" in arguments or {"taskId", "status"} <= set(arguments))
    return is_task or _whole_list(arguments) is not None


def _whole_list(arguments: dict[str, Any]) -> list[Any] | None:
    return next((arguments[name] for name in ("todos", "plan") if isinstance(arguments.get(name), list)), None)


def open_to_dos(calls: Sequence[Item], replies: Iterable[Item]) -> ToDos | None:
    """From to-do calls, the latest first. Some tools restate the list; others number tasks in their reply."""
    if not calls:
        return None
    if (entries := _whole_list(calls[0].arguments)) is not None:
        still_open = (e for e in entries if isinstance(e, dict) and str(e.get("status")).lower() not in _CLOSED)
        return ToDos(calls[0].id, list(map(_to_do_text, still_open)))
    numbers = {reply.call_id: found[1] for reply in replies if (found := _TASK_NUMBER.search(reply.head(80)))}
    tasks: dict[str, str] = {}
    for call in reversed(calls):
        if "taskId" not in call.arguments:
            tasks[numbers.get(call.call_id, f"call {call.id}")] = _to_do_text(call.arguments)
        elif call.arguments.get("status") in _CLOSED:
            tasks.pop(str(call.arguments["taskId"]), None)
    return ToDos(calls[0].id, list(filter(None, tasks.values())))


def _to_do_text(entry: dict[str, Any]) -> str:
    return next((entry[name] for name in _TO_DO_TEXT if isinstance(entry.get(name), str)), "")
