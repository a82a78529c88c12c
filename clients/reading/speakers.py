"""Parting what a person typed from what a client, a template or another agent wrote in the same message."""

import re
from collections.abc import Iterable

from ...storage.records import NewItem, record_key

# Clients keep adding tags, and name them with hyphens. People who write tags seldom do.
_CLIENT_TAG = re.compile(r"\s*<([a-z]+(?:-[a-z]+)+)(?: [^>]*)?>")


def typed(text: str) -> NewItem:
    return NewItem("user", "message", text)


def task(text: str) -> NewItem:
    """Work that an agent wrote out for this one."""
    return NewItem("system", "task", text)


def parted(whole: NewItem, parts: Iterable[NewItem]) -> list[NewItem]:
    """The parts that hold anything, in place of an item that has its key.

    The first takes that key, so a store that holds the item unparted, or has forgotten it, gains none of them.
    """
    kept = [part for part in parts if part is whole or part.kind == "call" or part.text.strip()]
    for number, part in enumerate(kept):
        part.at = whole.at
        part.key, part.part_of = (record_key(whole.key, number), whole.key) if number else (whole.key, whole.part_of)
    return kept


def leading_markup(text: str) -> tuple[str, str]:
    """The elements of a client's that a text opens with, and the rest."""
    end = 0
    while (tag := _CLIENT_TAG.match(text, end)) and (found := text.find(closing := f"</{tag[1]}>", tag.end())) >= 0:
        end = found + len(closing)
    return (text[:end], text[end:].strip()) if end else ("", text)
