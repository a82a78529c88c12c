"""Gathering what a project's opener says. `compaction/opener.py` puts it into words."""

from msgspec.structs import replace

from ...compaction.hint import HintFacts
from ...compaction.opener import OpenerFacts, build_opener
from ...storage.records import Thread
from ..calls.opening import find_thread
from ..window.conversations import BRIEF, ENDS_ONLY
from .notes import project_note_paths
from .project import Project
from .rules import rules_of

_THREADS_TOLD = 3
_THREADS_TRIED = 8  # since some are continued by a later one, or were never answered


async def opener_of(project: Project, branch: str = "", *, caller: Thread | None = None) -> str:
    """What a new conversation on that branch is told. The `caller` is no earlier conversation."""
    facts = OpenerFacts(rules=await rules_of(project), note_paths=await project_note_paths(project), branch=branch)
    told = {caller.id} if caller else set[int]()
    for thread in await _candidates(project, branch) if project.name else ():
        if thread.id not in told and len(facts.threads) < _THREADS_TOLD:
            lineage, found = await _read(project, thread, is_first=not facts.threads)
            if found.checkpoint or len(found.conversation.steps) > 1:
                facts.threads.append(found)
                told |= lineage
    return build_opener(facts)


async def opener_after_clear(project: Project, cleared: Thread | None) -> str:
    return build_opener(OpenerFacts(rules=await rules_of(project), follows_clear=True, cleared=cleared))


async def _candidates(project: Project, branch: str) -> list[Thread]:
    """The latest on the branch, and then the latest of all."""
    recent, owner = project.access.store.threads.recent, project.access.owner
    latest = await recent(owner, project=project.name, limit=_THREADS_TRIED)
    on_branch = [thread for thread in latest if thread.branch == branch]
    if branch and not any(thread.last_item for thread in on_branch):
        on_branch = await recent(owner, project=project.name, branch=branch, limit=1)
    return [*on_branch[:1] * bool(branch), *latest]


async def _read(project: Project, thread: Thread, *, is_first: bool) -> tuple[set[int], HintFacts]:
    """The threads that this one stands for, and its facts. Its client may have died before it was read to its end."""
    access = project.access
    caught_up, progress = await find_thread(access, thread.name) if is_first else (None, None)
    lineage = await access.store.threads.lineage(caught_up or thread)
    facts = await access.conversations.facts(lineage, BRIEF if is_first else ENDS_ONLY)
    continued = {later.thread.parent_id or 0 for later in lineage if later.thread.relation == "continued"}
    return {thread.id, *continued}, replace(facts, warning=progress.warning if progress and progress.behind else "")
