"""Adding what the log holds to the index. The caller holds the lock."""

from pathlib import Path

import msgspec
import xxhash
from tantivy import Document, IndexWriter

from ..changes import Changes
from ..records import Item, Note
from .feed import next_batch
from .folder import Marker, open_index
from .schema import DIALOGUE, MARKER, REPLACED, SOURCES, TURNS, key_of, label, labels, note_label, source_of
from .text.gaps import indexed_gaps
from .text.words import ends_in_question, indexed_words, passages

_HEAP_BYTES = 48_000_000


class Writer:
    def __init__(self, path: Path, changes: Changes, marker: Marker) -> None:
        self._path = path
        self._open: IndexWriter | None = None
        self._changes = changes
        self._owner = changes.only_owner
        self._item_passages, self._last_item, self._last_note = marker.item_passages, marker.last_item, marker.last_note
        self._turns: dict[int, int] = {}  # by thread
        self.position = marker.position

    def add_batch(self) -> bool:
        """Add a bounded amount, and say whether there was any."""
        start = self.position
        records, self.position = next_batch(self._changes, start)
        for record in records:
            if isinstance(record, Item):
                self._add_item(record)
            else:
                self._add_note(record)
        return self.position != start

    def commit(self) -> None:
        fingerprint = self._changes.fingerprint(self.position)
        marker = Marker(self.position, fingerprint, self._item_passages, self._last_item, self._last_note)
        document = Document(labels=MARKER)
        document.add_bytes("marker", msgspec.json.encode(marker))
        self._writer.delete_documents_by_term("labels", MARKER)
        self._writer.add_document(document)
        self._writer.commit()
        self.close()  # a commit starts merges, and on Windows whatever is written beside one can be denied access

    def close(self) -> None:
        """Drop what is not committed. Without the wait no merge would ever finish."""
        writer, self._open = self._open, None
        if writer:
            writer.wait_merging_threads()

    @property
    def _writer(self) -> IndexWriter:
        # Writing through a long-lived `Index` leaks files.
        self._open = self._open or open_index(self._path).writer(_HEAP_BYTES, 1)
        return self._open

    def _add_item(self, item: Item) -> None:
        thread_id = item.thread_id
        turn = self._turns[thread_id] if thread_id in self._turns else self._changes.turns_before(item)
        is_turn = item.kind == "message" and item.role in ("user", "teammate", "assistant")
        self._turns[thread_id] = turn + is_turn
        self._last_item = item.id
        described = labels(self._owner, thread_id, item.window, item.role, item.tool, item.from_rethread)
        place = thread_id * TURNS + turn + is_turn
        if is_turn:
            described += f" {DIALOGUE} {label('place', place)}"
        elif item.kind == "task":
            described += f" {DIALOGUE}"
        self._item_passages += self._add(item, item.text, described, place, source_of(item))

    def _add_note(self, note: Note) -> None:
        described = labels(self._owner, note.thread_id, note.window, "note", None, False)
        described += f" {DIALOGUE} {note_label(note)} {label('version', note.id)}"
        if note.replaced_at is None:
            self._writer.delete_documents_by_term("labels", note_label(note))
        else:
            described += f" {REPLACED}"
        self._last_note = max(self._last_note, note.id)
        self._add(note, self._changes.text(note), described, 0, "note")

    def _add(self, record: Item | Note, text: str, described: str, place: int, source: str) -> int:
        key, count = key_of(record), 0
        seed = xxhash.xxh32_intdigest((record.role if isinstance(record, Item) else record.path).encode())
        for start, passage in passages(text):
            document = Document()  # twice as fast as giving the fields as arguments
            document.add_text("words", indexed_words(passage))
            document.add_text("gaps", indexed_gaps(passage))
            document.add_text("labels", described)
            document.add_float("at", record.at)
            document.add_integer("key", key)
            document.add_integer("start", start)
            document.add_integer("place", place)
            document.add_integer("digest", xxhash.xxh3_64_intdigest(passage.encode(), seed) >> 16)
            document.add_integer("source", SOURCES.index(source))
            document.add_integer("length", len(passage))
            document.add_integer("asks", ends_in_question(passage))
            self._writer.add_document(document)
            count += 1
        return count
