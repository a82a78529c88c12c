"""A driver for each adapter, which runs a `Script` inside the real framework. See `scenario.py`."""

from tests.adapters.drivers import openai_agents

DRIVERS = {"openai_agents": openai_agents}
