"""The capability. It makes the thread's window the run's history."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, Unpack

from pydantic_ai import AgentRunResult, FunctionToolset, ModelMessage, ModelRequest, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext

from ...api.library.declarations import declarations
from ..conversation import Options, Strategy
from ..history import History
from .messages import TRANSLATION
from .provider import ModelProvider


class RethreadCapability(AbstractCapability[Any]):
    """Pass it in `capabilities`: the agent's for one conversation, or each run's for many."""

    _history: History[ModelMessage]  # only a run's own copy has one
    _messages: Sequence[ModelMessage] = ()  # the run's growing history, which the hooks of the whole run are not given

    def __init__(
        self, name: str, *, context_window: int, strategy: Strategy = "summary", **options: Unpack[Options]
    ) -> None:
        self._new_history = lambda: History(TRANSLATION, name, context_window, options, strategy)
        self._toolset = FunctionToolset[Any]([self._tool(declared) for declared in declarations("responses")])

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy(self)
        own._history = self._new_history()
        return own

    async def process_history(self, ctx: RunContext[Any], messages: list[ModelMessage]) -> list[ModelMessage]:
        self._messages = ctx.messages
        request, parameters, history = messages[-1], ctx.model_request_parameters, self._history
        if not isinstance(request, ModelRequest):  # a reply that the API suspended is about to be continued
            return messages

        def beside() -> list[object]:
            tools = [*parameters.function_tools, *parameters.output_tools] if parameters else []
            return [request.instructions, *((tool.description, tool.parameters_json_schema) for tool in tools)]

        history.use(ModelProvider(ctx))
        window = await history.conversation.run(history.window(messages, beside))
        return window if history.is_changed else messages

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if reminder := self._history.take_reminder():
            return replace(request_context, messages=[*request_context.messages, *reminder])
        return request_context

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await self._history.conversation.run(self._history.finish(result.all_messages()))
        return result

    async def on_run_error(self, ctx: RunContext[Any], *, error: BaseException) -> AgentRunResult[Any]:
        """A usage limit stops a run between its tools and its next request. What they did must not be forgotten."""
        if self._messages and isinstance(self._messages[-1], ModelRequest):
            await self._history.conversation.run(self._history.finish(self._messages))
        raise error

    def _tool(self, declared: dict[str, Any]) -> Tool[Any]:
        async def call(**arguments: Any) -> str:
            conversation = self._new_history().conversation
            return await conversation.run(conversation.thread.call_tool(declared["name"], arguments))

        return Tool.from_schema(call, declared["name"], declared["description"], declared["parameters"], strict=False)
