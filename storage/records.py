"""What the store holds. A stored record's fields are its table's columns."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import msgspec
import xxhash
from msgspec import Struct
from msgspec.structs import replace

from .bodies import Body, show_arguments, unpack, unpack_head

LOCAL_OWNER = "local"
TEAMMATE = "teammate:"  # starts the name of what another member shared
LARGEST_ID = 2**63 - 1
CLEARED = "cleared"  # the strategy of a window that opened because all before it was taken back
CITED_ID = re.compile(r"#(\d{1,18})\b")
_MOVED_IDS_IN_A_DECISION = 5

# What a `teammate` typed has their name as its `tool`.
Role = Literal["user", "assistant", "tool", "system", "developer", "teammate"]
# Only a `message` with the role `user` is the user's word. A `task` is the prompt that one agent gave
# another, and `context` is whatever else a client put in the window.
Kind = Literal["message", "thinking", "call", "result", "task", "summary", "hint", "context"]
Mode = Literal["followed", "fed", "chat"]
Relation = Literal["subagent", "fork", "continued", "cleared"]
Api = Literal["openai", "responses", "anthropic", "gemini", "ollama"]
Dialect = Api | Literal["text"]  # `text`: the API would refuse calls that come back without their signatures
Scope = Literal["thread", "project"]
NoteAction = Literal["write", "append", "delete", "rename", "restore"]
DecisionKind = Literal[
    "add_goal",
    "complete_goal",
    "cancel_goal",
    "defer_goal",
    "restore_goal",
    "replace_solution",
    "undo_implementation",
    "update_constraint",
    "drop_constraint",
]
EventKind = DecisionKind | Literal["withdraw_cancellation"]  # which only a person's undo records


def record_key(*parts: object) -> int:
    """A number that stands for a transcript record wherever that record is repeated."""
    return xxhash.xxh3_64_intdigest("\0".join(map(str, parts)).encode(errors="replace")) >> 1


def name_apart(name: str, created_at: float) -> str:
    """For a restored thread, when another has its name."""
    return f"{name[:48]}~{record_key(name, created_at) % 16**6:06x}"


def thread_key(name: str, mode: Mode, created_at: float) -> int:
    """The same on every machine. A client's id means one conversation anywhere; any other name may be in use twice."""
    if name == name_apart(original := name.rpartition("~")[0], created_at):
        name = original
    return record_key(name) if mode == "followed" else record_key(name, created_at)


class Thread(Struct):
    id: int
    owner: str
    name: str
    mode: Mode
    client: str
    project: str
    created_at: float
    updated_at: float
    title: str | None = None
    parent_id: int | None = None
    relation: Relation | None = None
    # Where this thread left its parent. What the parent did later is not this thread's past.
    parent_last_item: int | None = None
    branched_at: float | None = None  # a logical time
    window: int = 1
    size: int = 0  # bytes of all items so far: a clock that runs as the window fills
    window_start: int = 0  # `size` when this window opened
    last_item: int = 0
    dialect: Dialect | None = None  # how to write what cannot go back as it was given
    context_window: int | None = None
    reported_tokens: int | None = None  # the client's last total in this window
    counted_tokens: int = 0  # our count of what followed that total, up to `counted_through`
    counted_through: int = 0
    prefix_tokens: int | None = None  # what this window started with
    warnings_given: int = 0  # in this window: the reminder, then the last call
    hinted_window: int = 1  # the latest window that a hook gave the hint to; the first needs none
    key: int = 0
    remote: str = ""  # the project's `origin` when the thread began
    renamed_at: float | None = None  # the logical time at which a person chose its title
    branch: str = ""  # the git branch that it was last on
    rules_told: int = 0  # a hash of the project's rules as a hook last told them; 0 before the opener
    live_items_set_at: float = 0  # when its client last said which items are live, which can undo a rewind
    checkout: int = 0  # a hash that stands for the clone in which it began

    def resize(self, context_window: int | None) -> None:
        """A larger window will fill anew, and needs its warnings again."""
        if context_window:
            if context_window > (self.context_window or context_window):
                self.warnings_given = 0
            self.context_window = context_window


class Span(Struct, frozen=True):
    """The part of one thread that belongs to a thread's past."""

    thread: Thread
    last_item: int = LARGEST_ID
    until: float = float("inf")  # the logical time up to which its notes and decisions count


class Window(Struct, frozen=True):
    thread_id: int
    number: int
    started_at: float
    strategy: str
    after_item: int
    tokens_before: int | None
    key: int | None


class NewItem(Struct):
    """An item on its way in. A call has `arguments` in place of text."""

    role: Role
    kind: Kind
    text: str = ""
    arguments: Any = None
    tool: str | None = None
    call_id: str | None = None
    at: float | None = None
    failed: bool = False
    from_rethread: bool = False  # Rethread's own call or reply, which only repeats what is stored elsewhere
    ruling_strength: int = 0
    key: int | None = None
    replaces: int | None = None  # the key of the first item that was rewound to make way for this one
    part_of: int | None = None  # the key of an item of the same record, with which this is stored or not at all


class Compaction(Struct, frozen=True):
    """The end of a window."""

    strategy: str = "client"
    at: float | None = None
    tokens_before: int | None = None
    key: int | None = None


class Usage(Struct, frozen=True):
    """The client's own count of the window so far."""

    tokens: int | None = None
    context_window: int | None = None


class Abandoned(Struct, frozen=True):
    """The keys of all of a thread's items that are off its live branch. The others are on it, if only again."""

    keys: list[int]


Event = NewItem | Compaction | Usage | Abandoned


