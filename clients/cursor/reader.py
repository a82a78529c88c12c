"""Cursor's agent transcripts, which hold no tool results, ids or compactions."""

import json
import os
import re
import string
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...storage.forgetting.copies import position_key
from ...storage.records import Event, NewItem
from ..base import Batch, Parent, Reader
from ..folders import PLAIN_ID
from ..reading.content import block_items, call
from ..reading.jsonl import MALFORMED, LineParser, read_lines
from ..reading.opening import first_records
from ..reading.speakers import context, task, user_message

_QUERY_OPENS = re.compile(r"^<user_query>|(?<=</timestamp>)<user_query>", re.MULTILINE)
_QUERY_CLOSES = "</user_query>"
_TAGGED = re.compile(r"\s*(?:<[a-z_]+[ >]|\[Previous conversation summary\])")
# Cursor words these itself, for a finished background job and for a plan's Build button.
_FOLLOW_UPS = ("Briefly inform the user about the task result", "Perform any necessary follow-up actions")
_BUILD_PLAN = "Implement the plan as specified, it is attached for your reference."
_TIMESTAMP = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d+), (\d+), (\d+):(\d+)\s([AP])M \(UTC(?:([+-])(\d+)(?::(\d+))?)?\)"
)
_TIMESTAMP_ELEMENT = re.compile(r"<timestamp>[^<]{0,100}</timestamp>")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_HIDDEN_THOUGHT = "[REDACTED]"


class CursorReader(Reader):
    def transcripts(self) -> Iterator[Path]:
        return config_folder().glob("projects/*/agent-transcripts/**/*.jsonl")

    def recognises(self, path: Path, head: bytes) -> bool:
        return any(
            record.keys() <= {"role", "message"} and "role" in record and isinstance(record.get("message"), dict)
            for record in first_records(head)
        )

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_lines(path, position, Transcript)

    def may_come_from(self, path: Path, folder: Path) -> bool:
        """Whether its project's name fits the folder or one inside it, which need not exist any more."""
        project = _project_data(path)
        return project is not None and f"{_slug(project.name)}-".startswith(f"{_slug(str(folder))}-")

    def locate(self, name: str) -> list[Path]:
        places = ("", f"{name}/", "*/subagents/") if PLAIN_ID.fullmatch(name) else ()
        patterns = (f"projects/*/agent-transcripts/{place}{name}.jsonl" for place in places)
        return next(filter(None, (sorted(config_folder().glob(pattern)) for pattern in patterns)), [])

    def subagents(self, path: Path) -> Sequence[Path]:
        return sorted(path.parent.glob("subagents/*.jsonl")) if path.parent.name == path.stem else ()


def config_folder() -> Path:
    return Path.home() / ".cursor"


class _Message(Struct):
    content: Any = None


class _Record(Struct):
    role: str | None = None
    message: _Message | None = None


class Transcript(LineParser):
    decoder = msgspec.json.Decoder(_Record)

    count: int = 0  # of messages, which is all that tells two alike apart
    is_dated: bool = False

    def parse(self, record: _Record, path: Path) -> Iterator[Event]:
        if not record.role or not record.message:
            return
        if not self.conversation.name:
            self.conversation.name, self.conversation.folder = path.stem, _workspace(path)
            if path.parent.name == "subagents":
                self.conversation.parent = Parent(path.parent.parent.name, "subagent")
        self.count += 1
        items = list(self._items(record.role, record.message.content))
        if not self.is_dated:
            self.note_time(path.stat().st_mtime)
        parent = self.conversation.parent  # a subagent's words are no copy of its parent's
        for number, item in enumerate(items):
            item.at, item.key = self.at, position_key(item, parent and parent.name, self.count, number)
            if item.role == "user" and item.text.startswith(_FOLLOW_UPS):
                item.role, item.kind = "system", "context"
            elif item.role == "user" and _BUILD_PLAN in item.text:
                item.role, item.kind = "system", "task"
            yield item

    def _items(self, role: str, content: Any) -> Iterator[NewItem]:
        for item in block_items("assistant" if role == "assistant" else "user", content):
            if item.tool == "CallMcpTool" and "toolName" in item.arguments:
                tool = f"mcp__{item.arguments.get('server')}__{item.arguments['toolName']}"
                yield call(tool, item.arguments.get("arguments", {}), item.call_id)
            elif item.kind != "message":
                yield item
            elif role == "user":
                yield from self._prompt_items(item.text)
            elif text := item.text.removesuffix(_HIDDEN_THOUGHT).rstrip():
                yield NewItem("assistant", "message", text) if role == "assistant" else context(text)

    def _prompt_items(self, text: str) -> Iterator[NewItem]:
        end = text.rfind(_QUERY_CLOSES)
        # An attached file comes before the query, and could imitate one.
        if openings := list(_QUERY_OPENS.finditer(text, 0, max(end, 0))):
            words = text[openings[-1].end() : end].strip()
            added = text[: openings[-1].start()] + text[end + len(_QUERY_CLOSES) :]
        else:
            words, added = ("", text) if _TAGGED.match(text) else (text, "")
        if at := _time_in(added):
            self.is_dated = True
            self.note_time(at)
        if added := _TIMESTAMP_ELEMENT.sub("", added).strip():
            yield context(added)
        if words:
            yield task(words) if self.conversation.parent else user_message(words)


def _time_in(text: str) -> float | None:
    if stamp := _TIMESTAMP.search(text):
        month, day, year, hour, minute, half, sign, hours, minutes = stamp.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
        with suppress(ValueError):
            date = (int(year), _MONTHS.index(month) + 1, int(day))
            return datetime(
                *date, int(hour) % 12 + 12 * (half == "P"), int(minute), tzinfo=timezone(offset)
            ).timestamp()
    return None


def _project_data(transcript: Path) -> Path | None:
    return next((folder.parent for folder in transcript.parents[:3] if folder.name == "agent-transcripts"), None)


def _workspace(transcript: Path) -> str:
    """The command records a project's folder. The editor only names its own after it, with dashes for the rest."""
    project = _project_data(transcript)
    if project is None:
        return ""
    with suppress(OSError, *MALFORMED):
        return str(json.loads((project / ".workspace-trusted").read_bytes())["workspacePath"])
    slug = _slug(project.name)
    is_on_drive = os.name == "nt" and slug[:1] in string.ascii_letters
    return str(next(_folders_named(*((Path(f"{slug[0]}:/"), slug[2:]) if is_on_drive else (Path("/"), slug))), ""))


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


def _folders_named(root: Path, slug: str) -> Iterator[Path]:
    with suppress(OSError):
        for child in sorted(root.iterdir()):
            if (name := _slug(child.name)) and f"{slug}-".startswith(f"{name}-") and child.is_dir():
                yield from [child] if name == slug else _folders_named(child, slug[len(name) + 1 :])
