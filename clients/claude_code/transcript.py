"""Turning Claude Code's transcript records into events."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...storage.records import Compaction, Event, NewItem, Usage, record_key
from ..base import Parent
from ..folders import UUID
from ..reading.content import block_items, read_saved_output, text_of, token_total
from ..reading.jsonl import LineParser, drop_oldest
from ..reading.speakers import context, make_task, rewind_notice, split_item, user_message
from . import files
from .forks import compacted_original
from .prompts import answers_in, by_human, parts_of_plan, parts_of_prompt, prompt_items, reason_for_refusal
from .records import DECODER, Attachment, Message, Record

_LOCAL_COMMAND = re.compile(r"\s*(?:<(?:command-name|local-command-caveat|bash-input)>|Caveat: The messages below)")
_MOVED_OUTPUT = re.compile(r"(?:<persisted-output>|Error: result \().{0,600}?tool-results[/\\]([\w.-]*\w)", re.S)
_REWINDABLE_PROMPTS = 200
_RECENT_CALLS = 32


class _Prompt(Struct, array_like=True):
    key: int
    uuid: str | None


class Transcript(LineParser):
    decoder = DECODER

    titled_by_user: bool = False
    # The latest prompt under each parent record. Whatever else the user enters there follows a rewind.
    prompts_by_parent: dict[str, _Prompt] = {}
    recent_mcp_calls: list[str | None] = []
    recent_questions: list[str | None] = []

    def parse(self, record: Record, path: Path) -> Iterator[Event]:
        self._note_title(record)
        if record.rewound and record.cut_uuid:
            cut = (parent for parent, prompt in self.prompts_by_parent.items() if prompt.uuid == record.cut_uuid)
            yield from self._rewind_to(next(cut, None), record)
        if record.type not in ("user", "assistant", "attachment", "system"):
            return
        self.note_time(record.timestamp)
        if not self.conversation.name:
            self._name_thread(record, path)
        if isinstance(record.git_branch, str) and record.git_branch not in ("", "HEAD"):
            self.conversation.branch = record.git_branch
        yield from self._rewind_to(_parent_of_local_command(record), record)
        if record.subtype == "compact_boundary":
            tokens = token_total(record.compact_metadata and record.compact_metadata.pre_tokens)
            yield Compaction(at=self.at, tokens_before=tokens, key=record_key(record.uuid, record.timestamp))
        elif record.attachment:
            for item in self._keyed(record, _attachment_items(record.attachment)):
                yield from _split_by_speaker(item, record)
        elif record.type == "user":
            yield from self._user_record(record, path)
        elif record.type == "assistant":
            yield from self._assistant_record(record)

    def _note_title(self, record: Record) -> None:
        if record.custom_title:
            self.conversation.title, self.titled_by_user = record.custom_title, True
        elif record.ai_title and not self.titled_by_user:
            self.conversation.title = record.ai_title

    def _name_thread(self, record: Record, path: Path) -> None:
        conversation = self.conversation
        conversation.folder = record.cwd or ""
        conversation.checkout = files.checkout_of_worktree(path, conversation.folder)
        if record.is_sidechain and record.agent_id and record.session_id:
            conversation.name = files.thread_name(record.session_id, record.agent_id)
            conversation.parent = Parent(record.session_id, "subagent")
            return
        # A fork's copied records can carry the old session id, so the file's name comes first.
        named_by_file = UUID.fullmatch(path.stem) or not record.session_id
        conversation.name = path.stem if named_by_file else str(record.session_id)
        if origin := compacted_original(path, record.logical_parent_uuid, record.uuid):
            conversation.parent = Parent(origin.stem, "fork")

    def _user_record(self, record: Record, path: Path) -> Iterator[NewItem]:
        items = list(block_items("user", _message(record).content))
        if record.is_compact_summary:
            items = [NewItem("system", "summary", item.text) for item in items]
        elif record.is_meta or record.row_source == "hook" or not by_human(record.origin, record.prompt_source):
            items = _as_context(items)
        starts_turn, result_key = bool(record.turn_origin), None
        split = (prompt_items(one.text, starts_turn=starts_turn) if one.kind == "message" else [one] for one in items)
        for item in self._keyed(record, list(chain.from_iterable(split))):
            if item.kind == "result":
                said = self._user_reply_in(item, record)
                item.text, result_key = _moved_output(item.text, path) or item.text, item.key
                yield from split_item(item, [item, *said])
                continue
            item.part_of = result_key
            parts = _split_by_speaker(item, record)
            if parts and item.role == "user" and not result_key:
                self._note_prompt(record, parts[0])
            yield from parts

    def _user_reply_in(self, result: NewItem, record: Record) -> Iterable[NewItem]:
        """The user's words in a call's result. Even a subagent's calls are put to the user."""
        # An MCP server writes its own errors, so it could imitate a refusal, but not the client's mark on one.
        if result.failed and (record.tool_denial_kind or result.call_id not in self.recent_mcp_calls):
            return prompt_items(reason_for_refusal(result.text, record))
        return [user_message(answers_in(record.tool_use_result))] if result.call_id in self.recent_questions else []

    def _note_prompt(self, record: Record, prompt: NewItem) -> None:
        if record.parent_uuid is msgspec.UNSET:
            return
        prompts, parent = self.prompts_by_parent, record.parent_uuid or ""
        earlier = prompts.pop(parent, None)
        if earlier and earlier.key != prompt.key:
            prompt.replaces = earlier.key
        prompts[parent] = _Prompt(prompt.key or 0, record.uuid)
        drop_oldest(prompts, _REWINDABLE_PROMPTS)

    def _rewind_to(self, parent: str | None, record: Record) -> Iterator[NewItem]:
        prompt = None if parent is None else self.prompts_by_parent.get(parent)
        if prompt and prompt.uuid != record.uuid:  # a record can be written twice
            del self.prompts_by_parent[parent or ""]
            yield rewind_notice(prompt.key, self.at)

    def _assistant_record(self, record: Record) -> Iterator[Event]:
        message = _message(record)
        items = list(block_items("assistant", message.content))
        if record.is_api_error_message or message.model == "<synthetic>":
            items = _as_context(items)
        for item in items:
            if item.tool and item.tool.startswith("mcp__"):
                self.recent_mcp_calls = [item.call_id, *self.recent_mcp_calls[:_RECENT_CALLS]]
            elif item.tool == "AskUserQuestion" and "answers" not in item.arguments:  # a model can fill them in
                self.recent_questions = [item.call_id, *self.recent_questions[:_RECENT_CALLS]]
        yield from self._keyed(record, items)
        in_own_window = not record.is_sidechain or self.conversation.parent is not None
        if message.usage and in_own_window:
            yield Usage(token_total(*msgspec.structs.astuple(message.usage)))

    def _keyed(self, record: Record, items: list[NewItem]) -> Iterator[NewItem]:
        for number, item in enumerate(items):
            if record.is_sidechain:
                make_task(item)
            # A mod's reset writes kept calls again under new uuids, but with the same tool use ids.
            if item.call_id and item.call_id.startswith("toolu_"):
                item.key = record_key(item.call_id, item.kind, item.tool, item.text, item.arguments)
            else:
                item.key = record_key(record.uuid or record.timestamp, number, item.text, item.arguments)
            item.at = self.at
            yield item


