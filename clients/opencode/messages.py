"""OpenCode's messages, wherever they are kept. Version 1 has a role and parts; version 2 a type and content."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from ...storage.records import Compaction, Event, NewItem, Usage, record_key
from ..reading.content import call, read_saved_output, result, text_of, token_total
from ..reading.jsonl import seconds
from ..reading.speakers import contexts, make_task, split_item, user_message
from ..reading.templates import find_command, split_command
from . import commands, files

# Version 2 writes these into the user's text.
_LOST_ATTACHMENT = re.compile(r"^\[Attachment unavailable after migration: .*\](?:\n\n|\Z)", re.MULTILINE)
_INLINED_FILE = '\n\n<file name="'
_SAVED_TO = re.compile(r"full output saved to (.+)\]$", re.MULTILINE)
_REFUSAL_OPENS = "The user rejected permission to use this specific tool call with the following feedback: "


class Time(Struct):
    created: float | None = None
    streamed: float | None = None
    completed: float | None = None
    end: float | None = None


class _Unread(Struct):
    """An object that is skipped, such as a user message's diffs of whole files."""


class _Outcome(Struct, rename="camel"):
    exit: Any = None
    truncated: Any = None
    output_path: Any = None
    answers: Any = None


class _Marks(Struct, rename="camel"):
    rethread_typed: str | None = None  # from our plugin: the command that a part is the expansion of


class _ToolState(Struct):
    status: str = ""
    input: Any = {}
    output: Any = None  # stays here when OpenCode prunes it from the model's view
    content: Any = None
    error: Any = None
    metadata: _Outcome | None = None


class Part(Struct):
    type: str = ""
    id: str | None = None
    message_id: str | None = field(name="messageID", default=None)
    text: str | None = None
    prompt: str | None = None
    command: str | None = None  # one that runs in a subagent
    synthetic: bool | None = None
    ignored: bool | None = None  # shown to the user, and not sent to the model
    time: Time = field(default_factory=Time)
    tool: str | None = None
    name: str | None = None
    call_id: str | None = field(name="callID", default=None)
    state: _ToolState | None = None
    filename: str | None = None
    mime: str | None = None
    metadata: _Marks | None = None


class _Tokens(Struct):
    total: Any = None
    input: Any = None
    output: Any = None
    reasoning: Any = None
    cache: dict[str, Any] = {}

    @property
    def used(self) -> int | None:
        return token_total(self.total) or token_total(self.input, self.output, self.reasoning, *self.cache.values())


class Message(Struct):
    id: str = ""
    role: str = ""
    type: str = ""
    time: Time = field(default_factory=Time)
    parts: list[Part] = field(name="content", default_factory=list)
    text: str = ""
    files: list[Part] = []
    skills: list[Part] = []
    summary: bool | str | _Unread | None = None
    status: str | None = None
    command: str = ""
    output: Any = None
    error: Any = None
    tokens: _Tokens | None = None

    @property
    def kind(self) -> str:
        return self.type or self.role

    @property
    def is_finished(self) -> bool:
        if self.kind == "assistant":
            return self.time.completed is not None
        return self.status != "running"


class Translator(Struct):
    """Turns one session's messages into events. Its fields are saved between readings.

    Keys are made of times and content, because a fork copies messages under new ids, and so does an upgrade.
    """

    is_subagent: bool = False
    folder: str = ""
    compaction_asked_at: float | None = None

    def events(self, message: Message, *, is_open: bool = False) -> Iterator[Event]:
        """Of an open message, only what can no longer change. Reading it again repeats those keys."""
        if not message.type and message.role not in ("user", "assistant"):
            raise ValueError("a message of no known role")
        created = message.time.created
        if message.kind == "user" and any(part.type == "compaction" for part in message.parts):
            self.compaction_asked_at = created
        if message.kind == "assistant" and message.summary is True:
            created = self.compaction_asked_at or created  # as version 2 dates it
        seen: Counter[tuple[str, str]] = Counter()
        for event in _events(message, created, is_open):
            if isinstance(event, NewItem):
                if self.is_subagent:
                    make_task(event)
                identity = (event.kind, event.call_id or event.text)
                seen[identity] += 1
                event.at, event.key = seconds(created), record_key(created or message.id, *identity, seen[identity])
                yield from self._split_by_speaker(event, message)
            else:
                yield event

    def _split_by_speaker(self, item: NewItem, message: Message) -> list[NewItem]:
        if item.role == "user":
            marks = (part.metadata.rethread_typed for part in message.parts if part.metadata)
            command = next(filter(None, marks), None) or find_command(item.text, commands.templates(self.folder))
            return split_command(item, command)
        if name := next((part.command for part in message.parts if part.prompt == item.text), None):
            return split_command(item, find_command(item.text, commands.templates(self.folder)) or f"/{name}")
        if item.kind == "result":
            states = (part.state for part in message.parts if (part.call_id or part.id) == item.call_id)
            return split_item(item, [item, *(user_message(_user_reply_in(item, state)) for state in states if state)])
        return [item]


