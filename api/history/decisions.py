"""Recording what the user decided, and reading the ledger."""

import re
import time
from collections.abc import Sequence

from msgspec.structs import replace

from ...compaction.ledger.authority import Citation, check_consent, needs_consent
from ...compaction.ledger.consent import Exchange
from ...compaction.ledger.state import Entry, Ledger
from ...compaction.ledger.words import has_all, quotes, stems
from ...storage.errors import RethreadError, StaleError
from ...storage.items import Selection
from ...storage.records import Decision, EventKind, Item, Span
from ...storage.threads import title_from, with_user
from ..calls.call import Call
from ..window.conversations import user_messages
from ..wording import listed

MOST_TARGET_CHARACTERS = 120
MOST_TEXT_CHARACTERS = 4000

_ITEM_ID = re.compile(r"#(\d{1,18})\b.*|(\d{1,18})", re.DOTALL)
_ENDED_BY: dict[str, tuple[EventKind]] = {
    "cancelled": ("cancel_goal",),
    "deferred": ("defer_goal",),
    "done": ("complete_goal",),
}
_MESSAGES_SEARCHED = 2000
_MESSAGES_IN_VIEW = 3  # how far back "that" can point
_ASKING_TOOL = re.compile("question|user_input", re.IGNORECASE)


async def decide(
    call: Call,
    kind: EventKind,
    target: str,
    text: str = "",
    source: str | int | None = None,
    *,
    by_user: bool = False,
) -> Entry:
    """`by_user` is for an interface that the user works in person."""
    target, text, source = cleaned_arguments(call, target, text, source)
    async with call.writing() as thread:
        past = with_user(call.lineage)
        source_item = await cited_message(call, past, source) if source else None
        decision = Decision(
            id=0,
            thread_id=past[0].thread.id,
            kind=kind,
            target=" ".join(target.split()),
            text=text,
            at=time.time(),
            after_item=await call.store.items.newest_id(),
            turn_item=await call.store.decisions.current_turn(past[0].thread.id),
            source_item=source_item,
            source_words=None if source_item else source or None,
            by_user=by_user,
        )
        ledger = await call.access.conversations.ledger(call.lineage)
        decision = ledger.fully_named(decision)
        _refuse_cancelling_a_rule(ledger, decision)
        entry = ledger.outcome(decision)
        if needs_consent(ledger, decision):
            check_consent(ledger, decision, await _citation(call, past, decision, entry))
        entry = replace(entry, events=[*entry.events, await call.store.decisions.add(decision)])
        if not by_user:  # a correction is no sign that the conversation goes on
            thread.updated_at = max(thread.updated_at, decision.at)
        if thread.mode != "followed":
            thread.title = thread.title or title_from(entry.name)
        await call.store.threads.save(thread)
        return entry


def _refuse_cancelling_a_rule(ledger: Ledger, decision: Decision) -> None:
    """That would record a cancelled goal of the same name, and leave the rule in force."""
    if decision.kind != "cancel_goal" or ledger.entry_for(decision):
        return
    for rule in ledger.entries("binding"):
        if decision.by_user and has_all(rule.name, stems(decision.target)):
            raise RethreadError(
                f"{rule.name!r} is a rule, so nothing was cancelled. Lift it, or name the work in full."
            )
        if rule.name.casefold() == decision.target.casefold():
            raise RethreadError(
                f"{rule.name!r} is a constraint, so nothing was recorded. If the user lifted it, use drop_constraint. "
                "If they cancelled work, give that another name."
            )


def cleaned_arguments(call: Call, target: str, text: str, source: str | int | None) -> tuple[str, str, str]:
    source = str("" if source is None else source).strip()
    if len(target) > MOST_TARGET_CHARACTERS or max(len(text), len(source)) > MOST_TEXT_CHARACTERS:
        raise RethreadError(
            f"`target` is a name of at most {MOST_TARGET_CHARACTERS} characters; `text` and `source` take at most "
            f"{MOST_TEXT_CHARACTERS:,}. Put the details in a note."
        )
    target, text, source = (call.store.packer.clean(part.strip())[0] for part in (target, text, source))
    return target, text, source


async def decide_in_person(
    call: Call, kind: EventKind, target: str, text: str = "", *, seen: int | None = None
) -> Entry:
    """The agent may be at that very work, so the hint falls due again at its next hook.

    `seen` is the id of the entry's latest event, as the user saw it.
    """
    async with call.store.transaction():
        entry = await decide(call, kind, target, text, by_user=True)
        earlier = next(reversed(entry.events[:-1]), None)
        if earlier and (seen not in (None, earlier.id) or (earlier.kind == kind and text in ("", earlier.text))):
            state = Ledger(entry.events[:-1]).entries()[0].status
            raise StaleError(f"Nothing changed, because {entry.name!r} is {state} by now.")
        concerned = {call.lineage[0].thread.id, entry.events[-1].thread_id}  # a subagent's root holds its ledger
        for thread in (await call.store.threads.get_many(concerned)).values():
            thread.hinted_window = min(thread.hinted_window, thread.window - 1)
            await call.store.threads.save(thread)
    return entry


