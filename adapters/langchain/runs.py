"""The runs under way, and storing the last step of one that ends early.

No hook of a middleware is called then. Only a callback hears of it, and a middleware can give its graph none but
through LangChain's hook for all runs.
"""

import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, reduce
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AnyMessage
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.graph import add_messages
from langgraph.types import Command

from ..history import History


class Run:
    """A step is stored only before the next request, since other middleware may still edit it. Till then it is here."""

    def __init__(self, history: History[AnyMessage]) -> None:
        self.history = history
        self._can_resume = bool(get_config().get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER))
        self.messages: list[Any] = []  # the state's, at the last request
        self.outputs: list[Any] = []  # of the nodes that have ended since

    def end(self, error: BaseException | None, *, may_wait: bool) -> None:
        if not self.messages:
            return
        messages: Any = reduce(add_messages, _messages_in(self.outputs), self.messages)
        # Calls that wait for approval come back from the checkpointer, perhaps edited.
        is_paused = self._can_resume and isinstance(error, GraphInterrupt | GeneratorExit | None)
        if messages and not (is_paused and getattr(messages[-1], "tool_calls", None)):
            conversation = self.history.conversation
            (conversation.wait if may_wait else conversation.submit)(self.history.finish(messages))


class _Watcher(BaseCallbackHandler):
    run_inline = True  # so that the step is stored before the program hears of the end, even in a cancelled task
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_retry = ignore_custom_event = True  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    def __init__(self) -> None:
        self.parents: dict[UUID | None, UUID | None] = {}
        self.runs: dict[UUID | None, Run] = {}  # by the id of the graph's run
        self._threads: dict[UUID, int] = {}

    def on_chain_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **__: Any) -> None:
        self.parents[run_id], self._threads[run_id] = parent_run_id, threading.get_ident()

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, outputs, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, error.args[0] if isinstance(error, ParentCommand) else None, error)

    def _end(self, run_id: UUID, output: Any, error: BaseException | None) -> None:
        if graph := self.runs.get(self.parents.pop(run_id, None)):
            graph.outputs.append(output)
        is_same_thread = self._threads.pop(run_id, None) == threading.get_ident()
        if run := self.runs.pop(run_id, None):
            run.end(error, may_wait=is_same_thread or not isinstance(error, GeneratorExit))


_watcher = _Watcher()
watcher = ContextVar[BaseCallbackHandler | None]("rethread", default=_watcher)


def watch_runs() -> None:
    """From now on. A graph that is already running hands its own callbacks down, so the watcher joins those too."""
    _register()
    if isinstance(callbacks := (var_child_runnable_config.get() or {}).get("callbacks"), BaseCallbackManager):
        callbacks.add_handler(_watcher)


@cache
def _register() -> None:
    register_configure_hook(watcher, inheritable=True)


def current_run(new_history: Callable[[], History[AnyMessage]]) -> Run:
    """Of the graph whose node this is. One that is not watched gets a new one each time."""
    graph = _watcher.parents.get(getattr(get_config().get("callbacks"), "parent_run_id", None))
    if not graph:
        return Run(new_history())
    return _watcher.runs.get(graph) or _watcher.runs.setdefault(graph, Run(new_history()))


def _messages_in(output: Any) -> Iterator[Any]:
    """A node returns an update of the state, a command that holds one, or a list of those."""
    if isinstance(output, list):
        for one in output:
            yield from _messages_in(one)
    elif isinstance(output, Command):
        yield from _messages_in(output.update)
    elif isinstance(output, dict) and output.get("messages"):
        yield output["messages"]