def _split_by_speaker(item: NewItem, record: Record) -> list[NewItem]:
    if record.plan_content and record.plan_content in item.text:
        return split_item(item, parts_of_plan(item.text, record))
    if item.role == "user":
        return split_item(item, parts_of_prompt(item.text, is_typed=record.prompt_source == "typed"))
    return [item]


def _as_context(items: list[NewItem]) -> list[NewItem]:
    return [context(item.text) if item.kind == "message" else item for item in items]


def _message(record: Record) -> Message:
    if not isinstance(record.message, Message):
        raise ValueError("a message record without a message")
    return record.message


def _parent_of_local_command(record: Record) -> str | None:
    """Where the conversation stood when the user ran /compact or another of the client's own commands."""
    if boundary := record.compact_metadata:
        # An automatic or partial compaction may hang off an earlier record with nothing undone.
        is_whole = boundary.trigger == "manual" and not boundary.messages_summarized
        return record.logical_parent_uuid if is_whole else None
    content = record.message.content if record.type == "user" and isinstance(record.message, Message) else None
    is_command = record.subtype == "local_command" or (isinstance(content, str) and _LOCAL_COMMAND.match(content))
    return (record.parent_uuid or None) if is_command else None


def _attachment_items(attachment: Attachment) -> list[NewItem]:
    if attachment.type == "queued_command":
        text = text_of(attachment.prompt)
        is_typed = attachment.command_mode in (None, "prompt") and by_human(attachment.origin)
        return list(prompt_items(text)) if is_typed and not attachment.is_meta else [context(text)]
    if attachment.type in ("hook_success", "hook_additional_context") and attachment.content:
        return [context(text_of(attachment.content))]
    if attachment.type == "file" and isinstance(attachment.content, dict):
        file = attachment.content.get("file") or {}
        return [context(text_of([file.get("filePath"), file.get("content")]))]
    return []


def _moved_output(preview: str, transcript: Path) -> str | None:
    """The whole of a large result. Tool output names the file, so only the session's own folder is tried."""
    if not (moved := _MOVED_OUTPUT.match(preview)):
        return None
    path = files.session_folder(transcript) / "tool-results" / moved[1]
    if (text := read_saved_output(path)) is None:
        return None
    if path.suffix == ".json":  # an MCP result: its list of content blocks
        try:
            return text_of(msgspec.json.decode(text, type=list[dict[str, Any]]))
        except msgspec.DecodeError:
            pass
    return text
