"""The capability. It makes the thread's window the run's history."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, Unpack

from pydantic_ai import (
    AgentRunResult,
    CallToolsNode,
    DeferredToolRequests,
    FunctionToolset,
    ModelMessage,
    ModelRequest,
    ModelRequestNode,
    ModelResponse,
    RunContext,
    Tool,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler
from pydantic_ai.models import ModelRequestContext

from ...api.library.declarations import declarations
from ..conversation import Options, Strategy
from ..history import History
from .messages import TRANSLATION
from .provider import ModelProvider


class _Toolset(FunctionToolset[Any]):
    """Its tools never change, and listing one copies the run's whole context, at every step."""

    _listed: tuple[int, dict[str, Any]] | None = None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, Any]:
        if not (listed := self._listed) or listed[0] != ctx.max_retries:
            listed = self._listed = ctx.max_retries, await super().get_tools(ctx)
        return {name: replace(tool, tool_def=copy(tool.tool_def)) for name, tool in listed[1].items()}


class RethreadCapability(AbstractCapability[Any]):
    """Pass it in `capabilities`: the agent's for one conversation, or each run's for many."""

    _history: History[ModelMessage]  # only a run's own copy has one
    _messages: Sequence[ModelMessage] = ()  # the run's growing history, which the hooks of the whole run are not given
    _results: Sequence[ToolReturnPart] = ()  # which a cancelled step adds to that history only after every hook

    def __init__(
        self, name: str, *, context_window: int, strategy: Strategy = "summary", **options: Unpack[Options]
    ) -> None:
        self._new_history = lambda: History(TRANSLATION, name, context_window, options, strategy)
        self._toolset = _Toolset([self._tool(declared) for declared in declarations("responses")])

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
        self._messages, self._results = ctx.messages, ()
        request, parameters, history = messages[-1], ctx.model_request_parameters, self._history
        if not isinstance(request, ModelRequest):  # a reply that the API suspended is about to be continued
            return messages

        def beside() -> list[object]:
            tools = [*parameters.function_tools, *parameters.output_tools] if parameters else []
            return [request.instructions, *((tool.description, tool.parameters_json_schema) for tool in tools)]

        history.use(ModelProvider(ctx))
        await history.conversation.run(history.advance(messages, beside))
        return history.window() if history.is_changed else messages

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if reminder := self._history.take_reminder():
            return replace(request_context, messages=[*request_context.messages, *reminder])
        return request_context

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        result = await handler(args)
        content = result.return_value if isinstance(result, ToolReturn) else result
        self._results = [*self._results, ToolReturnPart(call.tool_name, content, call.tool_call_id)]
        return result

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        if isinstance(node, CallToolsNode) and isinstance(result, ModelRequestNode):  # which may never run
            self._messages = [*ctx.messages, result.request]
        return result

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            result = await handler()
        except BaseException:
            if self._messages:  # blocking, since a cancelled task may not get to await anything
                self._history.conversation.wait(self._finish_early(list(self._messages)))
            raise
        if not isinstance(result.output, DeferredToolRequests):  # the program holds that step, and brings it back
            await self._history.conversation.run(self._history.finish(result.all_messages()))
        return result

    async def _finish_early(self, messages: list[ModelMessage]) -> None:
        """A reply that broke off is stored but taken back: no request may hold it."""
        last = messages[-1]
        calls = {call.tool_call_id for call in last.tool_calls} if isinstance(last, ModelResponse) else ()
        if results := [result for result in self._results if result.tool_call_id in calls]:
            messages.append(last := ModelRequest(results))
        await self._history.finish(messages if last.parts else messages[:-1])
        if isinstance(last, ModelResponse) and last.parts and last.state != "complete":
            await self._history.conversation.thread.rewind()

    def _tool(self, declared: dict[str, Any]) -> Tool[Any]:
        async def call(**arguments: Any) -> str:
            conversation = self._new_history().conversation
            return await conversation.run(conversation.thread.call_tool(declared["name"], arguments))

        return Tool.from_schema(call, declared["name"], declared["description"], declared["parameters"], strict=False)
