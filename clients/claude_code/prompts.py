"""Telling the user's own words from what Claude Code puts around them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ...storage.records import NewItem
from ..content import context, text_of, without_inserts
from ..jsonl import decode_line

_INJECTED = re.compile(
    r"\s*(?:<(?:command-name|command-message|local-command-\w+|bash-(?:input|stdout|stderr)|task-notification"
    r"|teammate-message|user-prompt-submit-hook)[ >]|\[Request interrupted by user|Caveat: The messages below)"
)
_INSERT_OPENS = re.compile(r"^<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics)>", re.MULTILINE)
# A skill that the model loads is named without the slash.
_COMMAND = re.compile(r"\s*(?P<expands><command-message>[^<]*</command-message>\s*)?<command-name>(?P<name>/[^<]*)<")
_SUMMARY_OPENS = "This session is being continued from a previous conversation"
_NO_GOAL = ("", "clear", "stop", "off", "reset", "none", "cancel")
_ANY_JSON = msgspec.json.Decoder()


def by_human(origin: dict[str, Any] | None, source: str | None = None) -> bool:
    return source != "system" and (origin or {}).get("kind", "human") == "human"


def prompt_items(text: str, *, starts_turn: bool = False) -> Iterator[NewItem]:
    words, inserts = without_inserts(text, _INSERT_OPENS)
    yield from map(context, inserts)
    if words.startswith(_SUMMARY_OPENS):
        yield NewItem("system", "summary", words)
    elif _INJECTED.match(words):
        yield context(words)
        if request := _request_in_command(words, starts_turn):
            yield NewItem("user", "message", request)
    elif words.strip():
        yield NewItem("user", "message", words)


def _request_in_command(text: str, starts_turn: bool) -> str:
    """A slash command as it was typed, if it gives the model work, as /compact and /model do not."""
    if not (command := _COMMAND.match(text)):
        return ""
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0].strip()
    # Older versions do not mark the start of a turn.
    is_request = starts_turn or command["expands"] or (command["name"] == "/goal" and arguments not in _NO_GOAL)
    return f"{command['name']} {arguments}".rstrip() if is_request else ""


def answers_in(tool_use_result: msgspec.Raw) -> str:
    """What the user picked, typed or noted in reply to AskUserQuestion, without the questions."""
    match decode_line(_ANY_JSON, bytes(tool_use_result)):
        case {"answers": dict(answers), **rest}:
            notes = [annotation.get("notes") for annotation in (rest.get("annotations") or {}).values()]
            return text_of([*answers.values(), *notes])
    return ""
