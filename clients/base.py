"""A client, and the four parts that it may have. Each part's defaults describe a client that lacks it.

To add a client, subclass the parts that it supports, and name them in an entry of `CLIENTS`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from ..storage.records import Event, Relation
from .hooks.events import HookEvent

if TYPE_CHECKING:
    from .config.files import Installation, PlannedFile


class Caller(Struct, frozen=True):
    """What an MCP request says of where it comes from."""

    client_name: str = ""
    meta: Mapping[str, Any] = {}


class Identity(Struct, frozen=True):
    """A followed thread, and its transcript if that is known."""

    name: str
    transcript: Path | None = None


def identity_in(caller: Caller, key: str) -> Identity | None:
    """The thread that a key of a request's `_meta` names."""
    thread = caller.meta.get(key)
    return Identity(thread) if isinstance(thread, str) and thread else None


class Parent(Struct, frozen=True):
    name: str
    relation: Relation
    left_at: float | None = None  # for a fork that holds no copy of its past: when it was made
    left_before: int | None = None  # and the key of the parent's first item that it lacks


class Conversation(Struct):
    """The thread that a transcript records."""

    name: str = ""
    folder: str = ""
    title: str | None = None
    started_at: float | None = None
    parent: Parent | None = None
    # What a transcript may tell of its folder's repository, for when the folder was a worktree and is gone.
    checkout: str = ""
    remote: str = ""
    branch: str = ""  # git's, as of the latest record
    first_branch: str = ""  # for a transcript that names it only as it opens


class Batch(Struct, frozen=True):
    conversation: Conversation
    events: list[Event]
    position: bytes  # JSON that resumes the reading after this batch
    unreadable: int = 0  # records in the file so far that made no sense
    bytes_done: int = 0
    is_last: bool = False


class Reader:
    """Finds and reads a client's transcripts. Only what a person typed may get the role `user`.

    Importing needs `transcripts`, `recognises` and `read`, and following a live thread needs `locate` too.
    For JSON Lines, subclass `LineParser`, and `read_lines` does the resuming.
    """

    forks_by_copying = False  # a fork names no parent, but opens with copies of its records
    one_thread_a_file = True

    def transcripts(self) -> Iterator[Path]:
        """Every transcript in the client's own folders."""
        return iter(())

    def recognises(self, path: Path, head: bytes) -> bool:
        """Whether a file that starts with `head` is one of this client's transcripts."""
        return False

    def contents(self, path: Path) -> Iterable[Path]:
        """The transcripts that importing a file reads. Only this client need understand their paths."""
        return [path]

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        """What follows `position`, in batches of a few megabytes; everything, if the file was rewritten."""
        return iter(())

    def read_end(self, path: Path) -> list[Event]:
        """The last few megabytes alone, for a hint that cannot wait for the rest."""
        return []

    def stamp(self, path: Path) -> str:
        """Changes whenever the file does."""
        status = path.stat()
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"

    def was_rewritten(self, earlier_stamp: str | None, stamp: str) -> bool:
        """Whether a changed file was replaced, or changed without growing. A reader may notice more."""
        if earlier_stamp is None:
            return False
        (old_inode, old_size, _), (inode, size, _) = earlier_stamp.split(), stamp.split()
        return inode != old_inode or int(size) <= int(old_size)

    def may_come_from(self, path: Path, folder: Path) -> bool:
        """For a transcript that names no folder: whether what it does show fits this one, or one inside it."""
        return False

    def locate(self, name: str) -> list[Path]:
        """A thread's transcripts, oldest first."""
        return []

    def continuations(self, name: str) -> list[Path]:
        """Files to which a running thread may just have moved. Asked on every call, so it must be cheap."""
        return []

    def origins(self, path: Path) -> Sequence[Path]:
        """The transcripts that this one branched from, which must be read before it."""
        return ()

    def subagents(self, path: Path) -> Sequence[Path]:
        """The transcripts of the agents that this one started."""
        return ()


