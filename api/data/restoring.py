"""Importing one of Rethread's own exports."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...clients.reading.jsonl import MAX_LINE_BYTES, open_transcript
from ...storage.archive.lines import FORMAT, DecisionLine, End, Header, ItemLine, Line, NoteLine, ThreadLine
from ...storage.archive.restoring import Restored, Restorer
from ...storage.changes import LATEST_LOGICAL_TIME
from ...storage.errors import RethreadError
from ..capture.transcripts import OnBatch
from ..names import check_name, check_path
from ..projects.folders import is_excluded
from ..service import Service
from ..wording import plural

_HEAD_BYTES = 1000
_HEADER = re.compile(rb'\s*\{[^{}\n]*"type"\s*:\s*"rethread-export"')
_BATCH_BYTES = 2_000_000
_BATCH_LINES = 2_000


def is_export(path: Path) -> bool:
    with open_transcript(path) as file:
        return bool(_HEADER.match(file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)))


async def restore(service: Service, path: Path, on_batch: OnBatch) -> Restored:
    """The whole file is checked before any of it is stored."""
    _check(path)
    excluded = service.settings.privacy.exclude
    restorer = Restorer(service.store, lambda project: is_excluded(project, excluded))
    batch: list[Line] = []
    done = 0
    for _, line, offset in _lines(path):
        batch.append(line)
        if offset - done > _BATCH_BYTES or len(batch) == _BATCH_LINES or isinstance(line, End):
            await restorer.add(batch)
            await on_batch(offset)
            batch, done = [], offset
    return restorer.restored


def remarks_on(restored: Restored) -> Iterator[str]:
    yield f"Restored {plural(restored.notes, 'note version')} and {plural(restored.decisions, 'decision')}."
    if restored.renumbered:
        yield (
            f"{plural(restored.renumbered, 'item')} got new ids in this store. A restored note that cites one "
            "says which id it has here."
        )
    if restored.has_tombstones:
        yield (
            "What was forgotten in the export's store now stays out of this one, as do Rethread's own replies from "
            "before then. Other transcripts of a forgotten project or period can still be imported here."
        )
    if restored.forgotten:
        yield f"Left out {plural(restored.forgotten, 'record')} that this store was told to forget."
    if restored.excluded:
        yield f"Left out {plural(restored.excluded, 'thread')} of excluded projects."


def _lines(path: Path) -> Iterator[tuple[int, Line, int]]:
    """Each line's number, its content, and the offset of its end."""
    decoder, number, offset = msgspec.json.Decoder(Line), 0, 0
    with open_transcript(path) as file:
        while raw := file.readline(MAX_LINE_BYTES):
            number, offset = number + 1, offset + len(raw)
            if text := raw.removeprefix(codecs.BOM_UTF8).strip():
                try:
                    yield number, decoder.decode(text), offset
                except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                    raise _damaged(f"line {number:,} makes no sense ({error})") from error


def _check(path: Path) -> None:
    threads: set[int] = set()
    last_item, line = 0, None
    for number, following, _ in _lines(path):
        if isinstance(following, Header) and following.format > FORMAT:
            raise OSError("it is from a newer Rethread; upgrade this one")
        try:
            if isinstance(line, End) or (isinstance(following, Header) and line):
                raise RethreadError("It belongs to a second export")
            line = following
            _check_line(line, threads, last_item)
            last_item = line.id if isinstance(line, ItemLine) else last_item
        except RethreadError as error:
            raise _damaged(f"line {number:,} is wrong ({str(error).rstrip('.')})") from error
    if not isinstance(line, End):
        raise _damaged("it is cut short")


def _check_line(line: Line, threads: set[int], last_item: int) -> None:
    if any(isinstance(value, int) and abs(value) >= 2**63 for value in msgspec.structs.astuple(line)):
        raise RethreadError("A number is too large")
    if isinstance(line, NoteLine | DecisionLine) and (line.logical_time or line.at) > LATEST_LOGICAL_TIME:
        raise RethreadError("Its time is too far in the future")
    if isinstance(line, ThreadLine):
        check_name(line.name)
        threads.add(line.id)
    elif (thread_id := getattr(line, "thread_id", None)) is not None and thread_id not in threads:
        raise RethreadError("No earlier line describes its thread")
    elif isinstance(line, ItemLine) and line.id <= last_item:
        raise RethreadError("Items must be in the order of their ids")
    elif isinstance(line, NoteLine):
        check_path(line.path)


def _damaged(problem: str) -> OSError:
    return OSError(f"{problem}, so none of it was restored; export it again")
