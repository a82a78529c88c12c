"""Rethread for the OpenAI Agents SDK: a session that stores the history, and a filter that keeps the window small."""

import json
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, TypeVar, Unpack

from ..api import Provider, RethreadError
from ..api.library.declarations import declarations
from .conversation import Conversation, Message, Options, Strategy
from .extras import require

require("openai-agents", extra="openai-agents", at_least="0.30", below="1")

from agents import Agent, FunctionTool, RunConfig, RunContextWrapper, SessionSettings
from agents.run import CallModelData, ModelInputData
from agents.tool_context import ToolContext

AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])
Wrapper = RunContextWrapper[Any] | None


class RethreadSession:
    """Pass it to the runner as `session`, and its `run_config()` as `run_config`. It serves one run at a time."""

    session_settings: SessionSettings | None = None

    def __init__(
        self,
        session_id: str,
        *,
        context_window: int,
        strategy: Strategy = "summary",
        provider: Provider | None = None,
        **options: Unpack[Options],
    ) -> None:
        if strategy == "remote" and not provider:
            raise RethreadError('strategy="remote" needs provider=Provider(client, model).')
        self.session_id = session_id
        self._conversation = Conversation(session_id, context_window, options, _identity, strategy)
        self._conversation.thread.provider = provider
        self._filter = _WindowFilter(self._conversation)
        self._last_request: object = None

    def run_config(self, config: RunConfig | None = None) -> RunConfig:
        """A copy of `config` that compacts in the middle of a run. A filter of your own then gets the window."""
        config = config or RunConfig()
        own = config.call_model_input_filter
        own = own.then if isinstance(own, _Filters) else own
        return replace(config, call_model_input_filter=_Filters(self._filter, own))

    # The runner passes `wrapper` only if all four methods take it.

    async def get_items(self, limit: int | None = None, *, wrapper: Wrapper = None) -> list[Any]:
        window = await self._conversation.run(self._conversation.load())
        self._filter.start_afresh(is_loaded=True)
        return window if limit is None else window[max(len(window) - limit, 0) :]

    async def add_items(self, items: list[Any], *, wrapper: Wrapper = None) -> None:
        request = wrapper.usage.request_usage_entries[-1] if wrapper and wrapper.usage.request_usage_entries else None
        ends_turn = bool(items) and items[-1].get("role") not in ("user", "system", "developer")
        # An agent that was called as a tool adds its requests to the same list.
        is_ours = ends_turn and request is not self._last_request and not self._filter.saw_other_run
        self._last_request = request
        items = self._filter.without_stored_input(items)
        await self._conversation.run(self._conversation.add(items, request.input_tokens if request and is_ours else 0))
        if ends_turn:
            self._filter.end_turn()

    async def pop_item(self, *, wrapper: Wrapper = None) -> Any:
        self._filter.start_afresh(is_loaded=False)
        return next(iter(await self._conversation.run(self._conversation.thread.rewind())), None)

    async def clear_session(self, *, wrapper: Wrapper = None) -> None:
        self._filter.start_afresh(is_loaded=False)
        await self._conversation.run(self._conversation.thread.clear())


def add_recovery_tools(agent: AnyAgent) -> AnyAgent:
    """Give them to this agent and to all that it can hand off to. They read whichever session the run has."""
    agents: list[Any] = [agent]
    for one in agents:
        taken = {getattr(tool, "name", None) for tool in one.tools}
        one.tools = [*one.tools, *(_tool(tool) for tool in declarations("responses") if tool["name"] not in taken)]
        agents += [target for target in _handoff_targets(one) if id(target) not in map(id, agents)]
    return agent


def _handoff_targets(agent: Agent[Any]) -> list[object]:
    targets = (one if isinstance(one, Agent) else one._agent_ref and one._agent_ref() for one in agent.handoffs)
    return list(filter(None, targets))


def _tool(declared: dict[str, Any]) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        filters = context.run_config and context.run_config.call_model_input_filter
        if not isinstance(filters, _Filters):
            raise RethreadError("The recovery tools need their session. Pass run_config=session.run_config().")
        conversation = filters.first.conversation
        return await conversation.run(conversation.thread.call_tool(declared["name"], arguments))

    return FunctionTool(
        declared["name"], declared["description"], declared["parameters"], invoke, strict_json_schema=False
    )


class _WindowFilter:
    """The runner offers its whole history before each model call, so what a compaction replaced is left out anew.

    All else passes as it comes, or a hand-off's own filter would be undone.
    """

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.start_afresh(is_loaded=False)

    def start_afresh(self, *, is_loaded: bool) -> None:
        self._opening: list[Message] = []
        self._replaced: Counter[Hashable] = Counter()
        self._stored_input: set[Hashable] = set()
        self._is_loaded, self._is_first_call = is_loaded, True
        self.end_turn()

    def end_turn(self) -> None:
        self._agent: Agent[Any] | None = None  # whose turn is under way
        self.saw_other_run = False

    def without_stored_input(self, items: list[Message]) -> list[Message]:
        """Of what the runner stores next after this filter has stored its input."""
        stored, self._stored_input = self._stored_input, set()
        return [item for item in items if _identity(item) not in stored]

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        if self._agent and id(data.agent) not in map(id, [self._agent, *_handoff_targets(self._agent)]):
            self.saw_other_run = True  # an agent that is called as a tool inherits this filter
            return data.model_data
        conversation, self._agent = self.conversation, data.agent
        if not self._is_loaded:  # a run that resumes from its saved state does not read its session
            await conversation.run(conversation.load())
        history: list[Any] = data.model_data.input
        # A streamed run stores its input only after the first call of this filter.
        unstored = conversation.unstored(history) if self._is_first_call else []
        if conversation.is_full(unstored) and not conversation.can_reserve(unstored):
            await conversation.run(conversation.add(unstored))
            self._stored_input, unstored = set(map(_identity, unstored)), []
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
        theirs, ours = set(map(_identity, stored)), set(map(_identity, self.conversation.window))
        return bool(theirs - ours and ours - theirs)

    def _replace(self, stored: list[Message]) -> None:
        self._opening, self._replaced = self.conversation.window, Counter(map(_identity, stored))

    def _fitted(self, history: list[Message]) -> list[Message]:
        outputs = {_identity(item): item for item in self.conversation.window if "output" in item}
        absent, rest = self._replaced.copy(), []
        for item in history:
            if absent and absent[identity := _identity(item)] > 0:
                absent[identity] -= 1
            else:
                cut = outputs.get(_identity(item), item) if "output" in item else item
                rest.append(item if cut == item else min(item, cut, key=lambda one: len(str(one["output"]))))
        # What a hand-off's filter has since taken out of the history leaves the kept steps too.
        return [item for item in self._opening if not absent[_identity(item)]] + rest


class _Filters:
    """Ours, and then the program's own. The recovery tools find their session here."""

    def __init__(self, first: _WindowFilter, then: Any) -> None:
        self.first, self.then = first, then

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        window = await self.first(data)
        result = self.then(replace(data, model_data=window)) if self.then else window
        return result if isinstance(result, ModelInputData) else await result


def _identity(item: Message) -> Hashable:
    """The runner may drop an item's id, and an output may have been cut."""
    if item.get("call_id"):
        return item.get("type"), item["call_id"]
    said = item.get("content") or item.get("summary") or item.get("encrypted_content") or item.get("id")
    return item.get("role") or item.get("type"), said if isinstance(said, str) else json.dumps(said, default=str)
