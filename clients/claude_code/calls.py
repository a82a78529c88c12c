"""Finding the thread behind a call, which says only its own tool use id."""

import asyncio
import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..base import Caller, Calls, Identity
from ..hooks.events import HookEvent
from ..reading.jsonl import drop_oldest, memory_mapped
from . import files

_MODS_CALL = "toolu_plugin_"  # how its id starts; a hook's call has none
_SECONDS_TO_FIND_CALL = 10
_MOST_EXPECTED_CALLS = 200
_RECENT_SECONDS = 3600  # a call may wait long for the user's permission
_TAIL_BYTES = 8_000_000


class ClaudeCodeCalls(Calls):
    client_name = "claude-code"
    meta_key = "claudecode/toolUseId"

    def __init__(self) -> None:
        self._last_caller: Path | None = None
        self._expected: dict[str, Identity] = {}  # by tool use id

    def is_models_call(self, caller: Caller) -> bool:
        return not str(caller.meta.get(self.meta_key, _MODS_CALL)).startswith(_MODS_CALL)

    def expect_call(self, event: HookEvent) -> None:
        self._expected[event.call_id] = Identity(event.thread, Path(event.transcript) if event.transcript else None)
        drop_oldest(self._expected, _MOST_EXPECTED_CALLS)  # another hook refused them

    async def identify(self, caller: Caller) -> Identity | None:
        """The thread that a hook announced this very call for, or else the transcript that holds it.

        The session id in the environment is no use: it is stale after /clear and wrong under --continue.
        """
        tool_use_id = caller.meta.get(self.meta_key)
        if not isinstance(tool_use_id, str):
            return None
        if expected := self._expected.pop(tool_use_id, None):
            return expected
        started = time.monotonic()
        # The call's record is written only when the model's response ends.
        while not (path := self._find_call(tool_use_id, waited := time.monotonic() - started)):
            if waited > _SECONDS_TO_FIND_CALL:
                return None
            await asyncio.sleep(0.005 + waited / 5)
        self._last_caller = path
        return Identity(files.thread_of(path), path)

    def _find_call(self, tool_use_id: str, waited: float) -> Path | None:
        if self._last_caller and _holds_call(self._last_caller, tool_use_id):
            return self._last_caller
        folder = os.environ.get("CLAUDE_PROJECT_DIR") or str(Path.cwd())
        own = files.projects_folder() / re.sub(r"[^A-Za-z0-9]", "-", folder)
        # A long path gets a shortened folder name, and a session can move to a worktree.
        projects = [own] if own.is_dir() and waited < 1 else files.projects_folder().glob("*/")
        return next((path for path in _active_transcripts(projects) if _holds_call(path, tool_use_id)), None)


def _holds_call(transcript: Path, tool_use_id: str) -> bool:
    with memory_mapped(transcript) as data:
        return files.find_field(data, "id", tool_use_id, max(0, len(data) - _TAIL_BYTES)) >= 0


def _active_transcripts(projects: Iterable[Path]) -> list[Path]:
    """Those written lately, newest first."""
    times: dict[Path, float] = {}
    for path in (path for project in projects for path in project.rglob("*.jsonl")):
        with suppress(OSError):
            times[path] = path.stat().st_mtime
    oldest = time.time() - _RECENT_SECONDS
    return sorted((path for path in times if times[path] > oldest), key=times.__getitem__, reverse=True)
