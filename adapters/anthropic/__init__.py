"""Rethread for Anthropic's SDK: a tool runner that outlives its window, and the memory tool on versioned notes."""

from ..extras import require

require("anthropic", extra="anthropic", at_least="2.25", below="3")

from .session import RethreadSession

__all__ = ["RethreadSession"]
