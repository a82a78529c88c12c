"""Claude Code's hook payloads, from the plugin's hooks and its mod."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..base import Hooks
from ..config.files import current_value
from ..hooks.dialect import moment_of, specific_output, strings_of
from ..hooks.events import HookEvent
from ..reading.speakers import user_text
from . import files
from .prompts import parts_of_prompt, prompt_items

_OWN_TOOLS = "mcp__plugin_rethread_rethread__"
_LARGEST_USED_WINDOW = 400_000
_COMPACTION_RESERVE = 33_000


class ClaudeCodeHooks(Hooks):
    writes_late = lists_hook_tool = True
    # The conversation cleared last, which the payload of the next does not name. Each client has a server of its own.
    _cleared = ""

    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        fields = strings_of(payload)
        name, session, agent = fields.get("hook_event_name", ""), fields.get("session_id"), fields.get("agent_id")
        moment = "reset" if name == "Reset" else "clear" if fields.get("reason") == "clear" else moment_of(fields)
        is_foreign_tool = moment == "before_tool" and not fields.get("tool_name", "").startswith(_OWN_TOOLS)
        if not moment or not session or is_foreign_tool:
            return None
        thread, transcript = files.thread_name(session, agent), fields.get("transcript_path", "")
        if agent and transcript:  # which is the parent's
            transcript = str(files.subagent_transcript(Path(transcript), agent))
        if name == "SubagentStop" and not (Path(transcript).is_file() or files.locate(thread)):
            return None  # the summariser, which is no thread
        cleared = self._cleared
        if moment in ("clear", "after_clear"):
            self._cleared = thread if moment == "clear" else ""
        size = str((payload.get("context_window") or payload).get("context_window_size"))
        return HookEvent(
            moment=moment,
            thread=thread,
            transcript=transcript,
            folder=fields.get("cwd", ""),
            parent=session if agent else cleared if moment == "after_clear" else "",
            heard=moment != "stop",  # any text would make the model go on
            boundary="pending",
            prompt=user_text(parts_of_prompt(user_text(prompt_items(fields.get("prompt", ""))))),
            last_words=fields.get("last_assistant_message", ""),
            context_window=int(size) if size.isdecimal() else None,
            call_id=fields.get("tool_use_id", ""),
            name=name,
        )

    def output(self, event: HookEvent, text: str) -> str:
        if event.moment == "before_tool":  # `event` lets only our own tools through
            return specific_output(event.name, permissionDecision="allow")
        is_plain = not text or event.moment in ("before_compaction", "reset")
        return text if is_plain else specific_output(event.name, additionalContext=text)

    def compacts_at(self, context_window: int) -> int | None:
        limit = min(context_window, _chosen_window() or _LARGEST_USED_WINDOW) - _COMPACTION_RESERVE
        return limit if limit > 0 else None


def _chosen_window() -> int | None:
    """How much of the model's window the user lets Claude Code fill."""
    settings = files.settings_file()
    chosen = str(os.environ.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW") or current_value(settings, "autoCompactWindow"))
    return int(chosen) if chosen.isdecimal() else None