class Calls:
    """Tells which MCP requests come from a client, and from which of its threads."""

    client_name = ""  # a pattern for the name that it gives in the handshake
    meta_key = ""  # a key of `_meta` that it alone sends

    def recognises(self, caller: Caller) -> bool:
        has_name = self.client_name and re.fullmatch(self.client_name, caller.client_name)
        return bool(has_name or (self.meta_key and self.meta_key in caller.meta))

    def is_models_call(self, caller: Caller) -> bool:
        """False only where the request shows that the client itself made it, as for a hook."""
        return True

    async def identify(self, caller: Caller) -> Identity | None:
        """The thread that made a call, if the client says."""
        return None

    def fed_thread(self, caller: Caller) -> str | None:
        """A name for the conversation that made a call, if the client tells them apart but has no transcript."""
        return None

    def expect_call(self, event: HookEvent) -> None:
        """Learn from a hook which thread is about to call this process, for `identify`."""


class Hooks:
    """Translates a client's hooks. The defaults suit a script inside the client that relays to `rethread hook`."""

    writes_late = False  # a prompt or a result reaches its transcript a moment after the hook that tells of it
    lists_hook_tool = False  # its hooks call the hidden tool only if it is listed, and it hides that from the model

    def event(self, payload: Mapping[str, Any]) -> HookEvent | None:
        """What a hook's input says, or None to ignore it. A relay script can send the event's own fields."""
        return msgspec.convert(payload, HookEvent)

    def output(self, event: HookEvent, text: str) -> str:
        """Our text, which may be empty, as the client wants to get it from this hook."""
        return text

    def unprompted_call(self, tool: str, caller: Caller) -> HookEvent | None:
        """The event behind a call of an ordinary tool, if the client made it and not its model."""
        return None

    def compacts_at(self, context_window: int) -> int | None:
        """The token count at which the client compacts, if that is not the usual soft limit."""
        return None


class Setup:
    """Says, as data, what `rethread setup` puts in a client's files."""

    variables: tuple[str, ...] = ()  # those that move its folders, which every server must be told of
    can_reset = False  # whether `setup --reset` can replace its summary by the hint
    next_step = ""  # the `advice`, where that is always the same

    def is_installed(self) -> bool:
        """Whether `setup` with no client named should configure this one."""
        return False

    def plan(self, installation: "Installation") -> Sequence["PlannedFile"]:
        """All that set-up puts in the client's files. Name what only the other mode needs too, with no value."""
        return ()

    def advice(self, installation: "Installation") -> str:
        """What the user should know, or still has to do, after set-up."""
        return self.next_step

    def obstacles(self) -> list[str]:
        """Settings of the user's that keep Rethread from working, each with what to do about it."""
        return []


class Client(Struct, frozen=True, eq=False, dict=True):
    """A part is named as `module:Class` and imported on first use, so that a hook loads only its own client's."""

    name: str = ""
    label: str = "your client"
    reader_class: str = "base:Reader"
    calls_class: str = "base:Calls"
    hooks_class: str = "base:Hooks"
    setup_class: str = "base:Setup"
    is_chat: bool = False  # one server serves many chats, and cannot tell them apart
    is_preapproved: bool = False  # its user is not asked before a call, so its tools reach only its project
    reset_advice: str = "It starts a new window when it compacts the conversation."

    @cached_property
    def reader(self) -> Reader:
        return _load(self.reader_class)

    @cached_property
    def calls(self) -> Calls:
        return _load(self.calls_class)

    @cached_property
    def hooks(self) -> Hooks:
        return _load(self.hooks_class)

    @cached_property
    def setup(self) -> Setup:
        return _load(self.setup_class)


def _load(part: str) -> Any:
    module, _, name = part.partition(":")
    return getattr(import_module(f".{module}", __package__), name)()
