"""The export format: JSON Lines that hold a store's contents. Sync sends the same lines.

An id means something only in the store that wrote it, so each one that a line names comes with a `Reference`.
"""

from functools import cache
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from ..records import Decision, Kind, NoteAction, Role, Scope, Thread, Window
from ..redaction import redact, redact_value

FORMAT = 2
BATCH_LINES = 2_000
CITING_KINDS = ("hint", "summary")  # the items whose `#id`s are ours

Id = Annotated[int, Meta(ge=0, lt=2**48)]
Time = Annotated[float, Meta(ge=0, lt=2**34)]
Key = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]


class Reference(Struct, frozen=True, array_like=True):
    """An item, as every store knows it."""

    id: Id  # in the store that wrote the line
    thread_key: Key
    key: Key
    at: Time
    rewound: bool = False


# For each `#id` in a text, the item that it means, if any.
Citations = dict[int, Reference | None]


class Header(Struct, tag="rethread-export"):
    format: int
    exported_at: float
    newest_item: Id = 0  # in an export of a whole store, the highest id that it had given out
    holds_secrets: bool = False  # redaction was ever off in that store


class ThreadLine(Thread, tag="thread"):
    last: Reference | None = None
    counted: Reference | None = None
    left_parent_after: Reference | None = None
    is_described: bool = False  # in sync: whether its title or project is what changed


class ItemLine(Struct, tag="item", kw_only=True, omit_defaults=True):
    id: Id
    thread_id: int
    window: int
    role: Role
    kind: Kind
    at: Time
    tool: str | None = None
    call_id: str | None = None
    failed: bool = False
    from_rethread: bool = field(default=False, name="echo")
    rewound: bool = False
    ruling_strength: int = field(default=0, name="cues")
    tokens: int | None = None
    key: int | None = None
    text: str = ""
    arguments: Any = None
    cites: Citations = {}
    provider_fields: bytes | None = None  # only in sync


class NoteLine(Struct, tag="note"):
    thread_id: int
    path: str
    version: int  # as it was written
    append: bool  # whether `text` is added to the version before, or replaces it
    at: Time
    window: int
    thread_size: int
    text: str
    # Format 1 has none of these.
    logical_time: Time = 0
    after_item: Id | None = None
    after: Reference | None = None
    cites: Citations = {}
    scope: Scope = "thread"
    action: NoteAction = "write"
    replaces: Time = 0
    renamed_from: str = ""
    by_user: bool = False
    secret_tail: Annotated[int, Meta(ge=0)] = 0  # only in an export, since sync cuts it off


class WindowLine(Window, tag="window", frozen=True):
    after: Reference | None = None


class DecisionLine(Decision, tag="decision", frozen=True):
    after: Reference | None = None
    source: Reference | None = None
    turn: Reference | None = None
    cites: Citations = {}
    twins: int = 0  # how many before it in its thread have its times, as a coarse clock gave them in format 1

    @property
    def is_source_rewound(self) -> bool:
        return self.source.rewound if self.source else self.source_was_rewound

    @property
    def is_turn_rewound(self) -> bool:
        return self.turn.rewound if self.turn else self.turn_was_rewound


class RewoundDecision(Struct, array_like=True):
    logical_time: Time
    at: float
    twins: Id
    source_was_rewound: bool
    turn_was_rewound: bool


class RewindLine(Struct, tag="rewound"):
    """All of a thread's items that are rewound, and its decisions that named such an item before it was forgotten."""

    thread_id: int
    keys: list[Key]
    decisions: list[RewoundDecision] = []


class BatchLine(Struct, tag="batch"):
    thread_id: int
    key: int
    digest: int
    first_item: int
    last_item: int
    first: Reference | None = None
    last: Reference | None = None


class TombstoneLine(Struct, tag="forgotten"):
    key: int
    until: float


class End(Struct, tag="end"):
    """Tells a whole file from one that was cut short."""


RecordLine = ItemLine | NoteLine | WindowLine | DecisionLine | RewindLine | BatchLine
Line = Header | ThreadLine | RecordLine | TombstoneLine | End

_TEXTS: dict[type, tuple[str, ...]] = {
    ThreadLine: ("title", "branch"),
    ItemLine: ("text", "tool", "call_id"),
    NoteLine: ("path", "renamed_from", "text"),
    DecisionLine: ("target", "text", "source_words", "short_name"),
}

AnyLine = TypeVar("AnyLine", bound=Line)


def redacted(line: AnyLine) -> AnyLine:
    fields = {name: redact(text)[0] for name in _TEXTS.get(type(line), ()) if (text := getattr(line, name))}
    if isinstance(line, ItemLine) and line.kind == "call":
        return replace(line, **fields, arguments=redact_value(line.arguments))
    return replace(line, **fields)


def fields_for(kind: type[Struct], source: Struct) -> dict[str, Any]:
    """The fields of a line that a record has too, or the reverse."""
    return {name: getattr(source, name) for name in _common_fields(kind, type(source))}


@cache
def _common_fields(one: type[Struct], other: type[Struct]) -> set[str]:
    return set(one.__struct_fields__) & set(other.__struct_fields__)
