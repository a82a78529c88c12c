"""The parts of a message in Gemini's API."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...storage.records import NewItem, Role
from ..reading.content import call, parse_arguments, result, text_of
from ..reading.speakers import context, split_inserts, user_message

_INSERT_OPENS = re.compile(r"<(hook_context|session_context|loaded_context)>")
_INJECTED = re.compile(
    r"\s*(?:System: (?:Please continue|Potential loop)|\[System: |### \[System Note: |This is the Gemini CLI\. We are"
    r"|Here is (?:the user's|a summary of changes in the user's) editor context|I ran the following shell command:"
    r"|User steering update:)"
)
_FILES_OPEN = "\n--- Content from referenced files ---"
_STEERING = re.compile(r"User steering update:\n<user_input>\n(.*)\n</user_input>")
_PLAN_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*)\n\nThe plan is stored at", re.DOTALL)
_OWN_REPLIES = ("[The previous response was interrupted", "Binary content received.", "Got it. Thanks for the context!")


def parts_of(content: Any) -> list[dict[str, Any]]:
    parts = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else part for part in parts if part]


def text_of_parts(parts: list[dict[str, Any]]) -> str:
    """A message's text, with a placeholder for each attachment."""
    pieces = []
    for part in parts:
        if blob := part.get("inlineData") or part.get("fileData"):
            kind = "image" if str(blob.get("mimeType")).startswith("image") else "file"
            pieces.append(f"\n{text_of({**blob, 'type': kind})}\n")
        elif not part.get("thought"):
            pieces.append(part.get("text") or "")
    return "".join(pieces).strip("\n")


def part_items(role: Role, parts: list[dict[str, Any]]) -> Iterator[NewItem]:
    yield from text_items(role, parts)
    for part in parts:
        if request := part.get("functionCall"):
            yield call(request["name"], request.get("args", {}), request.get("id"))
        elif response := part.get("functionResponse"):
            yield response_item(response)


def text_items(role: Role, parts: list[dict[str, Any]], displayed: Any = None) -> Iterator[NewItem]:
    """`displayed` is what the user saw, where a command or a hook made the prompt something else."""
    thought = "\n".join(part.get("text") or "" for part in parts if part.get("thought"))
    if thought and not thought.startswith(_OWN_REPLIES):
        yield NewItem("assistant", "thinking", thought)
    if not (text := text_of_parts(parts)).strip():
        return
    if role != "user":
        yield context(text) if text.startswith(_OWN_REPLIES) else NewItem(role, "message", text)
    elif any("functionResponse" in part for part in parts) and not _STEERING.search(text):
        yield context(text)  # what a tool read, sent beside its result
    else:
        yield from _prompt_items(text, text_of_parts(parts_of(displayed)))


def _prompt_items(text: str, displayed: str) -> Iterator[NewItem]:
    words, inserts = _own_words(text)
    if (shown := _own_words(displayed)[0]) and not words.startswith(shown):
        words, inserts = shown, [*inserts, words]
    if _INJECTED.match(words):
        steering = _STEERING.match(words)
        words, inserts = steering[1] if steering else "", [*inserts, words]
    if words.strip():
        yield user_message(words)
    yield from map(context, filter(None, inserts))


def _own_words(text: str) -> tuple[str, list[str]]:
    text, opening, files = text.partition(_FILES_OPEN)
    words, inserts = split_inserts(text, _INSERT_OPENS)
    if opening:
        files, later = split_inserts(opening + files, _INSERT_OPENS)
        inserts += [files.strip(), *later]
    return words, inserts


def user_reply_in(outcome: NewItem) -> str:
    """The user's answers to the model's questions, or reason for rejecting its plan."""
    if outcome.tool == "exit_plan_mode" and (feedback := _PLAN_FEEDBACK.match(outcome.text)):
        return feedback[1]
    match outcome.tool == "ask_user" and parse_arguments(outcome.text):
        case {"answers": dict(answers)}:
            return text_of(list(answers.values()))
    return ""


def response_item(response: Mapping[str, Any]) -> NewItem:
    body = response.get("response")
    error = isinstance(body, dict) and body.get("error")
    if isinstance(body, dict) and body.keys() <= {"output", "error"}:
        body = list(body.values())
    return result(body, response.get("id"), failed=error, tool=response.get("name"))
