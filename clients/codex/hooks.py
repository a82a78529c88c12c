"""Codex's calls and hook payloads."""

from collections.abc import Mapping
from typing import Any

from ..base import Caller, Calls, Hooks, Identity, identity_in
from ..hooks.dialect import moment_of, specific_output, strings_of
from ..hooks.events import HookEvent
from ..reading.speakers import user_text
from .prompts import prompt_items, unwrapped

_MARKS_OF_A_MODEL = ("callId", "windowId", "x-codex-turn-metadata")


class CodexCalls(Calls):
    client_name = "codex-mcp-client"
    meta_key = "threadId"

    def is_models_call(self, caller: Caller) -> bool:
        return "callId" in caller.meta

    async def identify(self, caller: Caller) -> Identity | None:
        return identity_in(caller, self.meta_key)


class CodexHooks(Hooks):
    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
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
            prompt=user_text(prompt_items(unwrapped(fields.get("prompt", ""))[0])) if thread == session else "",
            name=fields["hook_event_name"],
        )

    def output(self, event: HookEvent, text: str) -> str:
        return text and specific_output(event.name, additionalContext=text)

    def unprompted_call(self, tool: str, caller: Caller) -> HookEvent | None:
        """With token budget on, Codex calls `thread_hint` for each window, before it writes that window's boundary."""
        thread = caller.meta.get("threadId")
        if (
            tool != "thread_hint"
            or not isinstance(thread, str)
            or any(mark in caller.meta for mark in _MARKS_OF_A_MODEL)
        ):
            return None
        return HookEvent(moment="new_window", thread=thread, boundary="pending", has_summary=False)
