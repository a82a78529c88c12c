"""What is in force, as a pure function of the decisions recorded."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NoReturn

from msgspec.structs import replace

from ...storage.errors import RethreadError, StaleError
from ...storage.records import Decision, EventKind, Item
from .entries import Entries, Entry, Status, cites_later_message, overrules
from .marks import Marks
from .names import is_opposite, is_spelt_alike
from .words import all_words, stems, words_of

CONSTRAINT_KINDS = ("update_constraint", "drop_constraint")
_LABELS: dict[Status, str] = {
    "active": "goal",
    "done": "done, do not redo",
    "deferred": "deferred, wait until asked",
    "cancelled": "CANCELLED, do not resume",
    "binding": "constraint",
    "dropped": "constraint lifted",
}
_CHANGES: dict[EventKind, tuple[str, str]] = {
    "replace_solution": ("approach replaced", "now"),
    "undo_implementation": ("work rolled back", "undone"),
}
_NOTICES_SHOWN = 3
_NOTICES: dict[EventKind, str] = {
    "cancel_goal": "was CANCELLED",
    "defer_goal": "was deferred",
    "replace_solution": "had its approach replaced",
}
# For each kind of event: the statuses it applies to (None is "never recorded"), and the status it leaves.
_TRANSITIONS: dict[EventKind, tuple[set[Status | None], Status]] = {
    "add_goal": ({None, "active"}, "active"),
    "complete_goal": ({"active", "deferred", "done"}, "done"),
    "cancel_goal": ({None, "active", "deferred", "done", "cancelled"}, "cancelled"),
    "defer_goal": ({"active", "deferred"}, "deferred"),
    "restore_goal": ({"cancelled", "deferred", "done"}, "active"),
    "withdraw_cancellation": ({"cancelled"}, "active"),
    "replace_solution": ({"active", "done"}, "active"),
    "undo_implementation": ({"active", "done"}, "active"),
    "update_constraint": ({None, "binding", "dropped"}, "binding"),
    "drop_constraint": ({"binding"}, "dropped"),
}


def reference(decision: Decision) -> str:
    """What opens a decision: the user's message, where one is stored."""
    if decision.source_item:
        return f"#{decision.source_item}"
    if decision.by_user:
        return f"decision {decision.id}, entered by the user"
    return f"decision {decision.id}" + (", as reported by the model" if decision.source_words else "")


