"""Whether the user's message stands behind a decision that goes against an earlier one.

This is asked once, when the decision is recorded. A replay trusts the answer.
"""

import re

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.records import Decision
from .consent import Exchange, loosens
from .entries import Entry, cites_later_message, message_behind, overrules
from .state import Ledger, reference, standing
from .words import stems, stems_found


class Citation(Struct, frozen=True):
    exchange: Exchange
    in_view_from: int = 0  # the earliest message that a "that" in this one can point to
    cancelled_by: str = ""  # the words with which the user cancelled the goal


def needs_consent(ledger: Ledger, decision: Decision) -> bool:
    if decision.by_user:
        return False
    if entry := ledger.entry_for(decision):
        return decision.kind == "restore_goal" or overrules(decision, entry)
    return decision.kind == "add_goal" and bool(
        ledger.cancelled_like(decision.target) or ledger.cancelled_in(decision.text)
    )


def check_consent(ledger: Ledger, decision: Decision, citation: Citation) -> None:
    entry, exchange = ledger.entry_for(decision), citation.exchange
    if entry is None:
        _check_new_goal(ledger, decision, citation)
        return
    in_view = _is_in_view(ledger, entry, citation)
    if decision.kind == "restore_goal":
        is_granted = exchange.asks_for(entry.name, in_view=in_view, cancelled_by=citation.cancelled_by)
        is_granted = is_granted or (entry.status == "done" and exchange.names(entry.name))
        is_granted, wish = is_granted and cites_later_message(decision, entry), "ask for it back"
    elif decision.kind == "drop_constraint" or loosens(decision.text, entry.name, entry.description):
        is_granted, wish = exchange.lifts(entry.name, entry.description, in_view=in_view), "lift it"
    else:
        is_same_message = not cites_later_message(decision, entry)
        gives_wording = in_view and stems_found(exchange.message, stems(decision.text) - stems(entry.description))
        is_granted = is_same_message or gives_wording or exchange.speaks_of(entry.name, entry.description)
        is_granted, wish = is_granted and not _invents_number(decision.text, entry, exchange), "change it"
    if not is_granted:
        raise RethreadError(f"{standing(entry)}, and the cited message does not clearly {wish}. {_advice(decision)}")


def _check_new_goal(ledger: Ledger, decision: Decision, citation: Citation) -> None:
    def is_wanted_again(cancelled: Entry) -> bool:
        in_view = _is_in_view(ledger, cancelled, citation)
        return cites_later_message(decision, cancelled) and citation.exchange.asks_for(cancelled.name, in_view=in_view)

    def is_asked_for(cancelled: Entry) -> bool:
        is_other_work = not stems(decision.target) <= stems(cancelled.name)
        exchange = citation.exchange
        return exchange.asks_for(decision.target) or (is_other_work and exchange.names(decision.target))

    for cancelled in ledger.cancelled_like(decision.target):
        is_sourced = decision.source_item or cites_later_message(decision, cancelled)
        if not (is_sourced and is_asked_for(cancelled)) and not is_wanted_again(cancelled):
            raise RethreadError(
                f"{decision.target!r} looks like {cancelled.name!r}, which is cancelled "
                f"({reference(cancelled.latest)}), and no cited message clearly asks for it. {_advice(decision)}"
            )
    for cancelled in ledger.cancelled_in(decision.text):
        if not is_asked_for(cancelled) and not is_wanted_again(cancelled):
            raise RethreadError(
                f"`text` speaks of {cancelled.name!r}, which is cancelled ({reference(cancelled.latest)}). "
                "If this is other work, give the user's message that asks for it as `source`, or leave those words out."
            )


def _invents_number(wording: str, rule: Entry, exchange: Exchange) -> bool:
    """Whether it replaces one of the rule's numbers with one that the user neither gave nor was asked about."""
    old, new, said = (
        set(re.findall(r"\d+", text)) for text in (rule.description, wording, f"{exchange.before} {exchange.message}")
    )
    return bool(old - new and new - old - said)


def _is_in_view(ledger: Ledger, entry: Entry, citation: Citation) -> bool:
    """Whether "that" would mean this entry: the user has just decided on it, and on no other of its sort since."""
    events = (other.last(entry.latest.kind) for other in ledger.entries())
    rivals = (event for event in events if event and event.id != entry.latest.id)
    if entry.latest.source_item:  # one message can cancel several goals
        rivals = (event for event in rivals if event.source_item != entry.latest.source_item)
    return message_behind(entry.latest) >= citation.in_view_from and all(
        event.order < entry.latest.order for event in rivals
    )


def _advice(decision: Decision) -> str:
    answer = "give your question and their answer together" if decision.source_words else "give their answer"
    return f"Nothing was recorded. Ask the user about it by name, and if they agree, {answer} as `source`."
