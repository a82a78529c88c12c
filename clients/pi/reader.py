"""Finding and reading Pi's sessions."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..base import Batch, Reader
from ..reading.jsonl import read_lines, records
from ..reading.opening import opening_records
from . import files
from .session import Session


class PiReader(Reader):
    forks_by_copying = True

    def transcripts(self) -> Iterator[Path]:
        return iter(files.sessions())

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.get("type") == "session" and {"id", "cwd"} <= record.keys() for record in opening_records(head)[:1]
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Session)

    def locate(self, name: str) -> list[Path]:
        return files.sessions(name)

    def origins(self, path: Path) -> Sequence[Path]:
        """The file that a fork was made from: beside it, or in another project's folder."""
        header = next(records(path, Session.decoder), None)
        recorded = header and (header.parent_session or header.branched_from)
        *_, folder, name = ["", *re.split(r"[/\\]", recorded or "")]
        return list(filter(os.path.isfile, (path.parent / name, path.parent.parent / folder / name)))[:1]
