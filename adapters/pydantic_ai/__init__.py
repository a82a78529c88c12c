"""Rethread for Pydantic AI."""

from ..extras import require

require("pydantic-ai-slim", extra="pydantic-ai", at_least="2.85", below="3")

from .capability import RethreadCapability

__all__ = ["RethreadCapability"]
