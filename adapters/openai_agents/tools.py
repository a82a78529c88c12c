"""What an agent is given: the recovery tools, and hooks that note its calls until the runner stores their turn."""

from typing import Any, TypeVar

from agents import Agent, AgentHooks, FunctionTool, RunContextWrapper
from agents.tool_context import ToolContext

from ...api import RethreadError
from ...api.library.declarations import declarations
from ..calls import NO_RESULT
from .window_filter import Filters, WindowFilter, handoff_targets

AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])


def add_recovery_tools(agent: AnyAgent) -> AnyAgent:
    """Give them to this agent and to all that it can hand off to. They read whichever session the run has."""
    agents: list[Any] = [agent]
    for one in agents:
        taken = {getattr(tool, "name", None) for tool in one.tools}
        one.tools = [*one.tools, *(_tool(tool) for tool in declarations("responses") if tool["name"] not in taken)]
        one.hooks = one.hooks if isinstance(one.hooks, _Hooks) else _Hooks(one.hooks)
        agents += [target for target in handoff_targets(one) if id(target) not in map(id, agents)]
    return agent


def _tool(declared: dict[str, Any]) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        if not (window_filter := _filter_of(context)):
            raise RethreadError("The recovery tools need their session. Pass run_config=session.run_config().")
        conversation = window_filter.conversation
        return await conversation.run(conversation.thread.call_tool(declared["name"], arguments))

    return FunctionTool(
        declared["name"], declared["description"], declared["parameters"], invoke, strict_json_schema=False
    )


class _Hooks(AgentHooks[Any]):
    """Ours, and then the agent's own."""

    def __init__(self, own: Any) -> None:
        self._own = own or AgentHooks()
        for name in ("on_start", "on_end", "on_handoff", "on_llm_start", "on_llm_end"):
            setattr(self, name, getattr(self._own, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_own"), name)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Any) -> None:
        _note(context, agent, NO_RESULT)
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Any, result: object) -> None:
        _note(context, agent, NO_RESULT if _may_be_refused(context, agent) else result)
        await self._own.on_tool_end(context, agent, tool, result)


def _note(context: RunContextWrapper[Any], agent: Agent[Any], result: object) -> None:
    if isinstance(context, ToolContext) and (call := context.tool_call):
        window_filter = _filter_of(context)
        # Input guardrails run beside the first turn, and the runner withholds that turn if one objects.
        is_guarded = agent.input_guardrails or (context.run_config and context.run_config.input_guardrails)
        if window_filter and window_filter.agent is agent and not (is_guarded and context.usage.requests <= 1):
            window_filter.calls.note(call, result)


def _may_be_refused(context: RunContextWrapper[Any], agent: Agent[Any]) -> bool:
    """Whether a result may become the run's output, which the runner withholds if a guardrail objects."""
    config = context.run_config if isinstance(context, ToolContext) else None
    is_guarded = agent.output_guardrails or (config and config.output_guardrails)
    return bool(is_guarded) and agent.tool_use_behavior != "run_llm_again"


def _filter_of(context: ToolContext[Any]) -> WindowFilter | None:
    filters = context.run_config and context.run_config.call_model_input_filter
    return filters.first if isinstance(filters, Filters) else None
