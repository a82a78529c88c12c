"""Bringing in past conversations."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...clients import CLIENTS, client_that_wrote
from ...clients.base import Client, Reader
from ...clients.reading.jsonl import UNREADABLE_FILE
from ...clients.reading.opening import UnknownFormat
from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER, NewItem
from ..data.restoring import is_export, remarks_on, restore
from ..service import Service
from .transcripts import Reading

_FOREIGN_FOLDERS = {".git", "node_modules", "__pycache__"}


class Source(Struct, frozen=True):
    path: Path
    size: int
    client: Client | None = None  # None is to be told from the content


class ImportReport(Struct):
    files: int = 0
    size: int = 0
    items: int = 0
    forgotten: int = 0  # items of transcripts that were left out
    thread_ids: set[int] = set()
    unreadable: dict[Path, int] = {}  # records that made no sense, by file
    unknown: dict[Path, str] = {}  # files that no reader knows, with the reason
    excluded: list[Path] = []
    failed: dict[Path, str] = {}
    remarks: list[str] = []


def find_sources(paths: Sequence[Path]) -> list[Source]:
    """The files at or under these paths, or with none, in every known client's folder. Oldest first."""
    if paths:
        found = {file.resolve(): None for path in paths for file in _files(path)}
    else:
        found = {file: client for client in CLIENTS for file in client.reader.transcripts()}
    statuses = {path: path.stat() for path in found if path.is_file()}
    # Only a guess at age, for a fork whose records do not lead its client to the original.
    ordered = sorted(statuses, key=lambda path: getattr(statuses[path], "st_birthtime", statuses[path].st_mtime))
    return [Source(path, statuses[path].st_size, found[path]) for path in ordered]


def _files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise RethreadError(f"There is nothing at {path}. Give a transcript, or a folder that holds some.")
    yield path
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(set(folders) - _FOREIGN_FOLDERS)
        yield from (Path(parent, name) for name in sorted(names))


async def import_sources(
    service: Service, sources: Iterable[Source], advance: Callable[[int], object] = lambda size: None
) -> ImportReport:
    """Each batch is committed with its place in the file, so an interrupted import simply resumes."""
    report = ImportReport()
    shown = earlier = 0  # bytes of the file: in all, and before the transcript being read
    async with service.index.feeding() as index_more, service.store.database.in_bulk():

        async def on_batch(bytes_done: int) -> None:
            nonlocal shown
            advance(min(earlier + bytes_done, source.size) - shown)
            shown = min(earlier + bytes_done, source.size)
            await index_more()

        for source in sources:
            shown, earlier, readings = 0, 0, list[Reading]()
            try:
                if not source.client and is_export(source.path):
                    restored = await restore(service, source.path, on_batch)
                    readings.append(Reading(items=restored.items, thread_ids=restored.thread_ids))
                    report.remarks += remarks_on(restored)
                else:
                    client = source.client or client_that_wrote(source.path)
                    has_items = False
                    for transcript in client.reader.contents(source.path):
                        earlier, was_stored = shown, await _resume_or_restart(service, transcript)
                        readings.append(reading := Reading())
                        readings[-1] = await service.capture.read(
                            client, transcript, on_batch=on_batch, reading=reading
                        )
                        has_items = has_items or was_stored or _gave_items(client.reader, transcript, readings[-1])
                    if readings and not has_items and not any(reading.unreadable for reading in readings):
                        raise UnknownFormat(f"it is in the format of {client.label}, but no message was found in it")
                _count(report, source, readings)
            except (UnknownFormat, *UNREADABLE_FILE) as error:
                reasons = report.unknown if isinstance(error, UnknownFormat) else report.failed
                reasons[source.path] = getattr(error, "strerror", None) or str(error)
                if any(reading.items or reading.forgotten for reading in readings):
                    _count(report, source, readings)
            advance(source.size - shown)
    return report


async def _resume_or_restart(service: Service, transcript: Path) -> bool:
    """Whether a transcript's thread has items. If not it is read anew: an earlier version may have missed them."""
    store = service.store
    read_so_far = await store.read_positions.get(str(transcript))
    if not read_so_far or not read_so_far.thread_id or not (thread := await store.threads.get(read_so_far.thread_id)):
        return False
    if not thread.last_item:
        async with store.of_owner(LOCAL_OWNER).transaction():
            await store.read_positions.save(replace(read_so_far, stamp=None, position=b""))
    return bool(thread.last_item)


def _gave_items(reader: Reader, transcript: Path, reading: Reading) -> bool:
    """Or would have, were they not stored already, forgotten or excluded."""
    if reading.items or reading.excluded:
        return True
    return any(isinstance(event, NewItem) for batch in reader.read(transcript, None) for event in batch.events)


def _count(report: ImportReport, source: Source, readings: Sequence[Reading]) -> None:
    if readings and all(reading.excluded and not reading.changed for reading in readings):
        report.excluded.append(source.path)
        return
    report.files += 1
    report.size += source.size
    for reading in readings:
        report.items += reading.items
        report.forgotten += reading.forgotten
        report.thread_ids |= reading.thread_ids
    if unreadable := sum(reading.unreadable for reading in readings):
        report.unreadable[source.path] = unreadable
