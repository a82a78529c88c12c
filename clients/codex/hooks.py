"""Codex's hook payloads, and its own call for the hint."""

from collections.abc import Mapping
from typing import Any

from ..base import Caller, typed_words
from ..hooks.dialect import moment_of, strings_of
from ..hooks.events import HookEvent
from .prompts import prompt_items, unwrapped

_MARKS_OF_A_MODEL = ("callId", "windowId", "x-codex-turn-metadata")


def read_event(payload: Mapping[str, Any]) -> HookEvent | None:
    fields = strings_of(payload)
    # `session_id` is the root's, also in a subagent. Through the server, `_meta` names the thread itself.
    session = fields.get("session_id", "")
    thread = strings_of(payload.get("_meta", {})).get("threadId") or fields.get("agent_id") or session
    if not thread or not (moment := moment_of(fields)):
        return None
    transcript = fields.get("transcript_path", "")
    return HookEvent(
        moment=moment,
        thread=thread,
        transcript=transcript if thread in transcript else "",
        folder=fields.get("cwd", ""),
        heard=moment not in ("before_compaction", "stop"),
        reminds=not payload.get("token_budget"),
        prompt=typed_words(prompt_items(unwrapped(fields.get("prompt", ""))[0])) if thread == session else "",
        name=fields["hook_event_name"],
    )


def hint_request(tool: str, caller: Caller) -> HookEvent | None:
    """With token budget on, Codex calls `thread_hint` for each window, before it writes that window's boundary."""
    thread = caller.meta.get("threadId")
    if tool != "thread_hint" or not isinstance(thread, str) or any(mark in caller.meta for mark in _MARKS_OF_A_MODEL):
        return None
    return HookEvent(moment="new_window", thread=thread, boundary="pending", has_summary=False)
