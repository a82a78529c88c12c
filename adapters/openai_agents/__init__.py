"""Rethread for the OpenAI Agents SDK."""

from ..extras import require

require("openai-agents", extra="openai-agents", at_least="0.30", below="1")

from .session import RethreadSession
from .tools import add_recovery_tools

__all__ = ["RethreadSession", "add_recovery_tools"]
