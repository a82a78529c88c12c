"""Claude Code: the command, and the Code tab of Claude Desktop."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base import Batch, Caller, Client, Identity
from ..jsonl import read_lines, records
from ..opening import opening_records
from . import files
from .transcript import Transcript, origin_of

_TOOL_USE_ID = "claudecode/toolUseId"
_OWN_FIELDS = {"parentUuid", "leafUuid", "isSnapshotUpdate"}
_OPENING_TYPES = ("user", "assistant", "queue-operation", "mode")
_SECONDS_TO_FIND_CALL = 10
_LARGEST_USED_WINDOW = 400_000
_COMPACTION_RESERVE = 33_000


class ClaudeCode(Client):
    name = "claude-code"
    label = "Claude Code"
    forks_by_copying = True
    reset_advice = "Claude Code starts a new window when this one fills, or when the user runs /compact."

    def __init__(self) -> None:
        self._last_caller: Path | None = None

    def is_caller(self, caller: Caller) -> bool:
        return caller.client_name == "claude-code" or _TOOL_USE_ID in caller.meta

    async def identify(self, caller: Caller) -> Identity | None:
        """Find the transcript that holds this very call.

        The session id in the environment is no use: it is stale after /clear and wrong under --continue.
        """
        tool_use_id = caller.meta.get(_TOOL_USE_ID)
        if not isinstance(tool_use_id, str):
            return None
        started = time.monotonic()
        # The call's record is written only when the model's response ends.
        while not (path := self._find_call(tool_use_id, waited := time.monotonic() - started)):
            if waited > _SECONDS_TO_FIND_CALL:
                return None
            await asyncio.sleep(0.005 + waited / 5)
        self._last_caller = path
        return Identity(files.thread_of(path), path)

    def _find_call(self, tool_use_id: str, waited: float) -> Path | None:
        if self._last_caller and files.holder_of_call(tool_use_id, [self._last_caller]):
            return self._last_caller
        own = files.project_folder()
        # A long path gets a shortened folder name, and a session can move to a worktree.
        projects = [own] if own.is_dir() and waited < 1 else list(files.projects_folder().glob("*/"))
        return files.holder_of_call(tool_use_id, files.active_transcripts(projects))

    def compacts_at(self, context_window: int) -> int | None:
        limit = min(context_window, _LARGEST_USED_WINDOW) - _COMPACTION_RESERVE
        return limit if limit > 0 else None

    def transcripts(self) -> Iterator[Path]:
        return files.projects_folder().rglob("*.jsonl")

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.keys() & _OWN_FIELDS or ("sessionId" in record and record.get("type") in _OPENING_TYPES)
            for record in opening_records(head)
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Transcript)

    def locate(self, name: str) -> list[Path]:
        return files.locate(name)

    def origins(self, path: Path) -> Sequence[Path]:
        if (folder := files.session_folder(path)) in path.parents:
            return [folder.with_name(f"{folder.name}.jsonl")]
        first = next((record for record in records(path, Transcript.decoder) if record.uuid), None)
        origin = first and origin_of(first, path)
        return [origin] if origin else []

    def subagents(self, path: Path) -> Sequence[Path]:
        return files.subagent_transcripts(path)
