"""Embedding what the store gains, and finding what is nearest to a question. All of it blocks."""

import struct
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

from ..changes import Changes
from ..errors import RethreadError
from ..search.query import Search
from .model import TOKENIZER, WEIGHTS
from .pieces import pieces
from .vectors import Vectors, open_vectors

if TYPE_CHECKING:
    from .encoder import Encoder

_RECORDS_AT_ONCE = 64
_COMMIT_SECONDS = 0.5
_CATCH_UP_SECONDS = 0.5
_SPAN = struct.Struct("<II")


class Piece(NamedTuple):
    cosine: float
    key: int
    start: int
    end: int

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2


class Embedder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def catch_up(self, changes: Changes, seconds: float, stop: Event) -> int:
        """Embed for at most about that long, newest first, and return how many records still wait."""
        with open_vectors(self._folder, changes) as vectors:
            return self._catch_up(vectors, None, seconds, stop)

    def nearest(self, changes: Changes, search: Search, stop: Event) -> tuple[Iterator[Piece], int]:
        """The pieces of the search's threads, best first, and how many of their records are not embedded yet."""
        encoder = self._encoder
        with open_vectors(self._folder, changes) as vectors:
            waiting = self._catch_up(vectors, search, _CATCH_UP_SECONDS, stop)
            rows = vectors.embedded(search)

        def best_first() -> Iterator[Piece]:
            for cosine, row, number in encoder.nearest(search.text, [vectors for _, _, vectors in rows]):
                key, spans, _ = rows[row]
                yield Piece(cosine, key, *_SPAN.unpack_from(spans, number * _SPAN.size))

        return best_first(), waiting

    @cached_property
    def _encoder(self) -> "Encoder":
        files = TOKENIZER.read(self._folder), WEIGHTS.read(self._folder)
        try:
            from .encoder import Encoder

            return Encoder(*files)
        except ImportError as error:
            raise RethreadError(
                f"The model's packages cannot be loaded: {error}. Install rethread-mcp[semantic] again."
            ) from error

    def _catch_up(self, vectors: Vectors, search: Search | None, seconds: float, stop: Event) -> int:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not stop.is_set():
            if vectors.read_log():  # to its end first, since the newest may be anywhere in it
                continue
            if not (waiting := vectors.waiting(search, _RECORDS_AT_ONCE)):
                break
            embedded, commit_at = [], min(deadline, time.monotonic() + _COMMIT_SECONDS)
            for key, digest in waiting:
                text = vectors.text(key, digest) or ""
                spans = pieces(text)
                joined = b"".join(self._encoder.vector(text[start:end]) for start, end in spans)
                embedded.append((key, digest, b"".join(_SPAN.pack(*span) for span in spans), joined))
                if time.monotonic() > commit_at:
                    break
            vectors.put(embedded)
        return vectors.count_waiting(search)
