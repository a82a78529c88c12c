"""When a hook gives the opener: once, as a conversation starts. After that it tells of changes to the rules."""

from contextlib import suppress

from ...clients.hooks.events import HookEvent
from ...compaction.opener import OpenerFacts, build_opener, rules_reminder
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import record_key
from ..calls.call import Call
from ..capture.own_text import REMINDER_MARK
from ..projects.folders import branch_of, is_excluded
from ..projects.opener import opener_with
from ..projects.project import Project
from ..projects.rules import rules_of
from .hint import latest_item


async def owed_opener(call: Call, event: HookEvent) -> str:
    thread, settings = call.lineage[0].thread, call.access.settings
    if not settings.opener.enabled or (thread.rules_told and event.moment == "after_tools"):
        return ""
    project = Project(call.access, thread.project)
    rules = await rules_of(project, "binding")
    listed = record_key(*sorted(rule.text for rule in rules))
    told = None if event.moment == "start" else thread.rules_told  # a client that starts has none of our texts
    if told == listed or is_excluded(event.folder, settings.privacy.exclude):
        return ""
    if event.moment == "after_clear":
        cleared = call.lineage[1].thread if call.lineage[1:] else None
        text = build_opener(OpenerFacts(rules=rules, follows_clear=True, cleared=cleared))
    elif told or thread.relation or await latest_item(call, Selection(role="assistant")):
        text = rules_reminder(REMINDER_MARK, rules, have_changed=bool(told))
    else:
        text = await opener_with(rules, project, branch_of(event.folder), caller=thread)
    with suppress(RethreadError):  # then the rules are told again
        async with call.writing() as thread:
            thread.rules_told = listed
            await call.store.threads.save(thread)
    return text
