"""Reading an export of format 1."""

import msgspec
from msgspec.structs import replace

from ..database.format_1 import ItemKeys
from ..records import thread_key
from .lines import DecisionLine, ItemLine, Line, NoteLine, ThreadLine


class LineUpgrader:
    """Gives each line what the upgrade of a store gives its row. Lines that have it stay as they are."""

    def __init__(self) -> None:
        self._threads: dict[int, ThreadLine] = {}
        self._item_key = ItemKeys()

    def __call__(self, line: Line) -> Line:
        match line:
            case ThreadLine():
                self._threads[line.id] = line
                return replace(line, key=line.key or thread_key(line.name, line.mode, line.created_at))
            case ItemLine(key=None):
                thread = self._threads[line.thread_id]
                body = msgspec.json.encode(line.arguments).decode() if line.kind == "call" else line.text
                return replace(line, key=self._item_key(thread.name, thread.created_at, line.at, line.kind, body))
            case NoteLine() | DecisionLine():
                return replace(line, logical_time=line.logical_time or line.at)
        return line
