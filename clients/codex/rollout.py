"""Codex's rollout records."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...storage.records import Compaction, Event, NewItem, Usage, record_key
from ..base import Parent
from ..folders import UUID
from ..reading.content import call, response_item, result, text_of, token_total
from ..reading.jsonl import MALFORMED, LineParser, records
from ..reading.speakers import context, make_task, rewind_notice, split_item, user_message
from . import files
from .prompts import answers_in, prompt_items, unwrapped

# Older rollouts do not label the parts of a message, so there injected text is known by how it opens.
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|turn_aborted|user_action"
    r"|user_shell_command|skill|subagent_notification|hook_prompt|goal_context|codex_internal_context"
    r"|recommended_plugins|context_window)[ >]|Warning: (?:apply_patch was requested|The maximum number of))"
)
_TYPED_LABEL = re.compile(r"user\.(?!goal)")  # a goal's is on Codex's retelling of it
_LOGIN = re.compile(r"(?<=://).*@")  # a read position is not redacted
_IMAGE_WRAPPER = re.compile(r"<image(?: [^>]*)?>|</image>")
_SUMMARY_OPENS = "Another language model started to solve this problem"
_FAILURE = re.compile(r"^(?:Process exited with code|Exit code:) -?[1-9]|\AScript failed", re.MULTILINE)
_EARLY_FAILURE = re.compile(r'"metadata": ?{"exit_code": ?-?[1-9][^{]*}}\Z')
_USABLE_SHARE = 0.95  # of the context window: the figure that Codex reports
_REWINDABLE_TURNS = 200
_RECENT_QUESTIONS = 8
_GOAL_REMINDER = "goal_objective"  # the output of no call, with which each turn towards a goal opens


class Record(Struct):
    type: str = ""
    timestamp: str | float | None = None
    ordinal: int | None = None
    payload: dict[str, Any] = {}
    metadata: dict[str, Any] | None = None


class _HistoryBase(Struct):
    thread_id: str
    end_ordinal_exclusive: int


class Header(Struct):
    """The payload of `session_meta`."""

    id: str
    cwd: str = ""
    source: Any = None
    git: dict[str, Any] | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_base: _HistoryBase | None = None
    subagent_history_start_ordinal: int | None = None

    @property
    def spawned_by(self) -> str | None:
        match self.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
                return parent
        return self.parent_thread_id

    def origins(self, path: Path) -> list[Path]:
        """The files that hold this one's past, oldest first."""
        thread_id = self.history_base.thread_id if self.history_base else self.forked_from_id or self.spawned_by
        found = files.of_thread(thread_id, near=path) if thread_id else []
        return found[: found.index(path)] if path in found else found


