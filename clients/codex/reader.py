"""Finding and reading Codex's rollouts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ...storage.records import Event, NewItem
from ..base import Batch, Reader
from ..reading.jsonl import UNREADABLE_FILE, read_end, read_lines, records
from ..reading.opening import first_records
from . import files
from .rollout import Record, Rollout, read_header

_RECORD_TYPES = ("session_meta", "response_item", "event_msg", "turn_context")
_FOLDER = re.compile(r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\r\n]+)")


class CodexReader(Reader):
    def __init__(self) -> None:
        self._spawners: dict[Path, str | None] = {}

    def transcripts(self) -> Iterator[Path]:
        return iter(files.all_rollouts(files.codex_home()))

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            _is_early_header(record) or ("payload" in record and record.get("type") in _RECORD_TYPES)
            for record in first_records(head)
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        is_early = _is_early_header(next(records(path, EarlyRollout.decoder), {}))
        return read_lines(path, position, EarlyRollout if is_early else Rollout)

    def read_end(self, path: Path) -> list[Event]:
        return read_end(path, Rollout)

    def locate(self, name: str) -> list[Path]:
        return files.of_thread(name)

    def continuations(self, name: str) -> list[Path]:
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


def _is_early_header(record: dict[str, Any]) -> bool:
    return {"id", "timestamp"} <= record.keys() <= {"id", "timestamp", "instructions", "git"}


class EarlyRollout(Rollout):
    """What Codex wrote until September 2025: a bare header, then items with no envelope and no time."""

    decoder = msgspec.json.Decoder(dict[str, Any])

    count: int = 0  # of records, which is all that tells two alike apart

    def parse(self, record: Any, path: Path) -> Iterator[Event]:
        self.count += 1
        if "payload" in record:  # a later version resumed the thread
            enveloped = msgspec.convert(record, Record)
        elif _is_early_header(record):
            enveloped = Record("session_meta", record["timestamp"], payload=record)
        else:
            enveloped = Record("response_item", self.at, self.count, record)
        for event in super().parse(enveloped, path):
            if isinstance(event, NewItem) and event.kind == "context" and (folder := _FOLDER.search(event.text)):
                self.conversation.folder = self.conversation.folder or folder[1]
            yield event