class Item(Struct, dict=True):
    id: int
    thread_id: int
    window: int
    role: Role
    kind: Kind
    tool: str | None
    call_id: str | None
    at: float
    size: int
    failed: bool
    from_rethread: bool
    ruling_strength: int  # how strongly a message of the user's reads as a reversal or a rule
    rewound: bool
    tokens: int | None  # the window's reported total after this item
    key: int | None
    body: Body
    action_kind: int = 0  # of a call that must not be repeated, a number that like calls share
    provider_fields: bytes | None = None  # how to give back the message that this was read from; never exported
    moved_ids: str | None = None  # of a hint or a summary

    @cached_property
    def arguments(self) -> Any:
        return msgspec.json.decode(unpack(self.body)) if self.kind == "call" else None

    @cached_property
    def text(self) -> str:
        return show_arguments(self.arguments) if self.kind == "call" else unpack(self.body)

    def head(self, characters: int) -> str:
        return self.text[:characters] if self.kind == "call" else unpack_head(self.body, characters)


class KeptItems(Struct, array_like=True, tag=1):
    """How a hint's `provider_fields` begin: the items that its window opened with. `ids_here` applies to them."""

    instructions: list[int]
    originals: list[int]


class Note(Struct, frozen=True):
    """One version of a note."""

    id: int
    thread_id: int
    path: str
    version: int = 1
    base: int = 1
    size: int = 0
    at: float = 0
    window: int = 1
    thread_size: int = 0
    replaced_at: float | None = None  # the next version's logical time
    logical_time: float = 0
    after_item: int = 0  # the thread's last item when this was written
    moved_ids: str = "{}"
    scope: Scope = "thread"
    action: NoteAction = "write"
    replaces: float = 0  # the logical time of the version that its writer saw, if there was one
    renamed_from: str = ""
    by_user: bool = False  # written by the user in person
    written_as: int = 0  # its version where it was written: a lower one, if other machines wrote some meanwhile
    secret_tail: int = 0  # how many characters at the end of its own text began a secret, and so never leave

    @property
    def was_edited_twice(self) -> bool:
        """Whether it was written without sight of some version before it."""
        return 0 < self.written_as < self.version and self.scope == "thread"

    @property
    def ids_here(self) -> dict[int, int]:
        return {there: here for there, here in ids_here(self).items() if here}

    def with_ids_here(self, ids: dict[int, int]) -> "Note":
        return replace(self, moved_ids=msgspec.json.encode(ids_here(self) | ids).decode())


class Decision(Struct, frozen=True):
    id: int
    thread_id: int
    kind: EventKind
    target: str
    text: str = ""
    at: float = 0
    after_item: int = 0  # the newest item in the store when this was recorded
    source_item: int | None = None
    source_words: str | None = None  # the model's report of the user's words, where none are stored
    short_name: str = ""  # as the target was given, if that was only a part of its name
    by_user: bool = False  # entered by the user in person, not by a model
    logical_time: float = 0
    # A project's rule has an id as its `target`. A `pin` event takes `source_item` out of hints, or puts it back.
    scope: Scope | Literal["pin"] = "thread"
    proposed: bool = False  # a project's rule that waits for the user to accept it
    moved_ids: str | None = None
    turn_item: int | None = None  # the item of its own thread that it was recorded after
    # Set when such an item is forgotten, since nothing would show it any more.
    source_was_rewound: bool = False
    turn_was_rewound: bool = False

    @property
    def rests_on_turn(self) -> bool:
        """Whether rewinding its turn voids it. One that cites a message rests on that."""
        return self.kind in ("add_goal", "complete_goal") and not (self.source_item or self.by_user)

    @property
    def order(self) -> tuple[float, float, int]:
        """The same in every store, whichever event reached it first."""
        return self.logical_time, self.at, self.id


def ids_here(record: Item | Note | Decision) -> dict[int, int]:
    """For each `#id` that was written in another store, the id that the item has in this one, or else 0."""
    return msgspec.json.decode(record.moved_ids or "{}", type=dict[int, int])


def moved_ids_notice(record: Item | Note | Decision, most: int) -> str:
    """Stored text is never rewritten, so a record from another store still cites that store's ids."""
    ids = ids_here(record)
    if ids and isinstance(record, Item):  # a hint's map also covers the items that its window kept
        ids = {there: ids.get(there) for there in map(int, CITED_ID.findall(record.text))}
    moved = [f"#{there} is #{here}" for there, here in ids.items() if here]
    rest = ", and its other ids differ too" * (len(moved) > most)
    return f"written in another store: its {', '.join(moved[:most])} here{rest}" if moved else ""


def decision_to_show(row: Sequence[Any]) -> Decision:
    """Its text is shown in many places, so the notice goes with it."""
    decision = Decision(*row)
    notice = decision.moved_ids and moved_ids_notice(decision, _MOVED_IDS_IN_A_DECISION)
    return replace(decision, text=f"{decision.text} [{notice}]") if notice and decision.text else decision


class ReadPosition(Struct, frozen=True):
    path: str
    thread_id: int | None
    stamp: str | None  # the file's identity, size and time when it was last read to its end
    position: bytes  # JSON that only the file's reader understands
    unreadable: int


def column(name: str) -> str:
    return '"window"' if name == "window" else name  # a keyword of SQL


def columns(record: type[Struct]) -> str:
    return ", ".join(map(column, record.__struct_fields__))


def insert_statement(table: str, record: type[Struct], *, with_id: bool = True) -> str:
    names = [column(name) for name in record.__struct_fields__ if with_id or name != "id"]
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