def way_back(entry: Entry, events: int = 1) -> tuple[list[EventKind], str]:
    """The decisions that undo an entry's last events, and their text."""
    before = next(iter(Ledger(entry.events[:-events]).entries()), None)
    if entry.is_constraint:
        was_in_force = before and before.status == "binding"
        is_reworded = before and was_in_force and before.description != entry.description
        wording = before.description or before.name if before and is_reworded else ""
        return ["update_constraint" if was_in_force else "drop_constraint"], wording
    if not before:
        return ["withdraw_cancellation"], ""
    restoring: list[EventKind] = [] if entry.status == "active" else ["restore_goal"]
    return [*restoring, *_ENDED_BY.get(before.status, ())], ""


async def end_in_person(call: Call, name: str) -> Entry:
    """Cancel the goal, or lift the constraint, that has this name or these words in it."""
    entry = await _entry_meant(call, name)
    return await decide_in_person(call, "drop_constraint" if entry.is_constraint else "cancel_goal", entry.name)


async def restore_in_person(call: Call, name: str) -> Entry:
    entry = await _entry_meant(call, name)
    return await decide_in_person(call, "update_constraint" if entry.is_constraint else "restore_goal", entry.name)


async def _entry_meant(call: Call, name: str) -> Entry:
    entries = await ledger_entries(call)
    found = [one for one in entries if one.name == name] or [one for one in entries if has_all(one.name, stems(name))]
    if len(found) != 1:
        names = listed([f"{entry.name} ({entry.status})" for entry in found or entries])
        heading = f"Several decisions match {name!r}." if found else f"No decision of {call.name} matches {name!r}."
        raise RethreadError(heading + (names and f" Give one of these names:{names}"))
    return found[0]


async def ledger_entries(call: Call) -> list[Entry]:
    """Latest change first."""
    return (await call.access.conversations.ledger(call.lineage)).entries()


async def _citation(call: Call, past: Sequence[Span], decision: Decision, entry: Entry) -> Citation:
    items, cancelled_by = call.store.items, ""
    if cancellation := entry.last("cancel_goal"):
        stored = await items.get(cancellation.source_item or 0)
        cancelled_by = stored.text if stored else cancellation.source_words or ""
    message = await items.get(decision.source_item or 0)
    if message is None:
        return Citation(Exchange(decision.source_words or ""), cancelled_by=cancelled_by)
    return replace(await citation_of(call, past, message), cancelled_by=cancelled_by)


async def citation_of(call: Call, past: Sequence[Span], message: Item) -> Citation:
    items = call.store.items
    earlier = await items.select_ids(past, user_messages(before=message.id), limit=_MESSAGES_IN_VIEW, newest_first=True)
    last_turn = Selection(
        role="assistant", kinds=("message", "call"), after=max(earlier, default=0), before=message.id, rewound=False
    )
    said = await items.select(past, last_turn, limit=_MESSAGES_IN_VIEW, newest_first=True)
    spoken = (item.text for item in said if item.kind == "message" or _ASKING_TOOL.search(item.tool or ""))
    return Citation(Exchange(message.text, next(spoken, "")), min(earlier, default=0))


async def cited_message(call: Call, past: Sequence[Span], source: str) -> int | None:
    """The user's message that `source` names. None where the user's messages are not stored."""
    items = call.store.items
    if cited := _ITEM_ID.fullmatch(source):
        item_id = int(cited[1] or cited[2])
        only = Selection.between(item_id, item_id, role="user", kinds=("message",), rewound=False)
        if await items.select_ids(past, only, limit=1):
            return item_id
        raise RethreadError(
            f"#{item_id} is not a message from the user in this conversation. Cite one from "
            'list_history(role="user"), or give the user\'s own words.'
        )
    for limit in (20, _MESSAGES_SEARCHED):
        messages = await items.select(past, user_messages(), limit=limit, newest_first=True)
        if found := next((item for item in messages if quotes(item.text, source)), None):
            return found.id
    thread = past[0].thread
    hears_user = thread.mode == "followed" or any(item.thread_id == thread.id for item in messages)
    if (hears_user and thread.mode != "chat") or (call.access.request.is_from_model and len(past) > 1):
        raise RethreadError(
            "No message from the user holds the words in `source`. Quote them exactly, or give the #id from "
            'list_history(role="user", recent_first=true).'
        )
    return None
