"""What a search asks for, and what it finds."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ..records import Item, Note, Role


class Search(Struct, frozen=True, kw_only=True):
    text: str
    owner: str
    thread_ids: Sequence[int] | None = None  # None is every thread of the owner
    # Beside those threads, the part of others that a fork or a continuation has from them.
    inherited_items: Sequence[tuple[int, int]] = ()  # a thread's id, and its last item that counts
    inherited_notes: Sequence[int] = ()  # the ids of versions, which may have been replaced since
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
