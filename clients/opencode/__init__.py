"""OpenCode, versions 1 and 2."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..base import Batch, Caller, Client, Identity
from ..config.files import Entry, Installation, OwnFile, PlannedFile, SharedFile
from ..hooks.relay import relay_script
from ..reading.opening import HEAD_BYTES, opening_records
from . import database, exports, files, folders

_SESSION_ID = "ai.opencode/sessionID"  # version 2 sends it, and under version 1 our plugin does
_COMPACTION_RESERVE = 32_000  # the most that it keeps free for a reply


class OpenCode(Client):
    name = "opencode"
    label = "OpenCode"
    is_preapproved = True
    forks_by_copying = True
    variables = ("XDG_DATA_HOME",)
    reset_advice = "OpenCode starts a new window when this one fills, or when the user runs /compact."

    def is_caller(self, caller: Caller) -> bool:
        return caller.client_name == "opencode" or _SESSION_ID in caller.meta

    async def identify(self, caller: Caller) -> Identity | None:
        session_id = caller.meta.get(_SESSION_ID)
        return Identity(session_id) if isinstance(session_id, str) and session_id else None

    def compacts_at(self, context_window: int) -> int | None:
        return context_window - _COMPACTION_RESERVE if context_window > 2 * _COMPACTION_RESERVE else None

    def transcripts(self) -> Iterator[Path]:
        yield from files.databases()
        yield from folders.session_files(files.data_folder() / "storage")

    def recognises(self, path: Path, head: bytes) -> bool:
        if head.startswith(database.SIGNATURE):
            return database.is_ours(path)
        return any(exports.is_export(first) or folders.is_piece(path, first) for first in opening_records(head)[:1])

    def contents(self, path: Path) -> Sequence[Path]:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if head.startswith(database.SIGNATURE):
            return database.sessions(path)
        return [path] if any(map(exports.is_export, opening_records(head)[:1])) else folders.transcripts_of(path)

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        if _is_in_database(path):
            return database.read(path, position)
        return folders.read(path) if path.is_dir() else exports.read(path)

    def stamp(self, path: Path) -> str:
        if _is_in_database(path):
            return database.stamp(path)
        return folders.stamp(path) if path.is_dir() else super().stamp(path)

    def was_rewritten(self, earlier_stamp: str | None, stamp: str) -> bool:
        return False

    def locate(self, name: str) -> list[Path]:
        for path in files.databases() if name.startswith("ses") else ():
            with suppress(OSError):
                if database.holds(path, name):
                    return [path / name]
        return []

    def origins(self, path: Path) -> Sequence[Path]:
        return database.origins(path) if _is_in_database(path) else ()

    def subagents(self, path: Path) -> Sequence[Path]:
        with suppress(OSError):  # reading the thread itself reports the fault
            return database.subagents(path) if _is_in_database(path) else ()
        return ()

    def is_installed(self) -> bool:
        return files.config_folder().is_dir() or bool(shutil.which("opencode"))

    def plan(self, installation: Installation) -> Sequence[PlannedFile]:
        """Version 2 takes version 1's form of entry, and loads the same plugin file."""
        server = {"type": "local", "command": [*installation.command, "serve"], "environment": dict(installation.env)}
        plugin = relay_script(installation, self.name, Path(__file__).with_name("plugin.js"))
        return [
            SharedFile(files.config_file(), [Entry(("mcp", "rethread"), server)]),
            OwnFile(files.config_folder() / "plugins" / "rethread.js", plugin),
        ]


def _is_in_database(path: Path) -> bool:
    return path.parent.is_file()