class Rollout(LineParser):
    decoder = msgspec.json.Decoder(Record)

    is_subagent: bool = False
    # Records copied from a parent whose own file we have are skipped: by ordinal, or else by turn.
    first_own_ordinal: int = 0
    copies_turns: bool = False
    in_copied_turn: bool = False
    prompts: list[int] = []  # the keys of the latest ones, for rolling turns back
    recent_questions: list[str | None] = []
    objective: int | None = None  # a hash of the latest goal's

    def parse(self, record: Record, path: Path) -> Iterator[Event]:
        self.note_time(record.timestamp)
        if record.type == "session_meta":
            yield from self._open(msgspec.convert(record.payload, Header), path)
        elif not self.conversation.name:
            self.conversation.name = (UUID.findall(path.name) or [path.stem])[0]
        if self._is_copy(record):
            return
        for event in self._events(record):
            if isinstance(event, NewItem):
                event.at = self.at
                if self.is_subagent:
                    make_task(event)
            yield event

    def _open(self, header: Header, path: Path) -> Iterator[NewItem]:
        conversation = self.conversation
        if conversation.name:  # the header of a parent, whose records follow
            copies = header.id != conversation.name and not self.first_own_ordinal
            self.copies_turns = copies and bool(files.of_thread(header.id, near=path))
            return
        conversation.name, conversation.folder = header.id, header.cwd
        conversation.remote = _LOGIN.sub("", text_of((header.git or {}).get("repository_url")))
        conversation.first_branch = text_of((header.git or {}).get("branch"))
        self.is_subagent = bool(header.spawned_by) or isinstance(header.source, dict)
        origins = header.origins(path)
        base = header.history_base
        left_behind = _first_key_from(origins[-1], base.end_ordinal_exclusive) if base and origins else None
        is_revert = (base and base.thread_id == header.id) or f"{header.id}_" in path.name
        if is_revert and left_behind is not None:
            yield rewind_notice(left_behind, self.at)
        if header.spawned_by:
            conversation.parent = Parent(header.spawned_by, "subagent")
            self.first_own_ordinal = (header.subagent_history_start_ordinal or 0) if origins else 0
        elif not is_revert and (parent := header.forked_from_id or (base and base.thread_id)):
            # A fork of a fork may go back into what that one inherited, and so leaves from further up.
            holders = UUID.findall(origins[-1].name) if origins else []
            conversation.parent = Parent(next(iter(holders), parent), "fork", self.at, left_behind)

    def _is_copy(self, record: Record) -> bool:
        # Turn and thread ids are both ordered by time, so a turn older than this thread is its parent's.
        if self.copies_turns and (turn := record.payload.get("turn_id")):
            is_older = bool(UUID.fullmatch(turn)) and turn < self.conversation.name
            self.copies_turns = self.in_copied_turn = is_older
        return self.in_copied_turn or (record.ordinal or 0) < self.first_own_ordinal

    def _events(self, record: Record) -> Iterator[Event]:
        payload = record.payload
        match record.type, payload.get("type"):
            case "compacted", _:
                yield Compaction(at=self.at, key=record_key(payload.get("window_id") or record.timestamp))
            case "event_msg", "token_count" if info := payload.get("info"):
                used, usable = info.get("last_token_usage") or {}, token_total(info.get("model_context_window"))
                yield Usage(token_total(used.get("total_tokens")), usable and round(usable / _USABLE_SHARE))
            case "event_msg", "thread_rolled_back" if self.prompts and (turns := payload["num_turns"]) > 0:
                yield rewind_notice(self.prompts[-turns:][0], self.at)
                del self.prompts[-turns:]
            case "event_msg", "thread_name_updated":
                self.conversation.title = text_of(payload.get("thread_name")) or None
            case "event_msg", "thread_goal_updated":
                yield from self._new_goal(payload)
            case "response_item", "function_call_output" if payload.get("name") == _GOAL_REMINDER:
                self.objective = record_key(text_of(payload.get("output")))
        for item in _items(record):
            if item.role == "user" and not self.is_subagent:
                self.prompts = [*self.prompts[-_REWINDABLE_TURNS:], item.key or 0]
                yield from split_item(item, prompt_items(item.text))
            else:
                yield item
                yield from self._answers(item)

    def _new_goal(self, update: Mapping[str, Any]) -> Iterator[NewItem]:
        """The user's /goal. A model sets its own within a turn, and a pause or a resume only repeats one."""
        goal = update["goal"]
        objective = text_of(goal["objective"])
        earlier, self.objective = self.objective, record_key(objective)
        if self.objective != earlier and goal.get("status") == "active" and not update.get("turnId"):
            yield NewItem("user", "message", objective, key=record_key("goal", goal.get("createdAt"), objective))

    def _answers(self, item: NewItem) -> Iterator[NewItem]:
        if item.kind == "call" and item.tool == "request_user_input":
            self.recent_questions = [item.call_id, *self.recent_questions[:_RECENT_QUESTIONS]]
        elif item.kind == "result" and item.call_id in self.recent_questions and (answers := answers_in(item.text)):
            yield NewItem("user", "message", answers, key=record_key(item.key, "answers"))


def read_header(path: Path) -> Header | None:
    first = next(records(path, Rollout.decoder), None)
    try:
        return msgspec.convert(first.payload, Header) if first and first.type == "session_meta" else None
    except msgspec.ValidationError:
        return None


def _first_key_from(path: Path, ordinal: int) -> int | None:
    """The key of the first item at or after an ordinal."""
    for record in records(path, Rollout.decoder):
        with suppress(*MALFORMED):
            if (record.ordinal or 0) >= ordinal and (items := _items(record)):
                return items[0].key
    return None


