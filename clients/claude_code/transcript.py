"""Claude Code's transcript records."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from ...storage.records import Compaction, Event, NewItem, Usage, record_key
from ..base import Parent
from ..content import block_items, context, text_of, whole_output, without_inserts
from ..jsonl import Count, LineParser
from . import files

_INJECTED = re.compile(
    r"\s*(?:<(?:command-name|command-message|local-command-\w+|bash-(?:input|stdout|stderr)|task-notification"
    r"|teammate-message|user-prompt-submit-hook)[ >]|\[Request interrupted by user|Caveat: The messages below)"
)
_INSERT_OPENS = re.compile(r"^<(system-reminder|ide_opened_file|ide_selection|ide_diagnostics)>", re.MULTILINE)
_PROMPT_COMMAND = re.compile(r"\s*<command-message>[^<]*</command-message>\s*<command-name>([^<]*)</command-name>")
_SUMMARY_OPENS = "This session is being continued from a previous conversation"
_REFUSAL_OPENS = "The user doesn't want to proceed with this tool use."
_REFUSAL_REASON = "the user said:\n"
_MOVED_OUTPUT = re.compile(r"(?:<persisted-output>|Error: result \().{0,600}?tool-results[/\\]([\w.-]*\w)", re.S)
_REWINDABLE_PROMPTS = 200
_RECENT_CALLS = 32


class _Usage(Struct):
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Message(Struct):
    content: Any = None
    model: str | None = None
    usage: _Usage | None = None


class _Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: Any = None
    command_mode: str | None = None
    origin: dict[str, Any] | None = None
    is_meta: bool | None = None
    content: Any = None


class _Boundary(Struct, rename="camel"):
    pre_tokens: Count | None = None


class Record(Struct, rename="camel"):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | msgspec.UnsetType | None = msgspec.UNSET
    logical_parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    message: _Message | str | None = None
    attachment: _Attachment | None = None
    compact_metadata: _Boundary | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    row_source: str | None = None
    prompt_source: str | None = None
    origin: dict[str, Any] | None = None
    ai_title: str | None = None
    custom_title: str | None = None


class Transcript(LineParser):
    decoder: ClassVar[msgspec.json.Decoder[Record]] = msgspec.json.Decoder(Record)

    titled_by_user: bool = False
    # The key of the latest prompt under each parent record. A second prompt there is a rewind.
    prompts: dict[str, int] = {}
    recent_mcp_calls: list[str | None] = []

    def parse(self, record: Record, path: Path) -> Iterator[Event]:
        self._note_title(record)
        if record.type not in ("user", "assistant", "attachment", "system"):
            return
        self.note_time(record.timestamp)
        if not self.conversation.name:
            self._name_thread(record, path)
        if record.subtype == "compact_boundary":
            tokens = record.compact_metadata and record.compact_metadata.pre_tokens
            yield Compaction(at=self.at, tokens_before=tokens, key=record_key(record.uuid, record.timestamp))
        elif record.attachment:
            yield from self._stamped(record, _attachment_items(record.attachment))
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
        if record.is_sidechain and record.agent_id and record.session_id:
            conversation.name = files.thread_name(record.session_id, record.agent_id)
            conversation.parent = Parent(record.session_id, "subagent")
            return
        # A fork's copied records can carry the old session id, so the file's name comes first.
        named_by_file = files.SESSION_ID.fullmatch(path.stem) or not record.session_id
        conversation.name = path.stem if named_by_file else str(record.session_id)
        if origin := origin_of(record, path):
            conversation.parent = Parent(origin.stem, "fork")

    def _user_record(self, record: Record, path: Path) -> Iterator[NewItem]:
        items = list(block_items("user", _message(record).content))
        if record.is_compact_summary:
            items = [NewItem("system", "summary", item.text) for item in items]
        elif record.is_meta or record.row_source == "hook" or not _by_human(record.origin, record.prompt_source):
            items = [context(item.text) if item.kind == "message" else item for item in items]
        parts = [part for item in items for part in self._split(item)]
        for item in self._stamped(record, parts):
            if item.kind == "result":
                item.text = _moved_output(item.text, path) or item.text
            elif item.role == "user" and items[0].kind == "message":
                self._note_prompt(record, item)
            yield item

    def _split(self, item: NewItem) -> Iterator[NewItem]:
        """Part the user's own words from what the client put around them."""
        if item.kind == "message":
            yield from _prompt_items(item.text)
            return
        yield item
        # An MCP server writes its own errors, so it could imitate a refusal.
        if item.failed and item.text.startswith(_REFUSAL_OPENS) and item.call_id not in self.recent_mcp_calls:
            yield from _prompt_items(item.text.partition(_REFUSAL_REASON)[2])

    def _note_prompt(self, record: Record, prompt: NewItem) -> None:
        if record.parent_uuid is msgspec.UNSET:
            return
        parent = record.parent_uuid or ""
        earlier = self.prompts.pop(parent, None)
        if earlier != prompt.key:
            prompt.replaces = earlier
        self.prompts[parent] = prompt.key or 0
        if len(self.prompts) > _REWINDABLE_PROMPTS:
            del self.prompts[next(iter(self.prompts))]

    def _assistant_record(self, record: Record) -> Iterator[Event]:
        message = _message(record)
        items = list(block_items("assistant", message.content))
        if record.is_api_error_message or message.model == "<synthetic>":
            items = [context(item.text) if item.kind == "message" else item for item in items]
        for item in items:
            if item.tool and item.tool.startswith("mcp__"):
                self.recent_mcp_calls = [item.call_id, *self.recent_mcp_calls[:_RECENT_CALLS]]
        yield from self._stamped(record, items)
        in_own_window = not record.is_sidechain or self.conversation.parent is not None
        if message.usage and in_own_window:
            total = sum(filter(None, msgspec.structs.astuple(message.usage)))
            yield Usage(total or None)

    def _stamped(self, record: Record, items: list[NewItem]) -> Iterator[NewItem]:
        for number, item in enumerate(items):
            if item.role == "user" and record.is_sidechain:
                item.role, item.kind = "system", "task"
            # A mod's reset writes kept calls again under new uuids, but with the same tool use ids.
            if item.call_id and item.call_id.startswith("toolu_"):
                item.key = record_key(item.call_id, item.kind, item.tool, item.text, item.arguments)
            else:
                item.key = record_key(record.uuid or record.timestamp, number, item.text, item.arguments)
            item.at = self.at
            yield item


