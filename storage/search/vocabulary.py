"""What a process remembers of the whole index, because asking tantivy each time would be slow."""

import threading

from tantivy import Searcher

from ..changes import START, Changes, Position
from .feed import next_batch
from .folder import Snapshot
from .schema import count_of
from .text.gaps import indexed_gaps
from .text.languages import LANGUAGES, Language, written_in
from .text.words import fold, passages

_FURTHEST_BEHIND = 2_000  # records; past that, loading again is quicker than reading them
_INDEXED = {"words": fold, "gaps": indexed_gaps}


class Vocabulary:
    def __init__(self) -> None:
        self.tokens = {field: Tokens(field) for field in _INDEXED}
        self._languages: tuple[object, dict[Language, int]] = None, {}

    def languages(self, snapshot: Snapshot) -> dict[Language, int]:
        """Those that the index has beside English, each with its number of passages."""
        source, found = self._languages
        if source != (snapshot.name, snapshot.marker):
            counts = {language: count_of(snapshot.searcher, written_in(language)) for language in LANGUAGES}
            found = {language: count for language, count in counts.items() if count}
            self._languages = (snapshot.name, snapshot.marker), found
        return found


class Tokens:
    """All those of one field, as one string in which to find a part of one."""

    def __init__(self, field: str) -> None:
        self._field = field
        self._lock = threading.Lock()
        self._tokens = ""  # each between two spaces
        self._source: tuple[str, Position, str] | None = None

    def containing(self, part: str, snapshot: Snapshot, changes: Changes, limit: int) -> set[str] | None:
        """The tokens that hold `part`, where a space is a token's edge; None if there are too many."""
        with self._lock:
            self._update(snapshot, changes)
            tokens = self._tokens
        found, start = set(), 0
        while (at := tokens.find(part, start)) >= 0:
            start = tokens.find(" ", at + 1)
            found.add(tokens[tokens.rfind(" ", 0, at + 1) + 1 : start])
            if len(found) > limit:
                return None
        return found

    def _update(self, snapshot: Snapshot, changes: Changes) -> None:
        marker = snapshot.marker
        name, position, fingerprint = self._source or ("", START, "")
        is_same_index = name == snapshot.name and changes.fingerprint(position) == fingerprint
        if not is_same_index or changes.count_between(position, marker.position) > _FURTHEST_BEHIND:
            self._tokens = self._load(snapshot.searcher)
        elif position < marker.position:
            self._tokens += " ".join(self._between(changes, position, marker.position)) + " "
        else:
            return
        self._source = snapshot.name, marker.position, marker.fingerprint

    def _load(self, searcher: Searcher) -> str:
        return f" {' '.join([token for token, _ in searcher.terms_with_prefix(self._field, '')])} "

    def _between(self, changes: Changes, start: Position, end: Position) -> set[str]:
        tokens: set[str] = set()
        while start < end:
            records, start = next_batch(changes, start)
            if not records:
                break
            for record in records:
                for _, passage in passages(changes.text(record)):
                    tokens.update(_INDEXED[self._field](passage).split(" "))
        return tokens - {""}
