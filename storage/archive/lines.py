"""The export format: JSON Lines that hold a store's contents, and nothing that depends on its machine."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from ..records import Decision, Kind, NoteAction, Role, Scope, Thread, Window

FORMAT = 2

Id = Annotated[int, Meta(ge=0, lt=2**48)]
Time = Annotated[float, Meta(ge=0, lt=2**34)]


class Header(Struct, tag="rethread-export"):
    format: int
    exported_at: float
    newest_item: Id = 0  # in an export of a whole store, the highest id that it had given out


class ThreadLine(Thread, tag="thread"):
    pass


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


class NoteLine(Struct, tag="note"):
    thread_id: int
    path: str
    version: int
    append: bool  # whether `text` is added to the version before, or replaces it
    at: Time
    window: int
    thread_size: int
    text: str
    # Format 1 has none of these.
    logical_time: Time = 0
    after_item: Id | None = None
    moved_ids: dict[int, Id] = {}
    scope: Scope = "thread"
    action: NoteAction = "write"
    replaces: Time = 0
    renamed_from: str = ""
    by_user: bool = False


class WindowLine(Window, tag="window", frozen=True):
    pass


class DecisionLine(Decision, tag="decision", frozen=True):
    pass


class BatchLine(Struct, tag="batch"):
    thread_id: int
    key: int
    digest: int
    first_item: int
    last_item: int


class TombstoneLine(Struct, tag="forgotten"):
    key: int
    until: float


class End(Struct, tag="end"):
    """Tells a whole file from one that was cut short."""


Line = Header | ThreadLine | ItemLine | NoteLine | WindowLine | DecisionLine | BatchLine | TombstoneLine | End
