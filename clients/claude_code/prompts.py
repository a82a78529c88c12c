"""Telling the user's own words from what Claude Code puts around them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ...storage.records import NewItem
from ..reading.content import text_of
from ..reading.jsonl import decode_line
from ..reading.speakers import context, leading_markup, split_inserts, task, user_message
from .records import Record

_INJECTED = re.compile(
    r"\s*(?:<(?:command-name|command-message|local-command-\w+|bash-(?:input|stdout|stderr)|task-notification"
    r"|teammate-message|user-prompt-submit-hook)[ >]|\[Request interrupted by user|Caveat: The messages below)"
)
_INSERT_OPENS = re.compile(r"^<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics)>", re.MULTILINE)
# A skill that the model loads is named without the slash.
_COMMAND = re.compile(r"\s*(?P<expands><command-message>[^<]*</command-message>\s*)?<command-name>(?P<name>/[^<]*)<")
_SUMMARY_OPENS = "This session is being continued from a previous conversation"
_NO_GOAL = ("", "clear", "stop", "off", "reset", "none", "cancel")
# Prompts that the client words itself, and that not every version marks.
_CANNED = re.compile(
    r"Tool loaded\.\Z|Stop hook feedback:\n|Another Claude session sent a message"
    r"|.{0,80} while you were working\b.{0,80} Please continue from where you left off\.\Z"
)
_PASTE_TAG = re.compile(r'<pasted_content id="\w+">\n?|\n?</pasted_content id="\w+">')
_PLAN_FEEDBACK = "\n\nUser feedback on this plan: "
_REFUSAL = re.compile(
    r"(?:The user doesn't want to proceed with this tool use|Permission for this tool use was denied)\."
    r".{0,200}[Tt]he user said:\n"
)
_AFTER_REFUSAL = "\n\nNote: The user's next message may contain"
_CANNED_REFUSALS = ("The user wants to clarify these questions.", "I'm sending this plan to Ultraplan")
_NO_CHOICE = "(notes only)"
_ANY_JSON = msgspec.json.Decoder()


def by_human(origin: dict[str, Any] | None, source: str | None = None) -> bool:
    return source != "system" and (origin or {}).get("kind", "human") == "human"


def prompt_items(text: str, *, starts_turn: bool = False) -> Iterator[NewItem]:
    words, inserts = split_inserts(text, _INSERT_OPENS)
    yield from map(context, inserts)
    if words.startswith(_SUMMARY_OPENS):
        yield NewItem("system", "summary", words)
    elif _INJECTED.match(words):
        yield context(words)
        if request := _request_in_command(words, starts_turn):
            yield user_message(request)
    elif words.strip():
        yield user_message(words)


def parts_of_prompt(text: str, *, is_typed: bool = False) -> list[NewItem]:
    """Of words that `prompt_items` leaves to the user. `is_typed` if the client says that they were."""
    markup, words = ("", text) if is_typed else leading_markup(text)
    if not is_typed and _CANNED.match(words):
        return [context(text)]
    return [context(markup), user_message(_PASTE_TAG.sub("", words))]


def parts_of_plan(text: str, record: Record) -> list[NewItem]:
    """The model wrote the plan. The user approved it, perhaps with a remark."""
    after_plan = text.rpartition(record.plan_content or text)[2]
    return [task(text), user_message(record.plan_feedback or after_plan.partition(_PLAN_FEEDBACK)[2])]


def reason_for_refusal(output: str, record: Record) -> str:
    """What the user typed on refusing a call or a plan."""
    refusal = _REFUSAL.match(output)
    if not refusal or record.tool_denial_kind not in (None, "user-rejected"):
        return ""
    reason = output[refusal.end() :].partition(_AFTER_REFUSAL)[0]
    return "" if reason.startswith(_CANNED_REFUSALS) else reason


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
            chosen = [answer for answer in answers.values() if answer != _NO_CHOICE]
            return text_of([*chosen, *notes, rest.get("response")])
    return ""
