"""Importing one of Rethread's own exports."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import msgspec

from ...clients.reading.jsonl import MAX_LINE_BYTES, open_transcript
from ...storage.archive.format_1 import upgraded
from ...storage.archive.lines import (
    BATCH_LINES,
    FORMAT,
    DecisionLine,
    End,
    Header,
    ItemLine,
    Line,
    NoteLine,
    RecordLine,
    ThreadLine,
)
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


def is_export(path: Path) -> bool:
    with open_transcript(path) as file:
        return bool(_HEADER.match(file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)))


async def restore(service: Service, path: Path, on_batch: OnBatch) -> Restored:
    """The whole file is checked before any of it is stored."""
    _check(path)
    excluded = service.settings.privacy.exclude
    restorer = Restorer(service.store, lambda project: is_excluded(project, excluded))
    for batch, offset in _batches(path):
        await restorer.apply(restorer.prepare(batch))
        await on_batch(offset)
    return restorer.restored


def _batches(path: Path) -> Iterator[tuple[list[Line], int]]:
    """Each with the lines of the threads that it names, and the offset of its end. A file has those only once."""
    threads: dict[int, ThreadLine] = {}
    records: list[Line] = []
    named: set[int] = set()
    done = offset = 0

    def lines() -> Iterator[Line]:
        nonlocal offset
        for _, line, end in _lines(path):
            offset = end
            yield line

    header = next(following := lines())
    is_old = isinstance(header, Header) and header.format == 1
    for line in chain([header], upgraded(following) if is_old else following):
        if isinstance(line, ThreadLine):
            threads[line.id] = line
            named.add(line.id)
        else:
            records.append(line)
            named.update([line.thread_id] if isinstance(line, RecordLine) else [])
        if offset - done > _BATCH_BYTES or len(records) + len(named) >= BATCH_LINES or isinstance(line, End):
            named |= {parent for one in named if (parent := threads[one].parent_id) and parent in threads}
            yield [*(threads[one] for one in sorted(named)), *records], offset
            records, named, done = [], set(), offset


def remarks_on(restored: Restored) -> Iterator[str]:
    yield f"Restored {plural(restored.notes, 'note version')} and {plural(restored.decisions, 'decision')}."
    if restored.renumbered:
        yield (
            f"{plural(restored.renumbered, 'item')} got new ids in this store. A restored note that cites one "
            "says which id it has here."
        )
    if restored.edited_twice:
        yield f"{plural(len(restored.edited_twice), 'note')} had changed in both stores. Every version was kept."
    if restored.has_tombstones:
        yield (
            "What was forgotten in the export's store now stays out of this one, as do Rethread's own replies from "
            "before then. Other transcripts of a forgotten project or period can still be imported here."
        )
    if restored.forgotten:
        yield f"Left out {plural(restored.forgotten, 'record')} that this store was told to forget."
    if restored.excluded:
        yield f"Left out {plural(len(restored.excluded), 'thread')} of excluded projects."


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
            _check_line(line, threads)
            if isinstance(line, ItemLine) and last_item >= (last_item := line.id):
                raise RethreadError("Items must be in the order of their ids")
        except RethreadError as error:
            raise _damaged(f"line {number:,} is wrong ({str(error).rstrip('.')})") from error
    if not isinstance(line, End):
        raise _damaged("it is cut short")


def check_batch(lines: Iterable[Line]) -> None:
    """For one that came by sync."""
    threads: set[int] = set()
    for line in lines:
        if not isinstance(line, ThreadLine | RecordLine) or (isinstance(line, ItemLine) and line.key is None):
            raise RethreadError("It has a line that only an export may have")
        _check_line(line, threads)


def _check_line(line: Line, threads: set[int]) -> None:
    if any(isinstance(value, int) and abs(value) >= 2**63 for value in msgspec.structs.astuple(line)):
        raise RethreadError("A number is too large")
    if isinstance(line, NoteLine | DecisionLine) and (line.logical_time or line.at) > LATEST_LOGICAL_TIME:
        raise RethreadError("Its time is too far in the future")
    if isinstance(line, ThreadLine):
        check_name(line.name)
        threads.add(line.id)
    elif (thread_id := getattr(line, "thread_id", None)) is not None and thread_id not in threads:
        raise RethreadError("No earlier line describes its thread")
    elif isinstance(line, NoteLine):
        check_path(line.path)


def _damaged(problem: str) -> OSError:
    return OSError(f"{problem}, so none of it was restored; export it again")
