"""A driver for each adapter, which runs a `Script` inside the real framework. See `scenario.py`."""

from tests.adapters.drivers import anthropic, langchain, openai_agents, pydantic_ai

DRIVERS = {"openai_agents": openai_agents, "pydantic_ai": pydantic_ai, "langchain": langchain, "anthropic": anthropic}
