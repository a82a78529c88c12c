"""Rethread for people who write their own agent loop, or a service around one."""

from ...clients.messages.provider import (
    COMPACTION_BETA,
    IN_A_COMPACTION_REQUEST,
    Compacted,
    Provider,
    client_loop,
    needs_compaction_beta,
)
from ...compaction.budget import Budget
from ..history.search import HitView, SearchView
from ..history.threads import ThreadView
from ..settings import Settings
from .blocking import BlockingRethread
from .declarations import RECOVERY_TOOLS
from .results import Appended, Window
from .store import Rethread
from .thread import Reach, Thread

__all__ = [
    "COMPACTION_BETA",
    "IN_A_COMPACTION_REQUEST",
    "RECOVERY_TOOLS",
    "Appended",
    "BlockingRethread",
    "Budget",
    "Compacted",
    "HitView",
    "Provider",
    "Reach",
    "Rethread",
    "SearchView",
    "Settings",
    "Thread",
    "ThreadView",
    "Window",
    "client_loop",
    "needs_compaction_beta",
]
