"""Checking the names that callers give: of threads, notes and owners."""

import re

from ..compaction.text import byte_length
from ..storage.errors import RethreadError
from ..storage.records import LOCAL_OWNER, Thread
from ..storage.store import Store
from .wording import plural, thread_line

MOST_NAME_BYTES = 200
MOST_PATH_BYTES = 200
GENERATED_NAME = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
SHORT_NAME_LENGTH = 8

_OWNER = re.compile(r"[\w.@+-]{1,64}")
_ISSUER_OWNER = re.compile(r"https?://[^\s#]+#[^\s=]+=.{1,255}")
_CANDIDATES_SHOWN = 8


def check_name(name: str) -> str:
    name = name.strip()
    if not name or not name.isprintable() or byte_length(name) > MOST_NAME_BYTES:
        raise RethreadError(f"A thread's name must be printable text of 1 to {MOST_NAME_BYTES} bytes. Choose another.")
    return name


def check_path(path: str) -> str:
    """Paths are virtual, so `/plan.md`, `./plan.md` and `plan.md` are one note."""
    cleaned = path.strip().replace("\\", "/").removeprefix("./").removeprefix("/")
    if not cleaned.isprintable() or byte_length(cleaned) > MOST_PATH_BYTES:
        raise RethreadError(f"A note's path must be printable and at most {MOST_PATH_BYTES} bytes. Choose another.")
    if any(part in ("", ".", "..") for part in cleaned.split("/")):
        raise RethreadError(
            f'{path[:80]!r} is not a note path: no part of it may be empty, "." or "..". '
            'Use one such as "checkpoint.md" or "research/api.md".'
        )
    return cleaned


def check_owner(owner: object) -> str:
    if not isinstance(owner, str) or not (_OWNER.fullmatch(owner) or _is_issuer_owner(owner)):
        raise RethreadError("An owner is 1 to 64 letters, digits and the marks . @ + - _. Choose another.")
    return owner


def issuer_owner(issuer: str, claim: str, value: object) -> str | None:
    """Unlike any plain owner, and any that another issuer or claim names. None if the value cannot name one."""
    owner = f"{issuer}#{claim}={value}"
    return owner if isinstance(value, str) and _is_issuer_owner(owner) else None


def _is_issuer_owner(owner: str) -> bool:
    return owner.isprintable() and bool(_ISSUER_OWNER.fullmatch(owner))


async def thread_by_prefix(store: Store, prefix: str, owner: str = LOCAL_OWNER, *, exact: bool = False) -> Thread:
    """The thread of that name or chosen title, else the only one whose name starts so.

    A change must be `exact`: "cart" may be a thread that is gone, and not "cart-2". Only a generated id may then be
    cut short, as lists show it.
    """
    prefix = check_name(prefix)
    if thread := await store.threads.named(owner, prefix):
        return thread
    if len(renamed := await store.threads.renamed_to(owner, prefix)) == 1:
        return renamed[0]
    found = await store.threads.starting_with(owner, prefix)
    # A subagent's name can extend its parent's, which must not make the parent's prefix ambiguous.
    ids = {thread.id for thread in found}
    found = [thread for thread in found if not (thread.relation == "subagent" and thread.parent_id in ids)]
    if not found:
        raise RethreadError(f"No thread's name starts with {prefix!r}. `rethread threads` lists them.")
    if len(found) > 1:
        lines = "\n".join(map(thread_line, found[:_CANDIDATES_SHOWN]))
        raise RethreadError(f"{plural(len(found), 'thread')} start with {prefix!r}. Give more of the name:\n{lines}")
    if exact and not (GENERATED_NAME.fullmatch(found[0].name) and len(prefix) >= SHORT_NAME_LENGTH):
        raise RethreadError(f"No thread is named {prefix!r}. If you mean {found[0].name!r}, give its whole name.")
    return found[0]


def no_such_item(item_id: int) -> RethreadError:
    """In the command's words."""
    return RethreadError(f"There is no item #{item_id}. Take ids from `rethread search` or `rethread show`.")
