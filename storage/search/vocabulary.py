"""Every word in the index, as one string. Finding part of a word there is far quicker than in tantivy."""

import threading

from tantivy import Searcher

from ..changes import START, Changes, Position
from .feed import next_batch
from .folder import Snapshot
from .words import fold, passages

_FURTHEST_BEHIND = 2_000  # records; past that, loading again is quicker than reading them


class Vocabulary:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._words = ""  # each between two spaces
        self._source: tuple[str, Position, str] | None = None

    def containing(self, part: str, snapshot: Snapshot, changes: Changes, limit: int) -> set[str] | None:
        """The words that hold `part`, where a space is a word's edge; None if there are too many."""
        with self._lock:
            self._update(snapshot, changes)
            words = self._words
        found, start = set(), 0
        while (at := words.find(part, start)) >= 0:
            start = words.find(" ", at + 1)
            found.add(words[words.rfind(" ", 0, at + 1) + 1 : start])
            if len(found) > limit:
                return None
        return found

    def _update(self, snapshot: Snapshot, changes: Changes) -> None:
        marker = snapshot.marker
        name, position, fingerprint = self._source or ("", START, "")
        is_same_index = name == snapshot.name and changes.fingerprint(position) == fingerprint
        if not is_same_index or changes.count_between(position, marker.position) > _FURTHEST_BEHIND:
            self._words = _load(snapshot.searcher)
        elif position < marker.position:
            self._words += " ".join(_words_between(changes, position, marker.position)) + " "
        else:
            return
        self._source = snapshot.name, marker.position, marker.fingerprint


def _load(searcher: Searcher) -> str:
    return f" {' '.join([word for word, _ in searcher.terms_with_prefix('words', '')])} "


def _words_between(changes: Changes, start: Position, end: Position) -> set[str]:
    words: set[str] = set()
    while start < end:
        records, start = next_batch(changes, start)
        if not records:
            break
        for record in records:
            for _, passage in passages(changes.text(record)):
                words.update(fold(passage).split())
    return words
