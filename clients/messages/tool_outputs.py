"""Shortening a tool's output where a message holds it, in a way that the message's API accepts."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from ...compaction.truncation import Count, cut_middle
from ...storage.records import Item, NewItem
from ..reading.content import block_items, blocks_in, has_no_text
from .reading import Message, is_gemini, read_message


class Output(Struct, frozen=True):
    """A result, and the place in a message from which it was read."""

    result: NewItem
    holder: dict[str, Any]
    field: str

    def shorten(self, stored: Item, limit: int, count: Count, clean: Callable[[str], str]) -> None:
        """Changes the message. `clean` gives a text as it is stored."""
        if stored.size <= limit or (cut := cut_middle(stored.text, stored.id, limit, count)) == stored.text:
            return
        given = self.holder[self.field]
        if self.field == "response":
            self.holder["response"] = {"error" if stored.failed else "output": cut}
        elif not isinstance(given, list):
            self.holder[self.field] = cut
        elif self.holder.get("type") == "shell_call_output":
            _shorten_streams(given, stored, limit, count, clean)
        else:
            block = {"type": "input_text" if self.field == "output" else "text", "text": cut}
            self.holder[self.field] = [block, *filter(has_no_text, blocks_in(given))]


def outputs_in(message: Message) -> Iterator[Output]:
    """Those that may be cut. The typed results of a tool that the API ran itself must go back whole."""
    if is_gemini(message):
        for part in blocks_in(message["parts"]):
            if response := part.get("function_response") or part.get("functionResponse"):
                yield Output(read_message({"parts": [{"functionResponse": response}]})[0], response, "response")
    elif "role" not in message and isinstance(message.get("output"), str | list):
        yield from (Output(item, message, "output") for item in read_message(message) if item.kind == "result")
    elif str(message.get("role")).strip().lower() in ("tool", "function"):
        yield Output(read_message(message)[0], message, "content")
    else:
        for block in blocks_in(message.get("content")):
            if block.get("type") in ("tool_result", "mcp_tool_result"):
                yield Output(next(block_items("user", block)), block, "content")


def _shorten_streams(
    commands: list[dict[str, Any]], stored: Item, limit: int, count: Count, clean: Callable[[str], str]
) -> None:
    streams = [(command, name) for command in commands for name in ("stdout", "stderr") if command.get(name)]
    done = 0
    for command, name in streams:
        text = clean(str(command[name]))
        if (start := stored.text.find(text, done)) >= 0:
            command[name] = cut_middle(text, stored.id, limit // len(streams), count, start=start)
            done = start + len(text)
