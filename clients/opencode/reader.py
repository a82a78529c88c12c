"""Finding and reading OpenCode's sessions: in its database, in an export, or in its oldest layout of folders."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..base import Batch, Reader
from ..reading.opening import first_records, read_head
from . import database, exports, files, folders


class OpenCodeReader(Reader):
    forks_by_copying = True

    def transcripts(self) -> Iterator[Path]:
        yield from files.databases()
        yield from folders.session_files(files.data_folder() / "storage")

    def recognises(self, path: Path, head: bytes) -> bool:
        if head.startswith(database.SIGNATURE):
            return database.is_ours(path)
        return any(exports.is_export(first) or folders.is_stored_file(path, first) for first in first_records(head)[:1])

    def contents(self, path: Path) -> Sequence[Path]:
        head = read_head(path)
        if head.startswith(database.SIGNATURE):
            return database.sessions(path)
        return [path] if any(map(exports.is_export, first_records(head)[:1])) else folders.transcripts_of(path)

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


def _is_in_database(path: Path) -> bool:
    return path.parent.is_file()
