"""Setting, proposing and lifting a project's rule for an agent, which must show the user's word for it."""

from contextlib import suppress

from msgspec import Struct

from ...compaction.ledger.entries import message_behind
from ...compaction.ledger.rules import (
    Rule,
    is_accepted_by,
    is_lifted_by,
    is_plain_rule,
    is_replaced_by,
    is_said_for_good,
    rule_meant,
    why_no_rule,
)
from ...compaction.ledger.sentences import sentences_with
from ...compaction.ledger.words import has_all, quotes, stems
from ...compaction.text import shorten
from ...storage.errors import RethreadError
from ...storage.records import DecisionKind, Item, Thread
from ...storage.threads import title_from, with_user
from ..calls.call import Call
from ..history.decisions import citation_of, cited_message, cleaned_arguments
from .project import Project, project_of_call
from .rules import record, rule_text, rules_of, with_text


class Recorded(Struct, frozen=True):
    rule: Rule
    replaced: str = ""  # its earlier text
    related: list[Rule] = []  # others in force on the same subject, which stay so
    may_ask: bool = False  # the user's answer in this conversation can accept the proposal


async def record_rule(call: Call, kind: DecisionKind, target: str, text: str, source: str | int | None) -> Recorded:
    project = project_of_call(call)
    if kind not in ("update_constraint", "drop_constraint"):
        raise RethreadError(
            "A project has rules, and no goals. Use update_constraint or drop_constraint, or leave `scope` out."
        )
    target, text, source = cleaned_arguments(call, target, text, source)
    if kind == "update_constraint" and call.thread and call.thread.mode == "followed":
        source = source or text  # which is looked for in the user's messages
    if not source:
        raise RethreadError(
            "Only the user sets or lifts a project's rule, so nothing was recorded. Give the #id or the words of "
            "their message as `source`; if there is none, ask."
        )
    async with project.writing() as thread:
        message, root = await _users_message(call, source), with_user(call.lineage)[0].thread
        rules = await rules_of(project)
        if kind == "drop_constraint":
            rule = rule_meant(rules, target)
            await _check_lifting(call, rule, target, message)
            return Recorded(await record(project, root, kind, rule, source_item=message and message.id))
        if not message:
            return Recorded(await _propose(project, thread, rules, target, text or source))
        if accepted := await _proposal_accepted(call, rules, text, message):
            return await _set(project, call, rules, target, accepted.text, message)
        words, message = await _users_words(call, message, text, source)
        if is_plain_rule(words, message.text):
            return await _set(project, call, rules, target, words, message)
        await _check_not_ended(call, rules, words, message)
        return Recorded(await _propose(project, root, rules, target, words, message.id), may_ask=True)


async def _users_message(call: Call, source: str) -> Item | None:
    """None where the user's words are only reported: what a model appended is no proof of them."""
    past, request = with_user(call.lineage), call.access.request
    message = await call.store.items.get(await cited_message(call, past, source) or 0)
    for thread in (span.thread for span in past if message and span.thread.id == message.thread_id):
        if thread.mode == "followed" or (thread.mode == "fed" and request.is_library):
            return message
    return None


async def _propose(
    project: Project, thread: Thread, rules: list[Rule], name: str, text: str, source_item: int | None = None
) -> Rule:
    text = rule_text(project, text)
    if (same := with_text(rules, text)) and same.status != "lifted":
        return same
    if thread.title is None and thread.mode != "followed":
        thread.title = title_from(text)
        await project.access.store.threads.save(thread)
    fields = {"text": text, "short_name": name, "source_item": source_item}
    return await record(project, thread, "update_constraint", None, proposed=True, **fields)


async def _proposal_accepted(call: Call, rules: list[Rule], text: str, message: Item) -> Rule | None:
    exchange = (await citation_of(call, with_user(call.lineage), message)).exchange
    meant = (rule for rule in rules if rule.status == "proposed" and (not text or quotes(rule.text, text)))
    return next((rule for rule in meant if is_accepted_by(exchange, rule)), None)


