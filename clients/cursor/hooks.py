"""Cursor's calls and hook payloads."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ..base import Calls, Hooks
from ..hooks.dialect import strings_of
from ..hooks.events import HookEvent, Moment

MOMENTS: dict[str, Moment] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "postToolUse": "after_tools",
    "preCompact": "after_compaction",
    "stop": "stop",
    "sessionEnd": "end",
}


class CursorCalls(Calls):
    client_name = "(?i)cursor.*"


class CursorHooks(Hooks):
    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        fields = strings_of(payload)
        moment = MOMENTS.get(name := fields.get("hook_event_name", ""))
        if not moment or not (thread := fields.get("conversation_id") or fields.get("session_id")):
            return None
        root = next(iter(payload.get("workspace_roots") or ()), "")
        transcript = fields.get("transcript_path", "")
        return HookEvent(
            moment=moment,
            thread=thread,
            transcript=transcript if transcript.endswith(".jsonl") else "",
            folder=re.sub(r"^/(?=\w:)", "", root),  # on Windows, as in a URL
            heard=moment in ("start", "prompt", "after_tools"),
            lasts=moment != "prompt",  # Cursor takes context with a prompt, but does not promise to
            boundary="never",
            prompt=fields.get("prompt", ""),
            used_tokens=int(payload.get("context_tokens") or 0) or None,
            context_window=int(payload.get("context_window_size") or 0) or None,
            name=name,
        )

    def output(self, event: HookEvent, text: str) -> str:
        if event.moment == "start":  # a call says nothing of its chat, and this text outlasts every compaction
            text = f'Pass thread="{event.thread}" to every Rethread tool in this conversation.\n{text}'.rstrip()
        output = {"continue": True} if event.moment == "prompt" else {}
        return json.dumps({**output, "additional_context": text} if text else output)