def _user_reply_in(outcome: NewItem, state: _ToolState) -> str:
    """The user's answers to the model's questions, or reason for refusing a call."""
    if outcome.tool == "question":
        return text_of(state.metadata and state.metadata.answers)
    # An MCP server, whose tools are named SERVER_TOOL, writes its own errors and could imitate a refusal.
    is_own = outcome.tool == "apply_patch" or "_" not in (outcome.tool or "")
    before, _, reason = outcome.text.partition(_REFUSAL_OPENS)
    return reason if is_own and state.status == "error" and before in ("", "Error: ") else ""


def _events(message: Message, created: float | None, is_open: bool) -> Iterator[Event]:
    if message.kind == "user":
        yield from _prompt_items(message)
    elif message.kind == "assistant" and message.summary is not True:
        yield from _reply_events(message, is_open)
    elif is_open:
        return
    elif message.kind in ("assistant", "compaction"):
        summary = message.summary if isinstance(message.summary, str) else _joined(message.parts)
        if message.status == "completed" or (message.role and summary and message.is_finished and not message.error):
            yield Compaction(at=seconds(created), key=record_key(created or message.id))
            yield from [NewItem("system", "summary", summary)] if summary else []
    elif message.kind == "shell":
        output = message.output.get("output") if isinstance(message.output, dict) else message.output
        yield from contexts(f"$ {message.command}\n{text_of(output)}")
    else:
        yield from contexts(message.text)


def _joined(parts: list[Part]) -> str:
    return "\n\n".join(part.text for part in parts if part.type == "text" and part.text)


def _prompt_items(message: Message) -> Iterator[NewItem]:
    written = [part for part in message.parts if not part.synthetic and not part.ignored]
    words, inlined = _LOST_ATTACHMENT.sub("", message.text) or _joined(written), ""
    if message.text.endswith("</file>"):
        words, opening, rest = words.partition(_INLINED_FILE)
        inlined = (opening + rest).strip()
    if words.strip():
        yield user_message(words)
    yield from contexts(_joined([part for part in message.parts if part.synthetic]), inlined)
    yield from contexts(*(part.prompt for part in message.parts), *(skill.text for skill in message.skills))
    for file in [*message.files, *(part for part in message.parts if part.type == "file")]:
        yield from contexts(text_of({"type": "file", "filename": file.filename or file.name, "mimeType": file.mime}))


def _reply_events(message: Message, is_open: bool) -> Iterator[Event]:
    results: list[NewItem] = []
    for part in message.parts:
        if part.state and part.state.status not in ("pending", "streaming"):
            tool, call_id = part.tool or part.name, part.call_id or part.id
            yield call(tool, _given(part.state.input), call_id)
            results += [_result(part.state, call_id, tool)] if part.state.status != "running" else []
        elif part.text and (not is_open or part.time.end or message.time.streamed):
            kind = "thinking" if part.type == "reasoning" else "message"
            yield from contexts(part.text) if part.synthetic else [NewItem("assistant", kind, part.text)]
    if message.tokens and not is_open:  # they count the calls, but not yet the results
        yield Usage(message.tokens.used)
    yield from results


def _given(arguments: Any) -> Any:
    """What the model gave, without what our plugin added."""
    if isinstance(arguments, dict):
        arguments.pop("_meta", None)
    return arguments


def _result(state: _ToolState, call_id: str | None, tool: str | None) -> NewItem:
    outcome = state.metadata or _Outcome()
    error = state.error.get("message", state.error) if isinstance(state.error, dict) else state.error
    text = text_of([state.output, state.content, error])
    if outcome.truncated is True:
        saved = files.saved_output(str(outcome.output_path or ["", *_SAVED_TO.findall(text)][-1]))
        text = (saved and read_saved_output(saved)) or text
    return result(text, call_id, failed=state.status == "error" or outcome.exit, tool=tool)
