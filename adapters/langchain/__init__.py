"""Rethread for LangChain's agents."""

from ..extras import require

require("langchain", extra="langchain", at_least="1.7", below="2")

from .middleware import RethreadMiddleware

__all__ = ["RethreadMiddleware"]
