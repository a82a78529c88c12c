"""Keeping a tool runner's history and the thread in step."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from anthropic.types.beta import BetaMessage

from ...api import Provider
from ...api.library import IN_A_COMPACTION_REQUEST
from ..calls import NO_RESULT, Fields, Message, calls_in, fields
from ..conversation import Conversation


class Run:
    def __init__(self, conversation: Conversation, client: Any) -> None:
        self.conversation, self._client = conversation, client
        self.results: dict[str, Any] = {}  # of the last reply's calls, which the runner keeps back until it has all
        self._model: str | None = None
        self._beside: dict[str, Any] = {}
        self._stored: list[Message] = []  # how the runner's history begins, unless the program has edited it
        self._reminder: list[Message] = []
        self._input_tokens: int | None = None
        self._is_reply_whole = False

    async def before_request(self, parameters: Mapping[str, Any]) -> list[Message]:
        """The history to send. It is left alone where it can be, so that the server's copy of it stays in use."""
        conversation, history = self.conversation, self._own(parameters["messages"])
        if self._model != parameters["model"]:
            history = await self._load(parameters, history)
        new = self._unstored(history)
        added = await self._add(history, conversation.fitting(new, is_for_request=True))
        may_interrupt = bool(history) and history[-1]["role"] != "assistant"  # a paused turn must stay last
        if may_interrupt and conversation.is_full():
            history = _as_request(await conversation.compact([self._beside.get("system"), self._beside["tools"]]))
        elif conversation.take_reopening() or added != new:
            history = _as_request(conversation.window)
        elif new:
            history[-len(new) :] = conversation.window[-len(new) :]  # with long results cut
        self._reminder = conversation.take_reminder() if may_interrupt else []
        self._stored, self._is_reply_whole, self.results = history, False, {}
        return history + self._reminder

    def note(self, reply: BetaMessage) -> bool:
        """Whether it is the last. That is stored at once, since the program may leave its loop on seeing it."""
        usage = next((one for one in reversed(reply.usage.iterations or ()) if one.type == "message"), reply.usage)
        parts = (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
        self._input_tokens, self._is_reply_whole = sum(filter(None, parts)), True
        return reply.stop_reason in ("end_turn", "stop_sequence")

    def has_unstored(self, messages: Sequence[Message]) -> bool:
        return bool(self._model) and bool(self.results or self._own(messages) != self._stored)

    async def finish(self, messages: Sequence[Message]) -> None:
        """A reply that broke off is stored but taken back: no request may hold it."""
        history = self._own(messages)
        new = self._unstored(history)
        results = [self.results[call["id"]] for call in calls_in(history[-1]) if call["id"] in self.results]
        new += [{"role": "user", "content": results}] if results else []
        added = await self._add(history, self.conversation.fitting(new, is_for_request=False))
        self.results = {}
        if added and added[-1]["role"] == "assistant":
            kinds = [fields(block).get("type") for block in added[-1]["content"]]
            if not self._is_reply_whole or kinds[-1:] in ([], ["thinking"]):
                await self.conversation.thread.rewind()

    def _own(self, messages: Sequence[Message]) -> list[Message]:
        return [message for message in messages if message not in self._reminder]

    async def _load(self, parameters: Mapping[str, Any], history: list[Message]) -> list[Message]:
        """At the start, and when the model changes, since a compaction serves only the model that made it."""
        conversation, is_first = self.conversation, self._model is None
        if not is_first:
            await self._add(history, conversation.fitting(self._unstored(history), is_for_request=True))
        self._beside = {name: parameters[name] for name in IN_A_COMPACTION_REQUEST if name in parameters}
        self._beside["tools"] = [tool if isinstance(tool, dict) else tool.to_dict() for tool in parameters["tools"]]
        conversation.thread.provider = Provider(self._client, parameters["model"], **self._beside)
        await conversation.load()
        if is_first:
            await conversation.add(conversation.fitting(await conversation.new_in(history), is_for_request=True))
        self._model, self._stored = parameters["model"], _as_request(conversation.window)
        return list(self._stored)

    def _unstored(self, history: list[Message]) -> list[Message]:
        known = len(self._stored)
        return history[known:] if history[:known] == self._stored else self.conversation.unstored(history)

    async def _add(self, history: list[Message], new: list[Message]) -> list[Message]:
        await self.conversation.add(new, self._input_tokens)
        self._stored, self._input_tokens = list(history), None
        return new


def identity(message: Message) -> Hashable:
    """A result may have been cut, and the program may have marked a block for the cache."""
    content = message["content"]
    blocks = [{"text": content}] if isinstance(content, str) else map(fields, content)
    said = (next(filter(None, map(one.get, ("id", "tool_use_id", "text", "content", "source"))), "") for one in blocks)
    return message["role"], *map(str, said)


def stand_in(call: Fields) -> Message:
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": NO_RESULT, "is_error": True}
    toolset = {"toolset_name": call["toolset_name"]} if call.get("toolset_name") else {}
    return {"role": "user", "content": [result | toolset]}


def _as_request(window: list[Message]) -> list[Message]:
    """A window opens with the system messages so far, but here one may only follow the user's."""
    instructions = list(takewhile(lambda message: message["role"] == "system", window))
    rest = window[len(instructions) :]
    replies = (place for place, message in enumerate(rest) if place and message["role"] == "assistant")
    place = next(replies, len(rest))
    return [*rest[:place], *instructions, *rest[place:]]
