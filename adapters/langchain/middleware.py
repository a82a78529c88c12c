"""The middleware. It changes what the model is sent, and leaves the graph's state as it is."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.runtime import Runtime, get_runtime

from ...api import BlockingRethread, RethreadError
from ...api.library import Reach
from ...api.library.declarations import declarations
from ..conversation import Options
from ..history import History
from .messages import TRANSLATION

Choice = str | Callable[[Runtime[Any]], str]

_MOST_RUNS_KEPT = 256  # any other reads its window from the store again


class RethreadMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Put it first in `middleware`. `name` and `owner` may be functions of the runtime; `name` is else `thread_id`."""

    def __init__(
        self,
        name: Choice | None = None,
        *,
        context_window: int,
        owner: Choice = "local",
        reach: Reach = "thread",
        rethread: BlockingRethread | None = None,
    ) -> None:
        self.tools = [self._tool(declared) for declared in declarations("responses")]
        self._choices = (_thread_id if name is None else name, owner)
        self._context_window = context_window
        self._options: Options = {"reach": reach, "rethread": rethread} if rethread else {"reach": reach}
        # No hook spans a run, so between two of them a run is known by its thread and its last reply.
        self._runs: dict[tuple[str, str], tuple[str | None, History[AnyMessage]]] = {}
        self._lock = threading.Lock()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        history = self._take_run(request.runtime, request.messages)
        response = handler(history.conversation.wait(_fitted(request, history)))
        self._keep_run(request.runtime, response.result, history)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        history = self._take_run(request.runtime, request.messages)
        response = await handler(await history.conversation.run(_fitted(request, history)))
        self._keep_run(request.runtime, response.result, history)
        return response

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        history = self._take_run(runtime, state["messages"])
        history.conversation.wait(history.finish(state["messages"]))

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        history = self._take_run(runtime, state["messages"])
        await history.conversation.run(history.finish(state["messages"]))

    def _address(self, runtime: Runtime[Any]) -> tuple[str, str]:
        name, owner = (choice(runtime) if callable(choice) else choice for choice in self._choices)
        return name, owner

    def _new_run(self, runtime: Runtime[Any]) -> History[AnyMessage]:
        name, owner = self._address(runtime)
        return History(TRANSLATION, name, self._context_window, {**self._options, "owner": owner})

    def _take_run(self, runtime: Runtime[Any], messages: Sequence[BaseMessage]) -> History[AnyMessage]:
        address = self._address(runtime)
        with self._lock:
            reply, history = self._runs.pop(address, (None, None))
        return history if history and reply and reply == _last_reply(messages) else self._new_run(runtime)

    def _keep_run(self, runtime: Runtime[Any], messages: Sequence[BaseMessage], history: History[AnyMessage]) -> None:
        address = self._address(runtime)
        with self._lock:
            self._runs[address] = _last_reply(messages), history
            if len(self._runs) > _MOST_RUNS_KEPT:
                del self._runs[next(iter(self._runs))]

    def _tool(self, declared: dict[str, Any]) -> StructuredTool:
        def call(**arguments: Any) -> str:
            conversation = self._new_run(get_runtime()).conversation
            return conversation.wait(conversation.thread.call_tool(declared["name"], arguments))

        async def acall(**arguments: Any) -> str:
            conversation = self._new_run(get_runtime()).conversation
            return await conversation.run(conversation.thread.call_tool(declared["name"], arguments))

        described = {"name": declared["name"], "description": declared["description"]}
        return StructuredTool(**described, args_schema=declared["parameters"], func=call, coroutine=acall)


async def _fitted(request: ModelRequest[Any], history: History[AnyMessage]) -> ModelRequest[Any]:
    def beside() -> list[object]:
        tools = (tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools)
        return [request.system_prompt, *tools]

    window = await history.window(request.messages, beside)
    return request.override(messages=[*window, *history.take_reminder()])


def _last_reply(messages: Sequence[BaseMessage]) -> str | None:
    return next((message.id for message in reversed(messages) if isinstance(message, AIMessage)), None)


def _thread_id(runtime: Runtime[Any]) -> str:
    if not runtime.execution_info or runtime.execution_info.thread_id is None:
        raise RethreadError(
            'This run names no conversation. Pass config={"configurable": {"thread_id": "..."}}, '
            "or give RethreadMiddleware a name."
        )
    return str(runtime.execution_info.thread_id)