async def _users_words(call: Call, message: Item, text: str, source: str) -> tuple[str, Item]:
    """The sentences that make the rule, and their message."""
    words = sentences_with(message.text, text or source)
    if not words and is_said_for_good(cited := sentences_with(message.text, source)):  # `text` is a paraphrase
        words = cited
    if not words and text:  # `source` may be a later "make that a rule"
        with suppress(RethreadError):
            message = await _users_message(call, text) or message
            words = sentences_with(message.text, text)
    if not words:
        raise RethreadError(
            f"A project's rule is kept in the user's own words, and those in `text` are not in #{message.id}. Nothing "
            "was recorded. Copy their sentence into `text`; if they have not said it, ask them to."
        )
    if reason := why_no_rule(words):
        raise RethreadError(
            f"{shorten(words, 200)!r} {reason}, so it is no rule for every later conversation. Nothing was recorded. "
            "Leave `scope` out, or ask the user to state the rule in a sentence."
        )
    return words, message


async def _set(project: Project, call: Call, rules: list[Rule], name: str, text: str, message: Item) -> Recorded:
    text = rule_text(project, text)
    same = with_text(rules, text)
    if same and same.status == "binding":
        return Recorded(same)
    await _check_not_ended(call, rules, text, message)
    binding = (rule for rule in rules if rule.status == "binding")
    related = [rule for rule in binding if rule.id == name or has_all(f"{rule.name} {rule.text}", stems(name))]
    replaced = [rule for rule in related if is_replaced_by(text, rule) and await _is_later(call, rule, message)]
    old = replaced[0] if len(replaced) == 1 else None
    root, fields = with_user(call.lineage)[0].thread, {"text": text, "short_name": name, "source_item": message.id}
    if same and old:
        await record(project, root, "drop_constraint", old, source_item=message.id)
    rule = await record(project, root, "update_constraint", same or old, **fields)
    return Recorded(rule, old.text if old else "", [one for one in related if one is not old])


async def _check_lifting(call: Call, rule: Rule, target: str, message: Item | None) -> None:
    if rule.status == "lifted":
        raise RethreadError(f"Rule {rule.id} is lifted already.")
    if rule.status == "proposed":
        return
    if message is None:
        raise RethreadError(
            "Here the user's words are only reported, and that cannot lift a project's rule. Nothing changed. "
            f"The user can run `rethread rules lift {rule.id}`."
        )
    await _check_later(call, rule, message)
    citation = await citation_of(call, with_user(call.lineage), message)
    in_view = rule.latest.thread_id == message.thread_id and message_behind(rule.latest) >= citation.in_view_from
    in_view = in_view and rule.id == (await rules_of(project_of_call(call)))[0].id
    if not is_lifted_by(citation.exchange, rule, target, in_view=in_view):
        raise RethreadError(
            f"#{message.id} does not clearly lift the project's rule for good. Nothing was recorded. An exception for "
            f'the work in hand needs no record. Else ask the user: Shall I lift the rule "{rule.text}"? '
            "If they agree, give their answer as `source`."
        )


async def _check_not_ended(call: Call, rules: list[Rule], text: str, message: Item) -> None:
    """Words that were lifted, declined or replaced come back only by a later message."""
    for rule in rules:
        ended = [one.text for one in rule.events if one.text and (rule.status == "lifted" or one.text != rule.text)]
        if any(quotes(text, old) or quotes(old, text) for old in ended):
            await _check_later(call, rule, message)


async def _check_later(call: Call, rule: Rule, message: Item) -> None:
    if not await _is_later(call, rule, message):
        raise RethreadError(
            f"Rule {rule.id} ({rule.status}) was decided after #{message.id}, and only a later message from the user "
            "changes that. Nothing was recorded."
        )


async def _is_later(call: Call, rule: Rule, message: Item) -> bool:
    """By the clock too, since an old conversation that is read late gets new ids."""
    source = await call.store.items.get(rule.latest.source_item or 0)
    return message.id > message_behind(rule.latest) and not (source and source.at > message.at)
