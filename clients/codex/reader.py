"""Finding and reading Codex's rollouts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...storage.records import Event
from ..base import Batch, Reader
from ..reading.jsonl import UNREADABLE_FILE, read_end, read_lines, records
from ..reading.opening import opening_records
from . import files
from .early import EarlyRollout, is_early_header
from .rollout import Rollout, read_header

_RECORD_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")


class CodexReader(Reader):
    def __init__(self) -> None:
        self._spawners: dict[Path, str | None] = {}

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
        # Their names begin with the time.
        later = [other for other in self.transcripts() if other.name[:27] >= path.name[:27] and other != path]
        for other in later:
            with suppress(*UNREADABLE_FILE):
                if other not in self._spawners and (header := read_header(other)):
                    self._spawners[other] = header.spawned_by
        return [other for other in later if (spawner := self._spawners.get(other)) and spawner in path.name]
