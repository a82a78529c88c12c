"""Telling the user's own words from what Codex, or another agent, sends in the user's role."""

import html
import re
from contextlib import suppress
from typing import Any

import msgspec

from ...storage.records import NewItem
from ..reading.content import parse_arguments, text_of
from ..reading.speakers import context, leading_markup, task, user_message

# The editor extension and the app put open files, selections and attachments first, each under a heading.
_REQUEST_HEADING = r".*\n## My request(?: for Codex)?:"
_WRAPPER = re.compile(rf"\s*# [^\n]*:\r?(?=\n){_REQUEST_HEADING}", re.DOTALL)
_TAGGED_WRAPPER = re.compile(rf"\s*<[\w-]+[ >]{_REQUEST_HEADING}", re.DOTALL)
_TYPED_ANSWER_OPENS = "user_note: "
# These reach Codex as a prompt does, so its labels call them the user's.
_ENVELOPE = re.compile(
    r"\s*<(codex_delegation|realtime_delegation|heartbeat|send_user_message_question_reply)>(.*)</\1>\s*", re.DOTALL
)
_TASK = re.compile(
    r"PLEASE IMPLEMENT THIS PLAN:\n|A previous agent produced the plan below|Automation: .*\nAutomation ID: "
)
_COMMANDS = {
    "/init": "Generate a file named AGENTS.md that serves as a contributor guide for this repository.\n",
    "/review": "## Code review guidelines:\n",
}
_APP_OPENS = "An MCP app initiated this message."
_SPOKEN = re.compile(r"^user: *(.+)", re.MULTILINE)


def unwrapped(prompt: str) -> tuple[str, str]:
    """What follows the editor's headings, and those."""
    wrapper = _WRAPPER.match(prompt)
    return (prompt[wrapper.end() :].strip(), wrapper[0]) if wrapper else (prompt, "")


def prompt_items(prompt: str) -> list[NewItem]:
    if envelope := _ENVELOPE.fullmatch(prompt):
        return _enveloped(envelope[1], envelope[2]) or [context(prompt)]
    if _TASK.match(prompt):
        return [task(prompt)]
    for command, opening in _COMMANDS.items():
        if prompt.startswith(opening):
            return [context(prompt), user_message(command)]
    if wrapper := _TAGGED_WRAPPER.match(prompt):
        return [context(wrapper[0]), user_message(prompt[wrapper.end() :].strip())]
    is_typed = leading_markup(prompt)[1] and not prompt.startswith(_APP_OPENS)
    return [user_message(prompt) if is_typed else context(prompt)]


def _enveloped(tag: str, body: str) -> list[NewItem]:
    if tag == "send_user_message_question_reply":
        with suppress(msgspec.DecodeError):
            replies = msgspec.json.decode(body, type=list[dict[str, Any]] | dict[str, Any])
            answers = [reply.get("answer") for reply in (replies if isinstance(replies, list) else [replies])]
            return [context(body.strip()), user_message(text_of(answers))]
    elif request := _field(body, "input"):
        # In a voice call another model words the request, and passes on what was said beside it.
        call = _field(body, "transcript_delta") if tag == "realtime_delegation" else ""
        return [task(request), context(call), user_message("\n".join(_SPOKEN.findall(call)))]
    return []


def _field(body: str, name: str) -> str:
    return html.unescape(body.partition(f"<{name}>")[2].rpartition(f"</{name}>")[0])


def answers_in(output: str) -> str:
    """What the user picked or typed in reply to request_user_input."""
    answers: list[Any] = []
    match parse_arguments(output):
        case {"answers": dict(by_question)}:
            answers = [answer for reply in by_question.values() for answer in reply["answers"]]
    return text_of([text_of(answer).removeprefix(_TYPED_ANSWER_OPENS) for answer in answers])
