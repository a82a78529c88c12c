"""The rollouts that Codex wrote until September 2025: a bare header, then items with no envelope and no time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from ...storage.records import Event, NewItem
from .rollout import Record, Rollout

_FOLDER = re.compile(r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\r\n]+)")


def is_early_header(record: dict[str, Any]) -> bool:
    return {"id", "timestamp"} <= record.keys() <= {"id", "timestamp", "instructions", "git"}


class EarlyRollout(Rollout):
    decoder: ClassVar[msgspec.json.Decoder[Any]] = msgspec.json.Decoder(dict[str, Any])

    count: int = 0  # of records, which is all that tells two alike apart

    def parse(self, record: Any, path: Path) -> Iterator[Event]:
        self.count += 1
        if "payload" in record:  # a later version resumed the thread
            enveloped = msgspec.convert(record, Record)
        elif is_early_header(record):
            enveloped = Record("session_meta", record["timestamp"], payload=record)
        else:
            enveloped = Record("response_item", self.at, self.count, record)
        for event in super().parse(enveloped, path):
            if isinstance(event, NewItem) and event.kind == "context" and (folder := _FOLDER.search(event.text)):
                self.conversation.folder = self.conversation.folder or folder[1]
            yield event
