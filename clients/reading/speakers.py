"""Separating what a person typed from what a client, a template or another agent wrote in the same message."""

import re
from collections.abc import Iterable

from ...storage.records import NewItem, record_key

# Clients keep adding tags, and name them with hyphens. People who write tags seldom do.
_CLIENT_TAG = re.compile(r"\s*<([a-z]+(?:-[a-z]+)+)(?: [^>]*)?>")


def user_message(text: str) -> NewItem:
    return NewItem("user", "message", text)


def task(text: str) -> NewItem:
    """Work that an agent wrote out for this one."""
    return NewItem("system", "task", text)


def context(text: str) -> NewItem:
    return NewItem("system", "context", text)


def contexts(*texts: str | None) -> list[NewItem]:
    return [context(text) for text in texts if text]


def make_task(item: NewItem) -> None:
    """In a subagent's thread, what stands in the user's role was written by its parent."""
    if item.role == "user":
        item.role, item.kind = "system", "task"


def rewind_notice(first_rewound: int, at: float | None) -> NewItem:
    """Marks the items from this key on as rewound at once, since a hint may be due before the next prompt."""
    key = record_key("rewind", first_rewound, at)
    return NewItem("system", "context", "[The user rewound the conversation]", at=at, key=key, replaces=first_rewound)


def user_text(items: Iterable[NewItem]) -> str:
    return "\n".join(item.text for item in items if item.role == "user")


def split_item(whole: NewItem, parts: Iterable[NewItem]) -> list[NewItem]:
    """The parts that hold anything, in place of an item that has its key.

    The first takes that key, so a store that holds the item unsplit, or has forgotten it, gains none of them.
    """
    kept = [part for part in parts if part is whole or part.kind == "call" or part.text.strip()]
    for number, part in enumerate(kept):
        part.at = whole.at
        part.key, part.part_of = (record_key(whole.key, number), whole.key) if number else (whole.key, whole.part_of)
    return kept


def split_inserts(text: str, opens: re.Pattern[str]) -> tuple[str, list[str]]:
    """The text less the elements that a client added to it, and those. The pattern's group is a tag's name."""
    words: list[str] = []
    inserts: list[str] = []
    done = 0
    while (opening := opens.search(text, done)) and (
        end := text.find(closing := f"</{opening[1]}>", opening.end())
    ) >= 0:
        words.append(text[done : opening.start()])
        done = end + len(closing)
        inserts.append(text[opening.start() : done])
    return ("".join([*words, text[done:]]).strip() if inserts else text), inserts


def leading_markup(text: str) -> tuple[str, str]:
    """The elements of a client's that a text opens with, and the rest."""
    end = 0
    while (tag := _CLIENT_TAG.match(text, end)) and (found := text.find(closing := f"</{tag[1]}>", tag.end())) >= 0:
        end = found + len(closing)
    return (text[:end], text[end:].strip()) if end else ("", text)
