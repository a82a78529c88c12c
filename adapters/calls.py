"""Calls that a run left without results. Messages have Anthropic's content blocks, and perhaps `tool_calls`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, takewhile
from typing import Any

Message = dict[str, Any]
Fields = Mapping[str, Any]
StandIn = Callable[[Fields], Message]  # from a call's `id` and `name`, a result that says NO_RESULT

NO_RESULT = "The run ended before this call had a result. It may or may not have taken effect: check before repeating."


def fields(value: Any) -> Fields:
    """Of a dict, or of an SDK's object for it."""
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})


def blocks(message: Message, kind: str) -> list[Fields]:
    content = message.get("content") or []
    given = [content] if isinstance(content, str) else content
    read = ({"type": "text", "text": block} if isinstance(block, str) else fields(block) for block in given)
    return [block for block in read if block.get("type") == kind]


def calls_in(message: Message) -> Sequence[Fields]:
    functions = [{**call.get("function", {}), "id": call.get("id")} for call in message.get("tool_calls") or ()]
    return functions or blocks(message, "tool_use")


def result_ids(message: Message) -> list[str]:
    return [block["tool_use_id"] for block in blocks(message, "tool_result")]


def last_step(messages: Sequence[Message]) -> list[Message]:
    """The last reply and its results, if nothing else follows. More results may then."""
    start = len(messages) - len(list(takewhile(result_ids, reversed(messages)))) - 1
    return list(messages[start:]) if start >= 0 and messages[start].get("role") == "assistant" else []


def unanswered(step: Sequence[Message]) -> list[Fields]:
    results = {call_id for message in step for call_id in result_ids(message)}
    return [call for reply in step[:1] for call in calls_in(reply) if call["id"] and call["id"] not in results]


def answered(messages: Sequence[Message], stand_in: StandIn) -> list[Message]:
    """With a result for every call, or no API would take them."""
    starts = [place for place, message in enumerate(messages) if not place or message.get("role") == "assistant"]
    whole: list[Message] = []
    for start, end in pairwise([*starts, len(messages)]):
        step = list(messages[start:end])
        if missing := unanswered(step):
            place = 1 + len(list(takewhile(result_ids, step[1:])))
            step[place:place] = map(stand_in, missing)
        whole += step
    return whole


def without_repeated_results(window: Sequence[Message], new: Sequence[Message]) -> list[Message]:
    """A run that is resumed brings all of its last step's results, though the window may have some."""
    if not (leading := list(takewhile(result_ids, new))):
        return list(new)
    awaited = {None, *(call["id"] for call in unanswered(last_step(window)))}
    trimmed = (
        {**message, "content": [block for block in message["content"] if fields(block).get("tool_use_id") in awaited]}
        for message in leading
    )
    return [*(message for message in trimmed if message["content"]), *new[len(leading) :]]