class Ledger:
    """Replays what was recorded. What may be recorded is for `authority` to say."""

    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        self._entries: dict[tuple[bool, str], Entry] = {}  # by whether it is a constraint, and its name
        self._goals, self._constraints = Entries(), Entries()
        self._marks = Marks(self._goals)
        self.cited: dict[int, list[Decision]] = {}  # by the id of the message that they cite
        self._replayed: set[str] = set()  # the targets of all events, even of those that were refused
        self.replay(decisions)

    def replay(self, decisions: Iterable[Decision]) -> None:
        """A cited message is as late as it was found to be when the event was recorded.

        Its id cannot show that again: two machines that both add turns to a thread each number their own first.
        """
        for decision in decisions:
            # An event that was sound when recorded may no longer be after a rewind.
            with suppress(RethreadError):
                recorded = self._entries_like(decision).by_name
                is_first = decision.target not in self._replayed and decision.target not in recorded
                self._replayed.add(decision.target)
                applies_to, status = _TRANSITIONS[decision.kind]
                is_checked = bool(decision.source_item)
                if is_first and None not in applies_to:  # the events before it were forgotten
                    if decision.kind != "drop_constraint" and not is_checked:
                        self._check_order(replace(decision, kind="add_goal"), None)
                    self._enter(Entry(decision.target, status), decision)
                else:
                    self.apply(decision, is_checked=is_checked)

    def entries(self, *statuses: Status) -> list[Entry]:
        """Latest change first."""
        return [entry for entry in reversed(self._entries.values()) if not statuses or entry.status in statuses]

    def fully_named(self, decision: Decision) -> Decision:
        return self._entries_like(decision).fully_named(decision)

    def entry_for(self, decision: Decision) -> Entry | None:
        return self._entries_like(decision).entry_for(decision)

    def outcome(self, decision: Decision, *, is_checked: bool = False) -> Entry:
        """The entry as this event would leave it, with the events before it, or a refusal. Nothing changes."""
        entry = self.entry_for(decision)
        applies_to, status = _TRANSITIONS[decision.kind]
        if (entry and entry.status) not in applies_to:
            self._refuse_impossible(decision, entry)
        if not is_checked:
            self._check_order(decision, entry)
        return replace(entry, status=status) if entry else Entry(decision.target, status)

    def apply(self, decision: Decision, *, is_checked: bool = False) -> None:
        self._enter(self.outcome(decision, is_checked=is_checked), decision)

    def adopt(self, entry: Entry) -> None:
        """Take a goal's standing from another ledger."""
        own = self._goals.by_name.get(entry.name) or Entry(entry.name, entry.status)
        known = {event.id for event in own.events}
        for event in entry.events:
            if event.id not in known:
                self._enter(replace(own, status=entry.status), event)

    def called_off_in(self, text: str, item: Item | None = None, *, logical_time: float = math.inf) -> list[Decision]:
        """The events that cancel, defer or replace what an item, or a text written then, shows. Gravest first.

        The message behind an event is not marked by it, nor is what was said after an approach was replaced.
        """
        return self._marks.on(text, item, logical_time)

    def cancelled_like(self, target: str) -> list[Entry]:
        """The cancelled goals whose names hold this one, or are held by it."""
        alike = (*self._goals.containing(stems(target)), *self._goals.within(all_words(target)))
        return [one for one in alike if one.status == "cancelled" and not is_opposite(one.name, words_of(target))]

    def cancelled_in(self, text: str) -> list[Entry]:
        """The cancelled goals, with names of several words, whose words the text holds."""
        named = self._goals.within(all_words(text))
        return [entry for entry in named if entry.status == "cancelled" and len(stems(entry.name)) > 1]

    def _entries_like(self, decision: Decision) -> Entries:
        return self._constraints if decision.kind in CONSTRAINT_KINDS else self._goals

    def _enter(self, entry: Entry, decision: Decision) -> None:
        key = (entry.is_constraint, entry.name)
        self._entries.pop(key, None)
        if decision.kind == "withdraw_cancellation" and entry.is_only_cancelled:  # so it never was a goal
            self._goals.remove(entry.name)
            self._marks.remove(entry.name)
            return
        entry.add(decision)
        self._entries[key] = entry
        self._entries_like(decision).put(entry.name, entry)
        if not entry.is_constraint:
            self._marks.add(entry.name, decision)
        # Naming a goal does not deal with a reversal that stands in the same message.
        if decision.source_item and decision.kind != "add_goal":
            self.cited.setdefault(decision.source_item, []).append(decision)

    def _refuse_impossible(self, decision: Decision, entry: Entry | None) -> NoReturn:
        if decision.by_user:
            state = f"is {entry.status} by now" if entry else "is no longer recorded"
            raise StaleError(f"Nothing changed, because {decision.target!r} {state}.")
        if entry is None:
            is_constraint = decision.kind in CONSTRAINT_KINDS
            noun, first = ("constraint", "update_constraint") if is_constraint else ("goal", "add_goal")
            raise RethreadError(
                f"No {noun} is named {decision.target!r}. Recorded: {self._entries_like(decision).listed() or 'none'}. "
                f"Ask the user which is meant, or record it first with {first}."
            )
        way_back = " If the user wants it again, use restore_goal and cite that message."
        raise RethreadError(
            f"{decision.kind} does not apply: {standing(entry)}."
            + (way_back if entry.status in _TRANSITIONS["restore_goal"][0] else "")
        )

    def _check_order(self, decision: Decision, entry: Entry | None) -> None:
        """Only the user, speaking later, brings back a cancelled goal or lifts a constraint."""
        if entry and overrules(decision, entry):
            is_rewording = decision.kind == "update_constraint" and _cite_the_same(decision, entry.sourced[-1])
            if not is_rewording and not cites_later_message(decision, entry):
                raise RethreadError(
                    f"{standing(entry)}, and only a later message from the user changes that. "
                    "Give its #id or words as `source`; if there is none, ask."
                )
        elif entry is None and decision.kind == "add_goal":
            for cancelled in self.cancelled_like(decision.target):
                latest_message = cancelled.latest_message["cancel_goal"]
                by_same_message = decision.source_item == cancelled.latest.source_item == latest_message
                is_allowed = by_same_message or cites_later_message(decision, cancelled)
                if not is_allowed and is_spelt_alike(decision.target, cancelled.name):
                    raise RethreadError(
                        f"{decision.target!r} looks like {cancelled.name!r}, which is cancelled "
                        f"({reference(cancelled.latest)}). If the user asked for it since, give that "
                        "message's #id or words as `source`; otherwise leave it."
                    )


def _cite_the_same(decision: Decision, earlier: Decision) -> bool:
    sources = (decision.source_item, decision.source_words)
    return not earlier.by_user and sources == (earlier.source_item, earlier.source_words)


def standing(entry: Entry) -> str:
    return f"{entry.name!r} is {entry.status} ({reference(entry.latest)})"


def describe(entry: Entry) -> tuple[str, str]:
    """A label in our words, and the recorded text that goes with it."""
    latest = entry.latest
    label = f"{_LABELS[entry.status]} ({reference(latest)})"
    detail = entry.description if entry.status in ("active", "binding") else "" if entry.is_constraint else latest.text
    if entry.status == "active" and (changes := [event for kind in _CHANGES if (event := entry.last(kind))]):
        changes.sort(key=lambda event: event.order, reverse=True)
        label = "goal stands, " + "; ".join(f"{_CHANGES[event.kind][0]} ({reference(event)})" for event in changes)
        texts = [f"{_CHANGES[event.kind][1]}: {event.text}" for event in changes if event.text]
        detail = "; ".join(filter(None, [*texts, "before that: " * entry.is_description_outdated + detail]))
    text = f"{entry.name}: {detail}" if detail else entry.name
    return label, (f"{text} (user: {latest.source_words})" if latest.source_words else text)


def what_was_called_off(events: Sequence[Decision]) -> str:
    notices = [f"{event.target!r} {_NOTICES[event.kind]} ({reference(event)})" for event in events[:_NOTICES_SHOWN]]
    more = f"; and {len(events) - len(notices)} more" if events[_NOTICES_SHOWN:] else ""
    return "; ".join(notices) + more


def notice_of(events: Sequence[Decision]) -> str:
    """What to show beside a text whose work these events called off; empty if there are none."""
    return f"[{what_was_called_off(events)}]" if events else ""


def flag_summary(summary: str, ledger: Ledger) -> str:
    """Mark the lines of a summary that speak of work called off."""
    marked = ((line, notice_of(ledger.called_off_in(line))) for line in summary.split("\n"))
    return "\n".join(f"{line} {notice}" if notice else line for line, notice in marked)
