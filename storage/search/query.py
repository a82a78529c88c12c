"""What a search asks for, and what it finds."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ..records import Item, Note, Role

_QUESTION = re.compile(
    r"[?？]\s*$|^\W*(?:why|what|which|who|where|when|how|did|does|has|have|was|were)\s", re.IGNORECASE
)


class Search(Struct, frozen=True, kw_only=True):
    text: str
    owner: str
    teams: Sequence[str] = ()  # the owners of copies, of which `thread_ids` must say which count
    thread_ids: Sequence[int] | None = None  # None is every thread of the owner
    # Beside those threads, the part of others that a fork or a continuation has from them.
    inherited_items: Sequence[tuple[int, int]] = ()  # a thread's id, and its last item that counts
    inherited_notes: Sequence[int] = ()  # the ids of versions, which may have been replaced since
    hidden_notes: Sequence[int] = ()  # the ids of the versions that a project's notes no longer hold
    item_ids: Sequence[int] | None = None  # only these items, and no notes
    exact: bool = False
    role: Role | Literal["note"] | None = None
    tool: str | None = None
    window: int | None = None
    since: float | None = None
    until: float | None = None
    recent_first: bool = False
    limit: int = 10
    cursor: str | None = None

    @property
    def is_question(self) -> bool:
        return not self.exact and len(self.text.strip()) > 1 and _QUESTION.search(self.text) is not None

    @property
    def all_thread_ids(self) -> list[int] | None:
        """With those that it covers only in part. None is every thread of the owner."""
        if self.thread_ids is None:
            return None
        return [*self.thread_ids, *(thread_id for thread_id, _ in self.inherited_items)]


class Hit(Struct, frozen=True):
    found: Item | Note
    offset: int  # of the snippet, in characters
    snippet: str  # a verbatim stretch of the text
    cursor: str  # continues the search after this hit
    copies: int = 1  # how many identical hits this one stands for


class Results(Struct, frozen=True):
    hits: list[Hit]
    more: bool = False
    unindexed: int = 0  # items and notes that the search could not cover yet
    loosened: str | None = None  # how the query was bent, when nothing matched it as typed
    forms: Sequence[str] = ()  # the folded spellings that a ranked search looked for
    fault: str = ""  # why the rest could not be indexed, unless it was only for lack of time
    meaning_gap: str = ""  # what a question was not searched for by meaning, and why
