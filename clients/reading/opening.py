"""How a file opens, which tells its format. Only top-level fields count: any transcript may quote another."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from .jsonl import open_transcript

HEAD_BYTES = 256_000
ZIP_OPENS = b"PK\x03\x04"

_ARCHIVE = re.compile(rb"PK\x03\x04|\x1f\x8b|BZh\d|\xfd7zXZ|.{257}ustar[ \0][ 0][\x000]", re.DOTALL)
_MOST_LINES = 200
_JSON_OPENS = re.compile(rb'(?:\[\s*)?\{\s*"')
_SURROGATE = re.compile(
    rb"\\u[dD](?:[89abAB]..(?!\\u[dD][c-fC-F])|[c-fC-F]..(?<![^\\]\\u[dD][89abAB]..\\u....))", re.DOTALL
)
_WHOLE_OR_HALF = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


class UnknownFormat(Exception):
    """No reader knows a file. The text says why."""


def read_head(path: Path) -> bytes:
    with open_transcript(path) as file:
        return file.read(HEAD_BYTES)


def first_values(head: bytes) -> list[Any]:
    """The first lines of a JSON Lines file, the first entries of a list, or the one value. The last may be cut."""
    values, is_lines = _opening(head)
    return values[0] if values and isinstance(values[0], list) and not is_lines else values


def first_records(head: bytes) -> list[dict[str, Any]]:
    """The first objects of a JSON Lines file, or the one that a JSON file is. The last may lack its end."""
    return [value for value in _opening(head)[0] if isinstance(value, dict)]


def is_json_lines(head: bytes) -> bool:
    return _opening(head)[1]


def is_archive(head: bytes) -> bool:
    """A zip, or what may be a tar."""
    return bool(_ARCHIVE.match(head))


def why_unknown(head: bytes) -> str:
    """What to say of a file that no reader recognises."""
    text = head.removeprefix(codecs.BOM_UTF8).strip()
    if not text:
        return "it is empty"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is UTF-16; save it as UTF-8"
    if is_archive(head):
        return "it is an archive with no claude.ai or ChatGPT chats; if it has others, unpack it and import those"
    if head.startswith(b"SQLite format 3"):
        return "it is a database of no known client; a backup of Rethread's goes in an empty data folder as rethread.db"
    if _JSON_OPENS.match(text) and not _opening(head)[0]:
        return "its JSON is broken"
    return "it holds no conversation in a known format"


def without_half_characters(data: bytes) -> bytes:
    """JavaScript cuts strings between the halves of an emoji, and strict parsers reject what is left."""
    if not _SURROGATE.search(data):
        return data
    return _WHOLE_OR_HALF.sub(lambda found: found[1] or rb"\ufffd", data)


@lru_cache(maxsize=1)  # every reader asks in turn
def _opening(head: bytes) -> tuple[list[Any], bool]:
    from pydantic_core import from_json

    text = without_half_characters(head).decode("utf-8-sig", errors="replace").strip()
    lines = [line for line in text.split("\n", _MOST_LINES)[:_MOST_LINES] if line.strip()]
    try:
        from_json(lines[0] if lines else "")
    except ValueError:  # one document on many lines, a first record longer than the head, or a torn one
        with suppress(ValueError):
            return [from_json(text, allow_partial="trailing-strings")], len(lines) == 1 and not text.startswith("[")
    values = []
    for line in lines:
        with suppress(ValueError):
            values += (
                [from_json(line, allow_partial="trailing-strings")] if line.lstrip().startswith(("{", "[")) else []
            )
    is_one_list = len(lines) == 1 and text.startswith("[")
    return values if 2 * len(values) >= len(lines) else [], not is_one_list
