"""Forwards the imports of `data/`."""

from ..history.threads import thread_by_prefix as thread_by_prefix
