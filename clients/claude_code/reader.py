"""Finding and reading Claude Code's transcripts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...storage.records import Event
from ..base import Batch, Reader
from ..reading.jsonl import read_end, read_lines
from ..reading.opening import first_records
from . import files, forks
from .transcript import Transcript

_OWN_FIELDS = {"parentUuid", "leafUuid", "isSnapshotUpdate"}
_OPENING_TYPES = ("user", "assistant", "queue-operation", "mode")


class ClaudeCodeReader(Reader):
    forks_by_copying = True

    def transcripts(self) -> Iterator[Path]:
        return files.projects_folder().rglob("*.jsonl")

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.keys() & _OWN_FIELDS or ("sessionId" in record and record.get("type") in _OPENING_TYPES)
            for record in first_records(head)
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Transcript)

    def read_end(self, path: Path) -> list[Event]:
        return read_end(path, Transcript)

    def locate(self, name: str) -> list[Path]:
        return files.locate(name)

    def origins(self, path: Path) -> Sequence[Path]:
        if (folder := files.session_folder(path)) in path.parents:
            return [folder.with_name(f"{folder.name}.jsonl")]
        return forks.originals(path)

    def subagents(self, path: Path) -> Sequence[Path]:
        return sorted((path.with_suffix("") / "subagents").rglob("agent-*.jsonl"))
