"""Stored messages in steps, which an API takes whole or not at all."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ...compaction.retention import pair_results
from ...storage.records import Item
from .shapes import StoredMessage, stored_messages

Side = Literal["user", "model", "tool"]


class Step(Struct):
    """A message to the model, or the model's reasoning, words and calls with their results."""

    messages: list[StoredMessage]
    results: dict[int, Item]  # by the item id of their call

    @property
    def items(self) -> list[Item]:
        return [item for message in self.messages for item in message.items]

    @property
    def side(self) -> Side:
        return _side(self.messages[0])

    @property
    def is_complete(self) -> bool:
        """Whether no call lacks its result, no result its call, and no reasoning what it led to."""
        answers = {result.id for result in self.results.values()}
        return self.items[-1].kind != "thinking" and all(
            item.id in self.results or _is_hosted(item, message)
            if item.kind == "call"
            else item.kind != "result" or item.id in answers
            for message in self.messages
            for item in message.items
        )


def steps_of(items: Sequence[Item]) -> list[Step]:
    steps: list[Step] = []
    messages, answered_by = list(stored_messages(items)), 0
    results = pair_results([item for message in messages for item in message.items if not _is_hosted(item, message)])
    for message in messages:
        if not steps or (message.items[0].id > answered_by and not _continues(steps[-1], message)):
            steps.append(Step([], {}))
        own = {item.id: results[item.id] for item in message.items if item.id in results}
        steps[-1].messages.append(message)
        steps[-1].results |= own
        answered_by = max([answered_by, *(result.id for result in own.values())])
    return steps


def conversation_in(items: Sequence[Item]) -> list[Item]:
    """What a later window may repeat: no instruction, no text of ours, and no compaction."""
    return [
        item
        for message in stored_messages(items)
        for item in message.items
        if item.role not in ("system", "developer") or (_is_typed_item(message) and not _compacts(message))
    ]


def _is_hosted(item: Item, message: StoredMessage) -> bool:
    """A call that the API ran itself, and that no result follows."""
    return item.kind == "call" and item.call_id is None and _is_typed_item(message)


def _compacts(message: StoredMessage) -> bool:
    return str(message.outline.get("type")).startswith("compaction")


def _continues(step: Step, message: StoredMessage) -> bool:
    last = step.messages[-1]
    if _side(message) == "tool":
        return _side(last) != "user"
    has_finished = last.items[-1].kind == "message" and message.items[0].kind != "call"
    return _side(message) == _side(last) == "model" and not has_finished


def _side(message: StoredMessage) -> Side:
    roles = {item.role for item in message.items}
    if "tool" in roles and "assistant" not in roles:
        return "tool"
    return "model" if "assistant" in roles or _is_typed_item(message) else "user"


def _is_typed_item(message: StoredMessage) -> bool:
    return bool(message.outline) and not {"role", "parts"} & message.outline.keys()
