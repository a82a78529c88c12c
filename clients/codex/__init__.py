"""Codex: the command, its editor extension and its app."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...storage.records import Event
from ..base import Batch, Caller, Client, Identity
from ..config.files import Installation, PlannedFile
from ..hooks.dialect import specific_output
from ..hooks.events import HookEvent
from ..reading.jsonl import UNREADABLE_FILE, read_end, read_lines, records
from ..reading.opening import opening_records
from . import files, hooks, setup
from .early import EarlyRollout, is_early_header
from .rollout import Rollout, read_header

_RECORD_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")


class Codex(Client):
    name = "codex"
    label = "Codex"
    is_preapproved = True
    reset_advice = (
        "Call new_context, if you have that tool, to start a new window. Otherwise Codex starts one when "
        "this one fills, or when the user runs /compact."
    )
    variables = ("CODEX_HOME",)
    can_reset = True

    def __init__(self) -> None:
        self._spawners: dict[Path, str | None] = {}

    def is_caller(self, caller: Caller) -> bool:
        return caller.client_name == "codex-mcp-client" or "threadId" in caller.meta

    def is_models_call(self, caller: Caller) -> bool:
        return "callId" in caller.meta

    async def identify(self, caller: Caller) -> Identity | None:
        thread_id = caller.meta.get("threadId")
        return Identity(thread_id) if isinstance(thread_id, str) and thread_id else None

    def transcripts(self) -> Iterator[Path]:
        return iter(files.all_rollouts(files.codex_home()))

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            is_early_header(record) or ("payload" in record and record.get("type") in _RECORD_TYPES)
            for record in opening_records(head)
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        is_early = is_early_header(next(records(path, EarlyRollout.decoder), {}))
        return read_lines(path, position, EarlyRollout if is_early else Rollout)

    def read_end(self, path: Path) -> list[Event]:
        return read_end(path, Rollout)

    def locate(self, name: str) -> list[Path]:
        return files.of_thread(name)

    def sequels(self, name: str) -> list[Path]:
        return files.started_lately(f"{name}_")

    def origins(self, path: Path) -> Sequence[Path]:
        header = read_header(path)
        return header.origins(path) if header else ()

    def subagents(self, path: Path) -> Sequence[Path]:
        later = files.started_since(path)
        for other in later:
            with suppress(*UNREADABLE_FILE):
                if other not in self._spawners and (header := read_header(other)):
                    self._spawners[other] = header.spawned_by
        return [other for other in later if (spawner := self._spawners.get(other)) and spawner in path.name]

    def is_installed(self) -> bool:
        return files.codex_home().is_dir() or bool(shutil.which("codex"))

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        return setup.config_files(installation)

    def advice(self, installation: Installation) -> str:
        return setup.advice(installation)

    def obstacles(self) -> list[str]:
        return setup.obstacles()

    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        return hooks.read_event(payload)

    def output(self, event: HookEvent, text: str) -> str:
        return text and specific_output(event.name, additionalContext=text)

    def unprompted_call(self, tool: str, caller: Caller) -> HookEvent | None:
        return hooks.hint_request(tool, caller)
