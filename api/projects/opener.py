"""Gathering what a project's opener says. `compaction/opener.py` puts it into words."""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from ...compaction.hint import HintFacts
from ...compaction.ledger.rules import Rule
from ...compaction.opener import OpenerFacts, build_opener, is_worth_telling
from ...compaction.recap.steps import Ended
from ...storage.records import Thread
from ..calls.opening import find_thread
from ..window.conversations import BRIEF, ENDS_ONLY
from .notes import project_note_paths
from .project import Project
from .rules import rules_of

_THREADS_TOLD = 3
_THREADS_TRIED = 8  # since some are continued by a later one, or are not worth telling of


async def opener_of(project: Project, branch: str = "") -> str:
    """What a new conversation on that branch is told."""
    return await opener_with(await rules_of(project), project, branch)


async def opener_with(rules: list[Rule], project: Project, branch: str, caller: Thread | None = None) -> str:
    """For one who has read the rules already. The `caller` is no earlier conversation."""
    facts = OpenerFacts(rules=rules, note_paths=await project_note_paths(project), branch=branch)
    if not project.name:
        return build_opener(facts)
    passed = {caller.id} if caller else set[int]()

    async def tell_of(threads: Iterable[Thread], most: int) -> None:
        for thread in threads:
            if thread.id not in passed and len(facts.threads) < most:
                continued, found = await _read(project, thread, is_first=not facts.threads)
                passed.add(thread.id)
                if is_worth_telling(found):
                    facts.threads.append(found)
                    passed.update(continued)

    recent = partial(project.access.own_store.threads.recent, project.access.owner, project=project.name)
    latest = await recent(limit=_THREADS_TRIED)
    await tell_of((thread for thread in latest if branch and thread.branch == branch), 1)
    if branch and not facts.threads:
        await tell_of(await recent(branch=branch, limit=_THREADS_TRIED), 1)
    await tell_of(sorted(latest, key=lambda thread: thread.mode == "chat"), _THREADS_TOLD)
    return build_opener(facts)


async def _read(project: Project, thread: Thread, *, is_first: bool) -> tuple[set[int], HintFacts]:
    """The threads that this one continues, and its facts. Its client may have died before it was read to its end."""
    access = project.access
    caught_up, progress = await find_thread(access, thread.name) if is_first else (None, None)
    lineage = await access.store.threads.lineage(caught_up or thread)
    facts = await access.conversations.facts(lineage, BRIEF if is_first else ENDS_ONLY)
    # Any model can append what it likes to a thread that is not followed, and call it the user's.
    followed = {span.thread.id for span in lineage if span.thread.mode == "followed"}
    steps = [step for step in facts.conversation.steps if isinstance(step, Ended) or step.item.thread_id in followed]
    facts.conversation = replace(facts.conversation, steps=steps)
    facts.checkpoint = None if facts.checkpoint_is_rewound else facts.checkpoint
    facts.warning = progress.warning if progress and progress.behind else ""
    return {later.thread.parent_id or 0 for later in lineage if later.thread.relation == "continued"}, facts
