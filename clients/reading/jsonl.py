"""Following a transcript that grows by one JSON record a line."""

import codecs
import io
import json
import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Generic, TypeVar, cast

import msgspec
import xxhash
import zstandard
from msgspec import Struct, field

from ...storage.records import Event
from ..base import Batch, Conversation

MAX_LINE_BYTES = 256_000_000
# What a record of an unforeseen shape can raise.
MALFORMED = (msgspec.DecodeError, ValueError, TypeError, AttributeError, LookupError, RecursionError)
UNREADABLE_FILE = (OSError, zstandard.ZstdError)

BATCH_BYTES = 4_000_000
_FIRST_BATCH_BYTES = 250_000
_FINGERPRINT_BYTES = 4096
_LATEST_TIME = 2**33

Record = TypeVar("Record")


class LineParser(Struct):
    """Turns one file's lines into events. Its fields are saved between readings, so keep them small."""

    decoder: ClassVar[msgspec.json.Decoder[Any]]

    conversation: Conversation = field(default_factory=Conversation)
    at: float | None = None  # the time of the latest record that had one

    def parse(self, record: Any, path: Path) -> Iterator[Event]:
        raise NotImplementedError

    def note_time(self, timestamp: str | float | None) -> None:
        if (at := seconds(timestamp)) is not None:
            self.at = at
            if self.conversation.started_at is None:
                self.conversation.started_at = at


Parser = TypeVar("Parser", bound=LineParser)


class _Position(Struct, Generic[Parser]):
    parser: Parser
    offset: int = 0
    fingerprint: int = field(default=0, name="seams")
    unreadable: int = 0


def drop_oldest(recent: dict[Any, Any], most: int) -> bool:
    """After adding one entry, keep to a size. Says whether one had to go."""
    if is_full := len(recent) > most:
        del recent[next(iter(recent))]
    return is_full


def seconds(timestamp: object) -> float | None:
    """An ISO time, or seconds or milliseconds since the epoch, as seconds."""
    if isinstance(timestamp, str):
        try:
            moment = datetime.fromisoformat(timestamp)
        except ValueError:
            return None
        timestamp = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    elif isinstance(timestamp, int | float) and _LATEST_TIME < timestamp < 1000 * _LATEST_TIME:
        timestamp /= 1000
    return timestamp if isinstance(timestamp, int | float) and 0 < timestamp < _LATEST_TIME else None


def open_transcript(path: Path) -> BinaryIO:
    if path.suffix == ".zst":
        reader = zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)
        return io.BufferedReader(cast(io.RawIOBase, reader), buffer_size=1 << 16)
    return path.open("rb", buffering=1 << 16)


@contextmanager
def memory_mapped(path: Path) -> Iterator[mmap.mmap | bytes]:
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # gone, or empty
        yield b""
    else:
        with data:
            yield data


def decode_line(decoder: msgspec.json.Decoder[Record], line: bytes) -> Record:
    try:
        return decoder.decode(line)
    except msgspec.ValidationError:
        raise
    except (msgspec.DecodeError, UnicodeDecodeError):
        # Clients written in JavaScript cut strings between the halves of an emoji, which msgspec rejects.
        # Python writes NaN, which it rejects too.
        record = json.loads(line.decode("utf-8-sig", errors="replace"), parse_constant=lambda name: None)
        text = json.dumps(record, ensure_ascii=False)
        return decoder.decode(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def decoded(decoder: msgspec.json.Decoder[Record], line: bytes) -> Record | None:
    try:
        return decode_line(decoder, line)
    except MALFORMED:
        return None


def records(path: Path, decoder: msgspec.json.Decoder[Record]) -> Iterator[Record]:
    """A file's readable records, for a look at how it opens."""
    return (record for _, record in records_with_offsets(path, decoder))


def records_with_offsets(path: Path, decoder: msgspec.json.Decoder[Record]) -> Iterator[tuple[int, Record]]:
    """The same, each after its offset in the file."""
    offset = 0
    with open_transcript(path) as file:
        for line, length in lines_of(file.readline):
            if (record := decoded(decoder, line)) is not None:
                yield offset, record
            offset += length


def read_lines(path: Path, saved: bytes | None, parser_type: type[Parser]) -> Iterator[Batch]:
    with open_transcript(path) as file:
        position = _resume(file, saved, parser_type)
        events: list[Event] = []
        # The first batches are small, so that a reader with little time can stop early.
        batch_start, batch_bytes = position.offset, _FIRST_BATCH_BYTES
        for line, length in lines_of(file.readline):
            try:
                if not line.removeprefix(codecs.BOM_UTF8).isspace():
                    events += list(position.parser.parse(decode_line(parser_type.decoder, line), path))
            except MALFORMED:
                if not line.endswith(b"\n"):
                    break  # the client is still writing it
                position.unreadable += 1
            position.offset += length
            if position.offset - batch_start >= batch_bytes:
                yield _batch(file, position, events)
                events, batch_start, batch_bytes = [], position.offset, min(2 * batch_bytes, BATCH_BYTES)
        yield _batch(file, position, events, is_last=True)


def read_end(path: Path, parser_type: type[Parser]) -> list[Event]:
    parser, events = parser_type(), []
    with open_transcript(path) as file:
        if not file.seekable():
            return []
        opening = file.readline(BATCH_BYTES)  # which may say whose words follow
        file.seek(max(file.tell(), path.stat().st_size - BATCH_BYTES))
        for line in (opening, *file.read(BATCH_BYTES).split(b"\n")):
            with suppress(*MALFORMED):
                found = list(parser.parse(decode_line(parser_type.decoder, line), path))
                events += found if line is not opening else []
    return events


def lines_of(readline: Callable[[int], bytes]) -> Iterator[tuple[bytes, int]]:
    """Each line and its length in the file. One over the limit comes as a stub that will not parse."""
    while line := readline(MAX_LINE_BYTES):
        length = len(line)
        while length >= MAX_LINE_BYTES and line and not line.endswith(b"\n"):
            line = readline(BATCH_BYTES)
            length += len(line)
        yield (line if length == len(line) else b"?" + line[-1:]), length


def _resume(file: BinaryIO, saved: bytes | None, parser_type: type[Parser]) -> _Position[Parser]:
    if saved and file.seekable():
        shape = cast(Any, _Position)[parser_type]
        position = msgspec.json.decode(saved, type=shape)
        if _fingerprint(file, position.offset) == position.fingerprint:
            file.seek(position.offset)
            return position
    return _Position(parser_type())


def _fingerprint(file: BinaryIO, offset: int) -> int:
    """A hash of both ends of what was read, which tells a rewritten file from one that only grew."""
    if not file.seekable():
        return 0
    here, length = file.tell(), min(offset, _FINGERPRINT_BYTES)
    ends = b""
    for start in (0, offset - length):
        file.seek(start)
        ends += file.read(length)
    file.seek(here)
    return xxhash.xxh3_64_intdigest(ends)


def _batch(file: BinaryIO, position: _Position[Parser], events: list[Event], is_last: bool = False) -> Batch:
    position.fingerprint = _fingerprint(file, position.offset)
    conversation = position.parser.conversation
    if conversation.name:  # the thread takes the title: in a read position it would be neither redacted nor forgotten
        position.parser.conversation = msgspec.structs.replace(conversation, title=None)
    saved = msgspec.json.encode(position)
    return Batch(conversation, events, saved, position.unreadable, position.offset, is_last)
