"""The fields that we read from Claude Code's transcript records."""

from typing import Any

import msgspec
from msgspec import Struct


class _Usage(Struct):
    input_tokens: Any = None
    cache_creation_input_tokens: Any = None
    cache_read_input_tokens: Any = None
    output_tokens: Any = None


class Message(Struct):
    content: Any = None
    model: str | None = None
    usage: _Usage | None = None


class Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: Any = None
    command_mode: str | None = None
    origin: dict[str, Any] | None = None
    is_meta: bool | None = None
    content: Any = None


class _Boundary(Struct, rename="camel"):
    pre_tokens: Any = None
    trigger: Any = None
    messages_summarized: Any = None  # where only a part of the window was


class _ForkSource(Struct, rename="camel"):
    session_id: str | None = None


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
    git_branch: Any = None
    message: Message | str | None = None
    attachment: Attachment | None = None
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
    turn_origin: Any = None  # on a record that starts a turn of the model's
    tool_use_result: msgspec.Raw = msgspec.Raw(b"null")  # repeats the output, so it is decoded only for answers
    tool_denial_kind: str | None = None
    plan_content: str | None = None  # on the message that hands an approved plan to a cleared window
    plan_feedback: str | None = None
    rewound: bool | None = None
    cut_uuid: str | None = None  # the first record that was rewound
    forked_from: _ForkSource | None = None
    prompt_id: str | None = None
    turn_prompt_id: str | None = None


DECODER = msgspec.json.Decoder(Record)