def _items(record: Record) -> list[NewItem]:
    payload = record.payload
    match record.type, payload.get("type"):
        case "response_item", "message":
            # A summary is written twice. The copy in `compacted` is the one that the next window holds.
            is_summary = record.metadata and record.metadata.get("compaction_output")
            items = [] if is_summary else _message_items(payload)
        case "response_item", "agent_message":
            text = text_of(payload.get("content"))
            items = [NewItem("system", "task" if "NEW_TASK" in text[:40] else "context", text)]
        case "response_item", "function_call_output" if payload.get("name") == _GOAL_REMINDER:
            items = [context(text_of(payload.get("output")))]
        case "response_item", _ if (item := response_item(payload)) and (item.kind != "thinking" or item.text):
            failure = _FAILURE.search(item.text[:120]) or _EARLY_FAILURE.search(item.text[-120:])
            item.failed = item.kind == "result" and bool(failure)
            items = [item]
        case "event_msg", "item_completed" if str(payload["item"].get("id")).startswith("exec-"):
            items = _scripted_items(payload["item"])
        case "compacted", _:
            items = _window_opening(payload)
        case _:
            return []
    for number, item in enumerate(items):
        item.key = record_key(record.timestamp, record.ordinal, number, item.call_id, item.text, item.arguments)
    return items


def _labelled_parts(message: Mapping[str, Any]) -> Iterator[tuple[str | None, str]]:
    labels = (message.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds") or []
    content = message.get("content") or []
    for number, part in enumerate(content if isinstance(content, list) else [content]):
        yield (labels[number] if number < len(labels) else None), text_of(part)


def _message_items(message: Mapping[str, Any]) -> list[NewItem]:
    role = message["role"]
    if role == "assistant":
        return [NewItem("assistant", "message", text_of(message.get("content")))]
    written: list[str] = []
    injected: list[str] = []
    for label, text in _labelled_parts(message):
        by_user = _TYPED_LABEL.match(label) if label and label != "unknown" else not _INJECTED.match(text)
        if not _IMAGE_WRAPPER.fullmatch(text):
            words, inserted = unwrapped(text) if role == "user" and by_user else ("", text)
            written += filter(None, [words])
            injected += filter(None, [inserted])
    items = []
    if injected:
        items.append(NewItem("developer" if role == "developer" else "system", "context", "\n".join(injected)))
    if words := "\n".join(written):
        is_summary = words.startswith(_SUMMARY_OPENS)
        items.append(NewItem("system", "summary", words) if is_summary else user_message(words))
    return items


def _window_opening(compacted: Mapping[str, Any]) -> list[NewItem]:
    """The summary and the hint. The rest is copies, or a blob that only OpenAI can read."""
    summary = text_of(compacted.get("message"))
    items = [NewItem("system", "summary", summary)] if summary else []
    for message in compacted.get("replacement_history") or []:
        if message.get("role") == "developer":
            parts = _labelled_parts(message)
            items += [NewItem("developer", "context", text) for label, text in parts if label == "notes.thread_hint"]
    return items


def _scripted_items(done: Mapping[str, Any]) -> list[NewItem]:
    """A call made inside `exec`, which is recorded only as an event."""
    match done.get("type"):
        case "CommandExecution":
            command = done["command"]
            script = command[-1] if isinstance(command, list) and command[1:2] in (["-lc"], ["-c"]) else command
            tool, arguments, output = "exec_command", {"cmd": script}, done.get("aggregated_output")
        case "McpToolCall":
            tool, arguments = f"mcp__{done['server']}__{done['tool']}", done.get("arguments")
            reply = done.get("result") or {}
            output = reply.get("content") or reply.get("structuredContent") or done.get("error")
        case "FileChange":
            changes = [{"path": path, **change} for path, change in done["changes"].items()]
            tool, arguments, output = "apply_patch", {"changes": changes}, [done.get("stdout"), done.get("stderr")]
        case other:
            tool, arguments, output = other, {name: done[name] for name in done if name not in ("id", "type")}, ""
    failed = done.get("status") == "failed"
    return [call(tool, arguments, done["id"]), result(output, done["id"], failed=failed)]
