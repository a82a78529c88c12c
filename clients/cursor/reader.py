"""Finding and reading Cursor's transcripts."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base import Batch, Reader
from ..reading.jsonl import read_lines
from ..reading.opening import opening_records
from .transcript import Transcript, is_filed_under


class CursorReader(Reader):
    def transcripts(self) -> Iterator[Path]:
        return config_folder().glob("projects/*/agent-transcripts/**/*.jsonl")

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.keys() <= {"role", "message"} and "role" in record and isinstance(record.get("message"), dict)
            for record in opening_records(head)
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Transcript)

    def may_come_from(self, path: Path, folder: Path) -> bool:
        return is_filed_under(path, folder)

    def locate(self, name: str) -> list[Path]:
        places = ("", f"{name}/", "*/subagents/") if re.fullmatch(r"[\w-]+", name) else ()
        patterns = (f"projects/*/agent-transcripts/{place}{name}.jsonl" for place in places)
        return next(filter(None, (sorted(config_folder().glob(pattern)) for pattern in patterns)), [])

    def subagents(self, path: Path) -> Sequence[Path]:
        return sorted(path.parent.glob("subagents/*.jsonl")) if path.parent.name == path.stem else ()


def config_folder() -> Path:
    return Path.home() / ".cursor"
