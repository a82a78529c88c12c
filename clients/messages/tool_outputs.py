"""Shortening a tool's output where a message holds it, in a way that the message's API accepts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from ...compaction.retention import Cut
from ...compaction.truncation import Count, cut_unredacted
from ...storage.records import Item, NewItem
from ..reading.content import block_items, blocks_in, has_no_text
from .reading import Message, is_gemini, read_message


class Cuts(Struct, frozen=True):
    """How the items of a window are shortened."""

    output_limit: int  # for a result that has no cut planned
    count: Count
    clean: Callable[[str], str]  # gives a text as it is stored
    planned: Mapping[int, Cut] = {}

    def of(self, item: Item) -> Cut | None:
        is_long = item.kind == "result" and item.size > self.output_limit
        return self.planned.get(item.id) or (Cut(self.output_limit) if is_long else None)

    def apply(self, text: str, item: Item) -> str:
        """`text` is the item's, with or without its secrets."""
        cut = self.of(item)
        return cut_unredacted(text, item.text, item.id, cut.limit, self.count, self.clean) + cut.notice if cut else text


class _Output(Struct, frozen=True):
    """A result, and the place in a message from which it was read."""

    result: NewItem
    holder: dict[str, Any]
    field: str

    def shorten(self, stored: Item, cuts: Cuts) -> None:
        if (text := cuts.apply(self.result.text, stored)) == self.result.text:
            return
        given = self.holder[self.field]
        if self.field == "response":
            self.holder["response"] = {"error" if stored.failed else "output": text}
        elif not isinstance(given, list):
            self.holder[self.field] = text
        elif self.holder.get("type") == "shell_call_output":
            _shorten_streams(given, stored, cuts)
        else:
            block = {"type": "input_text" if self.field == "output" else "text", "text": text}
            self.holder[self.field] = [block, *filter(has_no_text, blocks_in(given))]


def shorten_outputs(message: Message, items: Sequence[Item], cuts: Cuts) -> None:
    """Changes the message, whose `items` these are."""
    if any(map(cuts.of, items)):
        for output, item in _with_items(message, items):
            output.shorten(item, cuts)


def may_be_cut(message: Message, items: Sequence[Item]) -> list[Item]:
    return [item for _, item in _with_items(message, items)]


def _with_items(message: Message, items: Sequence[Item]) -> Iterator[tuple[_Output, Item]]:
    if not (stored := [item for item in items if item.kind == "result"]):
        return
    waiting = list(zip((new for new in read_message(message) if new.kind == "result"), stored, strict=False))
    for output in _outputs_in(message):
        for place, (new, item) in enumerate(waiting):
            if new == output.result:
                del waiting[place]
                yield output, item
                break


def _outputs_in(message: Message) -> Iterator[_Output]:
    """Those that may be cut. The typed results of a tool that the API ran itself must go back whole."""
    if is_gemini(message):
        for part in blocks_in(message["parts"]):
            if response := part.get("function_response") or part.get("functionResponse"):
                yield _Output(read_message({"parts": [{"functionResponse": response}]})[0], response, "response")
    elif "role" not in message and isinstance(message.get("output"), str | list):
        yield from (_Output(item, message, "output") for item in read_message(message) if item.kind == "result")
    elif str(message.get("role")).strip().lower() in ("tool", "function"):
        yield _Output(read_message(message)[0], message, "content")
    else:
        for block in blocks_in(message.get("content")):
            if block.get("type") in ("tool_result", "mcp_tool_result"):
                yield _Output(next(block_items("user", block)), block, "content")


def _shorten_streams(commands: list[dict[str, Any]], stored: Item, cuts: Cuts) -> None:
    streams = [(command, name) for command in commands for name in ("stdout", "stderr") if command.get(name)]
    if not (cut := cuts.of(stored)) or not streams:
        return
    done, share = 0, cut.limit // len(streams)
    for command, name in streams:
        text = str(command[name])
        if (start := stored.text.find(clean := cuts.clean(text), done)) >= 0:
            command[name] = cut_unredacted(text, clean, stored.id, share, cuts.count, cuts.clean, start=start)
            done = start + len(clean)
    command, name = streams[-1]
    command[name] = f"{command[name]}{cut.notice}"
