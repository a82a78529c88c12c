"""Bringing in past conversations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from ..clients import CLIENTS, client_that_wrote
from ..clients.base import Client
from ..clients.jsonl import UNREADABLE_FILE
from ..storage.errors import RethreadError
from .capture import Reading
from .service import Service

_SUFFIXES = (".jsonl", ".zst")


class Source(Struct, frozen=True):
    path: Path
    size: int
    client: Client | None = None  # None is to be told from the content


class ImportReport(Struct):
    files: int = 0
    items: int = 0
    thread_ids: set[int] = set()
    unreadable: dict[Path, int] = {}  # records that made no sense, by file
    skipped: dict[Path, str] = {}  # whole files, with the reason
    failed: dict[Path, str] = {}


def find_sources(paths: Sequence[Path]) -> list[Source]:
    """The files at or under these paths, or with none, in every known client's folder. Oldest first."""
    if paths:
        found = {file.resolve(): None for path in paths for file in _files(path)}
    else:
        found = {file: client for client in CLIENTS for file in client.transcripts()}
    statuses = {path: path.stat() for path in found if path.is_file()}
    # An original is older than its forks, and should be read first.
    ordered = sorted(statuses, key=lambda path: getattr(statuses[path], "st_birthtime", statuses[path].st_mtime))
    return [Source(path, statuses[path].st_size, found[path]) for path in ordered]


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        return (file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES)
    if not path.exists():
        raise RethreadError(f"There is nothing at {path}. Give a transcript, or a folder that holds some.")
    return iter([path])


async def import_sources(
    service: Service, sources: Iterable[Source], advance: Callable[[int], object] = lambda size: None
) -> ImportReport:
    """Each batch is committed with its place in the file, so an interrupted import simply resumes."""
    report = ImportReport()
    shown = 0
    async with service.index.feeding() as index_more:

        async def on_batch(bytes_done: int) -> None:
            nonlocal shown
            advance(min(bytes_done, source.size) - shown)
            shown = min(bytes_done, source.size)
            await index_more()

        for source in sources:
            shown = 0
            try:
                client = source.client or client_that_wrote(source.path)
                if client is None:
                    report.skipped[source.path] = "not a transcript of a known client" if source.size else "empty"
                else:
                    _count(
                        report,
                        source.path,
                        await service.capture.read(client, source.path, on_batch=on_batch),
                    )
            except UNREADABLE_FILE as error:
                report.failed[source.path] = getattr(error, "strerror", None) or str(error)
            advance(source.size - shown)
    return report


def _count(report: ImportReport, path: Path, reading: Reading) -> None:
    if reading.excluded and not reading.changed:
        report.skipped[path] = "its project is excluded"
        return
    report.files += 1
    report.items += reading.items
    report.thread_ids |= reading.thread_ids
    if reading.unreadable:
        report.unreadable[path] = reading.unreadable
