"""Fitting stored text into replies and hints."""

import json
import re
import time
from collections.abc import Iterable
from itertools import takewhile
from operator import eq
from typing import Any

ELLIPSIS = "…"

_LINE_BREAKS = re.compile(r"[\n\r\v\f\x85\u2028\u2029]\s*")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]")
# `Vec<String>` and `a < b` are not tags.
_TAG_OPENS = re.compile(r"<(?=\s?/|[a-z|!?_])|(?<!\w)<(?=[A-Z])")
_AGES = ((86400, "d"), (3600, "h"), (60, "min"))


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def head_bytes(text: str, limit: int) -> str:
    """The longest start of a text that fits."""
    limit = max(limit, 0)
    return text[:limit].encode(errors="replace")[:limit].decode(errors="ignore")


def tail_bytes(text: str, limit: int) -> str:
    return text[-limit:].encode(errors="replace")[-limit:].decode(errors="ignore") if limit > 0 else ""


def shorten(text: str, limit: int, *, tail_share: float = 0) -> str:
    """At most `limit` bytes, with an ellipsis for what was cut. People often put the ask after the paste."""
    if len(text) <= limit and byte_length(text) <= limit:
        return text
    room = limit - byte_length(ELLIPSIS)
    tail = tail_bytes(text, int(room * tail_share))
    return head_bytes(text, room - byte_length(tail)) + ELLIPSIS + tail if room >= 0 else ""


def common_start(first: Iterable[str], second: Iterable[str]) -> int:
    """How many characters, or lines, the two begin with alike."""
    return sum(takewhile(bool, map(eq, first, second)))


def one_line(text: str) -> str:
    return _LINE_BREAKS.sub("↵", _INVISIBLE.sub("", text).strip())


def inert(text: str) -> str:
    """Text that can neither open or close a tag, nor start a line of its own."""
    return _TAG_OPENS.sub("‹", one_line(text))


def both_ends(text: str, characters: int) -> str:
    """That much of each end, made inert, so that a huge text costs no more than a long one."""
    return inert(text if len(text) <= 2 * characters else text[:characters] + ELLIPSIS + text[-characters:])


def age(at: float, now: float | None = None) -> str:
    seconds = (now or time.time()) - at
    return next((f"{int(seconds // unit)} {name} ago" for unit, name in _AGES if seconds >= unit), "just now")


def show_call(tool: str, /, **arguments: Any) -> str:
    """A call that a model can copy. Arguments that are None or False are left out."""
    given = (
        f"{name}={json.dumps(value, ensure_ascii=False)}".replace("<", "\\u003c")
        for name, value in arguments.items()
        if value is not None and value is not False
    )
    return f"{tool}({', '.join(given)})"