def origin_of(first_record: Record, path: Path) -> Path | None:
    """A fork made after a compaction opens with the boundary, which points into the file it came from."""
    if first_record.logical_parent_uuid and first_record.uuid:
        return files.sibling_before(path, first_record.logical_parent_uuid, first_record.uuid)
    return None


def _message(record: Record) -> _Message:
    if not isinstance(record.message, _Message):
        raise ValueError("a message record without a message")
    return record.message


def _by_human(origin: dict[str, Any] | None, source: str | None = None) -> bool:
    return source != "system" and (origin or {}).get("kind", "human") == "human"


def _prompt_items(text: str) -> Iterator[NewItem]:
    words, inserts = without_inserts(text, _INSERT_OPENS)
    yield from map(context, inserts)
    if words.startswith(_SUMMARY_OPENS):
        yield NewItem("system", "summary", words)
    elif _INJECTED.match(words):
        yield context(words)
        arguments = words.partition("<command-args>")[2].rpartition("</command-args>")[0]
        if arguments.strip() and (command := _PROMPT_COMMAND.match(words)):
            yield NewItem("user", "message", f"{command[1]} {arguments}")
    elif words.strip():
        yield NewItem("user", "message", words)


def _attachment_items(attachment: _Attachment) -> list[NewItem]:
    if attachment.type == "queued_command":
        text = text_of(attachment.prompt)
        typed = attachment.command_mode in (None, "prompt") and _by_human(attachment.origin)
        return list(_prompt_items(text)) if typed and not attachment.is_meta else [context(text)]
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
    if (text := whole_output(path)) is None:
        return None
    if path.suffix == ".json":  # an MCP result: its list of content blocks
        try:
            return text_of(msgspec.json.decode(text, type=list[dict[str, Any]]))
        except msgspec.DecodeError:
            pass
    return text
