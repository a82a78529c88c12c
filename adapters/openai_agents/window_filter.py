"""The filter that keeps the window small in the middle of a run."""

import json
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from agents import Agent, FunctionTool
from agents.run import CallModelData, ModelInputData

from ..calls import Message
from ..conversation import Conversation
from .unstored_calls import UnstoredCalls


class WindowFilter:
    """The runner offers its whole history before each model call, so what a compaction replaced is left out anew.

    All else passes as it comes, or a hand-off's own filter would be undone.
    """

    def __init__(self, conversation: Conversation) -> None:
        self.conversation, self.calls = conversation, UnstoredCalls(conversation)
        self.start_afresh(is_loaded=False)

    def start_afresh(self, *, is_loaded: bool) -> None:
        self._opening: list[Message] = []
        self._replaced: Counter[Hashable] = Counter()
        self._stored_input: set[Hashable] = set()
        self._is_loaded, self._is_first_call = is_loaded, True
        self.end_turn()

    def end_turn(self) -> None:
        self.agent: Agent[Any] | None = None  # whose turn is under way
        self.saw_other_run = False

    def without_stored_input(self, items: list[Message]) -> list[Message]:
        """Of what the runner stores next after this filter has stored its input."""
        stored, self._stored_input = self._stored_input, set()
        return [item for item in items if identity(item) not in stored]

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        if self.agent and id(data.agent) not in map(id, [self.agent, *handoff_targets(self.agent)]):
            self.saw_other_run = True  # an agent that is called as a tool inherits this filter
            return data.model_data
        conversation, self.agent = self.conversation, data.agent
        if not self._is_loaded:  # a run that resumes from its saved state does not read its session
            await conversation.run(conversation.load())
        history: list[Any] = data.model_data.input
        # A streamed run stores its input only after the first call of this filter.
        unstored = conversation.unstored(history) if self._is_first_call else []
        if conversation.is_full(unstored) and not conversation.can_reserve(unstored):
            await conversation.run(conversation.add(unstored))
            self._stored_input, unstored = set(map(identity, unstored)), []
        stored = history[: len(history) - len(unstored)]
        if stored and conversation.is_full(unstored):
            functions = (tool for tool in data.agent.tools if isinstance(tool, FunctionTool))
            tools = [(tool.description, tool.params_json_schema) for tool in functions]
            await conversation.run(conversation.compact([data.model_data.instructions, tools, *unstored]))
            self._replace(stored)
        elif conversation.take_reopening() or (self._is_first_call and self._is_from_earlier_window(stored)):
            self._replace(stored)
        self._is_loaded, self._is_first_call = True, False
        window: list[Any] = [*self._fitted(history), *conversation.take_reminder()]
        return ModelInputData(window, data.model_data.instructions)

    def _is_from_earlier_window(self, stored: list[Message]) -> bool:
        """As a saved state is, if its run was compacted: each has items that the other lacks."""
        theirs, ours = set(map(identity, stored)), set(map(identity, self.conversation.window))
        return bool(theirs - ours and ours - theirs)

    def _replace(self, stored: list[Message]) -> None:
        self._opening, self._replaced = self.conversation.window, Counter(map(identity, stored))

    def _fitted(self, history: list[Message]) -> list[Message]:
        outputs = {identity(item): item for item in self.conversation.window if "output" in item}
        absent, rest = self._replaced.copy(), []
        for item in history:
            if absent and absent[known := identity(item)] > 0:
                absent[known] -= 1
            else:
                cut = outputs.get(identity(item), item) if "output" in item else item
                rest.append(item if cut == item else min(item, cut, key=lambda one: len(str(one["output"]))))
        # What a hand-off's filter has since taken out of the history leaves the kept steps too.
        return [item for item in self._opening if not absent[identity(item)]] + rest


class Filters:
    """Ours, and then the program's own. The recovery tools find their session here."""

    def __init__(self, first: WindowFilter, then: Any) -> None:
        self.first, self.then = first, then

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        window = await self.first(data)
        result = self.then(replace(data, model_data=window)) if self.then else window
        return result if isinstance(result, ModelInputData) else await result


def identity(item: Message) -> Hashable:
    """The runner may drop an item's id, and an output may have been cut."""
    if item.get("call_id"):
        return item.get("type"), item["call_id"]
    said = item.get("content") or item.get("summary") or item.get("encrypted_content") or item.get("id")
    return item.get("role") or item.get("type"), said if isinstance(said, str) else json.dumps(said, default=str)


def handoff_targets(agent: Agent[Any]) -> list[object]:
    targets = (one if isinstance(one, Agent) else one._agent_ref and one._agent_ref() for one in agent.handoffs)
    return list(filter(None, targets))
