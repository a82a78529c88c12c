"""Gemini CLI's hook payloads.

It compacts between its last hook that can add to the history and the next request, and `PreCompress` fires before
every request whether it compacts or not. So `BeforeModel` lends the hint to the requests in between, and the next
prompt or tool result carries it for good.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..base import Calls, Hooks
from ..hooks.dialect import specific_output, strings_of
from ..hooks.events import HookEvent, Moment
from ..reading.content import blocks_in
from ..reading.jsonl import memory_mapped
from ..reading.speakers import user_text
from .files import session_in, subagents
from .log import ACKNOWLEDGEMENT
from .parts import parts_of, text_items

OWN_TOOLS = "mcp_rethread_"
MOMENTS: dict[str, Moment] = {
    "BeforeAgent": "prompt",
    "BeforeTool": "before_tool",
    "AfterTool": "after_tools",
    "BeforeModel": "after_compaction",
    "AfterAgent": "stop",
    "SessionEnd": "end",
}
_DELEGATES = "invoke_agent"
_CALLS = b'"toolCalls":['


class GeminiCalls(Calls):
    client_name = "gemini-cli-mcp-client.*"


class GeminiHooks(Hooks):
    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        fields = strings_of(payload)
        name, transcript = fields.get("hook_event_name", ""), fields.get("transcript_path", "")
        moment, arguments = MOMENTS.get(name), payload.get("tool_input") or {}
        if not moment or not fields.get("session_id"):
            return None
        if moment == "before_tool" and (
            arguments.get("thread") or not fields.get("tool_name", "").startswith(OWN_TOOLS)
        ):
            return None
        if moment == "after_compaction":
            arguments = {"messages": _through_summary(payload["llm_request"]["messages"])}
            if not arguments["messages"] or not _merges_requests(Path(transcript)):
                return None
        is_subagents = (
            moment == "after_tools" and fields.get("tool_name") != _DELEGATES and _delegating(Path(transcript))
        )
        thread = fields["session_id"]
        if moment == "before_tool" and (log := _calling_subagent(Path(transcript), fields["tool_name"], arguments)):
            thread, transcript = session_in(log) or thread, str(log)
        return HookEvent(
            moment=moment,
            thread=thread,
            transcript=transcript,
            folder=fields.get("cwd", ""),
            heard=moment not in ("stop", "end") and not is_subagents,
            lasts=moment != "after_compaction",
            prompt=user_text(text_items("user", parts_of(fields.get("prompt")))),
            arguments=arguments,
            name=name,
        )

    def output(self, event: HookEvent, text: str) -> str:
        if event.moment == "before_tool":  # a call says nothing of its session; these arguments replace the model's
            return specific_output(event.name, tool_input={**event.arguments, "thread": event.thread})
        if text and event.moment == "after_compaction":
            *before, summary = event.arguments["messages"]
            messages = [*before, {**summary, "content": f"{summary['content']}\n\n<hook_context>{text}</hook_context>"}]
            return specific_output(event.name, llm_request={"messages": messages})
        return specific_output(event.name, additionalContext=text) if text else json.dumps({})

    def compacts_at(self, context_window: int) -> int | None:
        return context_window // 2


def _through_summary(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The client keeps the messages after those that a hook returns as they are."""
    for number, message in enumerate(messages[:4]):
        if message["role"] == "model" and message["content"].startswith(ACKNOWLEDGEMENT):
            return messages[:number]
    return []


def _delegating(transcript: Path) -> bool:
    """A subagent's hooks pass for its parent's, whose hint must not be spent on it."""
    return any(call.get("name") == _DELEGATES for call in _waiting_calls(transcript))


def _calling_subagent(transcript: Path, tool: str, arguments: Mapping[str, Any]) -> Path | None:
    """The one whose log waits for this very call."""
    logs = subagents(transcript) if _delegating(transcript) else []
    waiting = [
        log
        for log in logs
        if any((call.get("name"), call.get("args")) == (tool, arguments) for call in _waiting_calls(log))
    ]
    return waiting[0] if len(waiting) == 1 else None


def _waiting_calls(transcript: Path) -> list[dict[str, Any]]:
    with memory_mapped(transcript) as data:
        start = data.rfind(_CALLS)
        latest = data[start + len(_CALLS) - 1 : data.find(b"\n", start)] if start >= 0 else b""
    with suppress(ValueError):
        calls, _ = json.JSONDecoder().raw_decode(latest.decode(errors="replace"))
        return [call for call in blocks_in(calls) if call.get("status") == "scheduled"]
    return []


def _merges_requests(transcript: Path) -> bool:
    """Early releases would send nothing but what the hook returns. None of them wrote patches."""
    with memory_mapped(transcript) as data:
        return data.rfind(b'\n{"$patch"') >= 0
