"""Reading a project's rules, and changing them in person. `recording.py` has what an agent may do."""

import re
import secrets
import time
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...compaction.ledger.rules import Rule, RuleStatus, rule_meant, rules_from
from ...compaction.ledger.words import stems
from ...storage.errors import RethreadError, StaleError
from ...storage.records import Decision, DecisionKind, Thread
from ..history.threads import ThreadView, threads_by_id
from ..teams.rules import offered_rules
from .project import Project

MOST_RULE_CHARACTERS = 500

_PUNCTUATION = re.compile(r"""[-.,;:!?"'`“”‘’。，；：！？]""")


class RuleView(Struct, frozen=True):
    id: str
    text: str
    status: RuleStatus
    version: int  # give it back as `seen`
    at: float  # of the latest change
    thread: ThreadView | None  # where it was worded; None if the user entered it in person
    source_item: int | None
    author: str = ""  # the teammate whose words these are


async def rules_of(project: Project, *statuses: RuleStatus) -> list[Rule]:
    """Latest change first."""
    events = await project.rows.rule_events(project.access.owner, project.name) if project.name else []
    return [rule for rule in rules_from(events) if not statuses or rule.status in statuses]


async def rules_and_offers(project: Project) -> list[Rule]:
    """With those of teammates, for a list. Only `rules_of` says what is in force."""
    own = await rules_of(project)
    return [*own, *await offered_rules(project, own)]


async def project_with_rule(project: Project, which: str) -> Project:
    """An id finds its rule from any folder, since the chat that proposed it was in none."""
    access, which = project.access, which.strip()
    if name := await project.rows.with_rule(access.owner, which):
        return Project(access, name)
    stores = (access.own_store, access.store) if access.reach.teams else ()
    names = [name for store in stores for name, _ in await store.threads.projects(access.owner)]
    for other in (Project(access, name) for name in dict.fromkeys([project.name, *names])):
        if any(offer.id == which for offer in await offered_rules(other, [])):
            return other
    return project


async def view_rules(project: Project, *statuses: RuleStatus) -> list[RuleView]:
    rules = [rule for rule in await rules_and_offers(project) if not statuses or rule.status in statuses]
    threads = await threads_by_id(project.access, [rule.worded.thread_id for rule in rules if not rule.worded.by_user])
    views = []
    for rule in rules:
        thread, source = threads.get(rule.worded.thread_id), rule.worded.source_item
        version, at = len(rule.events), rule.latest.at
        views.append(RuleView(rule.id, rule.text, rule.status, version, at, thread, source, rule.author))
    return views


async def add_rule(project: Project, text: str) -> Rule:
    text = rule_text(project, text)
    async with project.writing() as thread:
        _check_is_new(rules := await rules_of(project), text)
        return await record(project, thread, "update_constraint", with_text(rules, text), text=text, by_user=True)


async def accept_rule(project: Project, which: str, *, seen: int | None = None) -> Rule:
    """Put a proposed or a lifted rule in force. `which` is its id, or words of it."""
    return await _change(project, which, seen, ("proposed", "lifted"), "update_constraint")


async def reword_rule(project: Project, which: str, text: str, *, seen: int | None = None) -> Rule:
    """A proposed rule is thereby accepted."""
    return await _change(project, which, seen, ("binding", "proposed"), "update_constraint", rule_text(project, text))


async def lift_rule(project: Project, which: str, *, seen: int | None = None) -> Rule:
    """Or decline a proposed one."""
    return await _change(project, which, seen, ("binding", "proposed"), "drop_constraint")


async def propose_again(project: Project, which: str, *, seen: int | None = None) -> Rule:
    """Take back the accepting or the declining of a proposed rule."""
    return await _change(project, which, seen, ("binding", "lifted"), "update_constraint", proposed=True)


def before_latest_change(rule: Rule) -> Rule | None:
    return next(iter(rules_from(rule.events[:-1])), None)


async def _change(
    project: Project,
    which: str,
    seen: int | None,
    allowed: tuple[RuleStatus, ...],
    kind: DecisionKind,
    text: str = "",
    *,
    proposed: bool = False,
) -> Rule:
    async with project.writing() as thread:
        rule = rule_meant(rules := await rules_and_offers(project), which)
        if rule.status not in allowed or seen not in (None, len(rule.events)) or text == rule.text:
            raise StaleError(f"Nothing changed, because rule {rule.id} is {rule.status} by now: {rule.text!r}")
        if text:
            _check_is_new([other for other in rules if other is not rule], text)
        if rule.is_offer:
            rule = await _take_offer(project, thread, rule)
        if rule.author and kind == "update_constraint":
            await _swap_wordings(project, thread, rule, is_taken_back=proposed)
        return await record(project, thread, kind, rule, text=text, by_user=True, proposed=proposed)


async def _take_offer(project: Project, thread: Thread, offer: Rule) -> Rule:
    """Store it as a proposal of the user's own."""
    unstored, words = replace(offer, events=[]), {"text": rule_text(project, offer.text), "short_name": offer.name}
    return await record(project, thread, "update_constraint", unstored, by_user=True, proposed=True, **words)


async def _swap_wordings(project: Project, thread: Thread, rule: Rule, *, is_taken_back: bool) -> None:
    """Accepting a teammate's new wording lifts the one that was accepted before, and taking that back restores it."""
    for earlier in await rules_of(project):
        if is_taken_back and (earlier.status, earlier.latest.short_name) == ("lifted", rule.id):
            await record(project, thread, "update_constraint", earlier, by_user=True)
        elif (rule.status, earlier.status, earlier.name) == ("proposed", "binding", rule.name):
            await record(project, thread, "drop_constraint", earlier, by_user=True, short_name=rule.id)


def rule_text(project: Project, text: str) -> str:
    text = " ".join(text.split())
    if len(text) > MOST_RULE_CHARACTERS or not stems(text):
        raise RethreadError(
            f"A rule is some words, in at most {MOST_RULE_CHARACTERS} characters. Put the details in a note."
        )
    return project.access.store.packer.clean(text)[0]


def with_text(rules: list[Rule], text: str) -> Rule | None:
    """Whatever its case and punctuation. Symbols count, as in "C++" and "< 80%"."""
    return next((rule for rule in rules if _bare_words(rule.text) == _bare_words(text)), None)


def _bare_words(text: str) -> list[str]:
    return _PUNCTUATION.sub(" ", text.casefold()).split()


def _check_is_new(rules: list[Rule], text: str) -> None:
    if same := with_text([rule for rule in rules if rule.status == "binding"], text):
        raise StaleError(f"Rule {same.id} says that already.")


async def record(project: Project, thread: Thread, kind: DecisionKind, rule: Rule | None, **fields: Any) -> Rule:
    """Store an event of that rule, or the first of a new one."""
    store, target = project.access.store, rule.id if rule else secrets.token_hex(4)
    after_item = await store.items.newest_id()
    event = Decision(0, thread.id, kind, target, at=time.time(), after_item=after_item, scope="project", **fields)
    return rules_from([*(rule.events if rule else ()), await store.decisions.add(event)])[0]
