"""Reading a JSON file that is replaced whole rather than appended to, one record at a time."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct

from ...storage.records import Event
from ..base import Batch, Conversation
from .jsonl import MALFORMED, MAX_LINE_BYTES, decode_line, lines_of, open_transcript
from .opening import HEAD_BYTES, is_json_lines, without_half_characters

ThreadEvents = tuple[Conversation, list[Event]]

_CHUNK_BYTES = 1 << 16
_ANYTHING: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


class DamagedFile(OSError):
    """The rest of a file cannot be read. What came before has been."""


class Snapshot:
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path, self.file = path, file
        self.unreadable = 0

    @contextmanager
    def skipping_malformed(self) -> Iterator[None]:
        try:
            yield
        except MALFORMED:
            self.unreadable += 1

    def records(self, decoder: msgspec.json.Decoder[Any] = _ANYTHING, file: IO[bytes] | None = None) -> Iterator[Any]:
        """The entries of a list, the lines of JSON Lines, or the one object, in this file or one inside it."""
        reader = _Reader(file or self.file)
        if is_json_lines(reader.head):
            texts = (line for line, _ in lines_of(reader.readline) if not line.isspace())
        elif reader.head.lstrip().startswith(b"["):
            texts = _entries(reader)
        else:
            yield _whole(reader, decoder)
            return
        for text in texts:
            with self.skipping_malformed():
                yield decode_line(decoder, text)


class _Position(Struct):
    stamp: str
    parts: int = 0


def read_snapshot(
    path: Path, saved: bytes | None, stamp: str, parts_of: Callable[[Snapshot], Iterable[ThreadEvents]]
) -> Iterator[Batch]:
    """An interrupted reading resumes. A changed file is read again, and its items' keys tell what is new."""
    earlier = msgspec.json.decode(saved, type=_Position) if saved else None
    done = earlier.parts if earlier and earlier.stamp == stamp else 0
    with open_transcript(path) as file:
        snapshot, position = Snapshot(path, file), _Position(stamp)

        def batch(conversation: Conversation, events: list[Event], is_last: bool = False) -> Batch:
            saved = msgspec.json.encode(position)
            return Batch(conversation, events, saved, snapshot.unreadable, file.tell(), is_last)

        for position.parts, part in enumerate(parts_of(snapshot), start=1):
            if position.parts > done:
                yield batch(*part)
        yield batch(Conversation(), [], is_last=True)


class _Reader:
    """A file whose head has been looked at, without a seek back, which a compressed one does not allow."""

    def __init__(self, file: IO[bytes]) -> None:
        self.head = self._held = file.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
        self._file = file

    def readline(self, size: int) -> bytes:
        end = self._held.find(b"\n") + 1
        line, self._held = (self._held[:end], self._held[end:]) if end else (self._held, b"")
        return line if end else line + self._file.readline(size - len(line))

    def read(self, size: int) -> bytes:
        """About that much, ending at a quote so that no escape is parted and no long string is parsed twice."""
        if not size:
            return b""
        chunks = [self._held]
        while (chunk := self._file.read(_CHUNK_BYTES)) and b'"' not in chunk:
            chunks.append(chunk)
        end = chunk.rfind(b'"') + 1
        self._held = chunk[end:]
        return without_half_characters(b"".join([*chunks, chunk[:end]]))

    def rest(self, limit: int) -> bytes:
        return self._held + self._file.read(limit)


def _whole(reader: _Reader, decoder: msgspec.json.Decoder[Any]) -> Any:
    if len(text := reader.rest(MAX_LINE_BYTES)) > MAX_LINE_BYTES:
        raise DamagedFile(f"it is one JSON object of more than {MAX_LINE_BYTES:,} bytes; save it as JSON Lines")
    try:
        return decode_line(decoder, text)
    except MALFORMED as error:
        raise DamagedFile(f"its JSON is broken or cut short ({error})") from error


def values_at(path: Path, place: str) -> Iterator[bytes]:
    """The JSON of each value at one place in a document, such as `messages.item`."""
    with open_transcript(path) as file:
        yield from _entries(_Reader(file), place)


def _entries(reader: _Reader, place: str = "item") -> Iterator[bytes]:
    import ijson

    # Asked for floats, the parser gives up at an integer of more than 64 bits.
    encoder = msgspec.json.Encoder(decimal_format="number")
    number = 0
    try:
        for entry in ijson.items(reader, place):
            number += 1
            yield encoder.encode(entry)
    except (ijson.JSONError, UnicodeError, RecursionError) as error:
        cause = "is not UTF-8" if "UTF8" in str(error) else "is broken or cut short"
        raise DamagedFile(f"its JSON {cause} after {number:,} of its entries") from error
