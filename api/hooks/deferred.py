"""Hook events that no transcript shows, kept in a file while the store cannot take them."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...clients.hooks.events import HookEvent
from ...storage.records import record_key


def defer(folder: Path, event: HookEvent) -> None:
    wordless = replace(event, prompt="", last_words="", arguments={})
    with suppress(OSError):
        _path(folder, event.thread).write_bytes(msgspec.json.encode(wordless))


def take_deferred(folder: Path, thread: str) -> HookEvent | None:
    """Of hooks that run at once, only the one that deletes the file gets the event."""
    path = _path(folder, thread)
    with suppress(OSError, msgspec.DecodeError):
        content = path.read_bytes()
        path.unlink()
        return msgspec.json.decode(content, type=HookEvent)
    return None


def _path(folder: Path, thread: str) -> Path:
    return folder / f"deferred-{record_key(thread):x}.json"
