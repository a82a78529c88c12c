"""The middleware. It changes what the model is sent, and leaves the graph's state as it is."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.runtime import Runtime, get_runtime

from ...api import BlockingRethread, RethreadError
from ...api.library import Reach
from ...api.library.declarations import declarations
from ..conversation import Options, Strategy
from ..history import History
from .messages import TRANSLATION
from .provider import ModelProvider, with_betas
from .runs import current_run, watch_runs

Choice = str | Callable[[Runtime[Any]], str]


class RethreadMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Put it first in `middleware`. `name` and `owner` may be functions of the runtime; `name` is else `thread_id`."""

    def __init__(
        self,
        name: Choice | None = None,
        *,
        context_window: int,
        strategy: Strategy = "summary",
        owner: Choice = "local",
        reach: Reach = "thread",
        rethread: BlockingRethread | None = None,
    ) -> None:
        watch_runs()
        self.tools = [self._tool(declared) for declared in declarations("responses")]
        self._choices = (_thread_id if name is None else name, owner)
        self._context_window = context_window
        self._strategy: Strategy = strategy
        self._options: Options = {"reach": reach, "rethread": rethread} if rethread else {"reach": reach}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        history = self._history_from(request.messages)
        return handler(history.conversation.wait(_fitted(request, history)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        history = self._history_from(request.messages)
        return await handler(await history.conversation.run(_fitted(request, history)))

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        history = self._history_from([])
        history.conversation.wait(history.finish(state["messages"]))

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        history = self._history_from([])
        await history.conversation.run(history.finish(state["messages"]))

    def _history_from(self, messages: list[AnyMessage]) -> History[AnyMessage]:
        """If the run ends early, these messages and what followed them are stored. With none, nothing is."""
        run = current_run(self._new_history)
        run.messages, run.outputs = messages, []
        return run.history

    def _new_history(self) -> History[AnyMessage]:
        name, owner = (choice(get_runtime()) if callable(choice) else choice for choice in self._choices)
        return History(TRANSLATION, name, self._context_window, {**self._options, "owner": owner}, self._strategy)

    def _tool(self, declared: dict[str, Any]) -> StructuredTool:
        def call(**arguments: Any) -> str:
            conversation = self._new_history().conversation
            return conversation.wait(conversation.thread.call_tool(declared["name"], arguments))

        async def acall(**arguments: Any) -> str:
            conversation = self._new_history().conversation
            return await conversation.run(conversation.thread.call_tool(declared["name"], arguments))

        described = {"name": declared["name"], "description": declared["description"]}
        return StructuredTool(**described, args_schema=declared["parameters"], func=call, coroutine=acall)


async def _fitted(request: ModelRequest[Any], history: History[AnyMessage]) -> ModelRequest[Any]:
    def beside() -> list[object]:
        tools = (tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools)
        return [request.system_prompt, *tools]

    if getattr(request.model, "use_previous_response_id", False):  # the server's copy would undo every compaction
        request = request.override(model=request.model.model_copy(update={"use_previous_response_id": False}))
    history.use(ModelProvider(request))
    await history.advance(request.messages, beside)
    settings = with_betas(request, history.conversation.window)
    return request.override(messages=[*history.window(), *history.take_reminder()], model_settings=settings)


def _thread_id(runtime: Runtime[Any]) -> str:
    if not runtime.execution_info or runtime.execution_info.thread_id is None:
        raise RethreadError(
            'This run names no conversation. Pass config={"configurable": {"thread_id": "..."}}, '
            "or give RethreadMiddleware a name."
        )
    return str(runtime.execution_info.thread_id)
