"""What is in force, as a pure function of the decisions recorded."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal, NoReturn

from msgspec import Struct
from msgspec.structs import replace

from ..storage.errors import RethreadError
from ..storage.records import Decision, DecisionKind, Item
from .words import holds, stems

Status = Literal["active", "done", "deferred", "cancelled", "binding", "dropped"]

CONSTRAINT_KINDS = ("update_constraint", "drop_constraint")
_CANDIDATES_SHOWN = 12
_NOTICES_SHOWN = 3
_NOTICES: dict[DecisionKind, str] = {
    "cancel_goal": "was CANCELLED",
    "defer_goal": "was deferred",
    "replace_solution": "had its approach replaced",
}
# For each kind of event: the statuses it applies to (None is "never recorded"), and the status it leaves.
_TRANSITIONS: dict[DecisionKind, tuple[set[Status | None], Status]] = {
    "add_goal": ({None, "active"}, "active"),
    "complete_goal": ({"active", "deferred", "done"}, "done"),
    "cancel_goal": ({None, "active", "deferred", "done", "cancelled"}, "cancelled"),
    "defer_goal": ({"active", "deferred"}, "deferred"),
    "restore_goal": ({"cancelled", "deferred", "done"}, "active"),
    "replace_solution": ({"active", "done"}, "active"),
    "undo_implementation": ({"active", "done"}, "active"),
    "update_constraint": ({None, "binding", "dropped"}, "binding"),
    "drop_constraint": ({"binding"}, "dropped"),
}


class Entry(Struct, frozen=True):
    """A goal or a constraint."""

    name: str
    status: Status
    events: tuple[Decision, ...]

    @property
    def is_constraint(self) -> bool:
        return self.status in ("binding", "dropped")

    @property
    def latest(self) -> Decision:
        return self.events[-1]

    def last(self, *kinds: DecisionKind) -> Decision | None:
        return next((event for event in reversed(self.events) if event.kind in kinds), None)

    @property
    def description(self) -> str:
        defining = (event for event in reversed(self.events) if event.kind in ("add_goal", "update_constraint"))
        return next((event.text for event in defining if event.text), "")


def reference(decision: Decision) -> str:
    """What opens a decision: the user's message, where one is stored."""
    if decision.source_item:
        return f"#{decision.source_item}"
    if decision.by_user:
        return f"decision {decision.id}, entered by the user"
    return f"decision {decision.id}" + (", as reported by the model" if decision.source_words else "")


class Ledger:
    def __init__(self, decisions: Iterable[Decision] = ()) -> None:
        self._entries: dict[tuple[bool, frozenset[str]], Entry] = {}
        self.cited: dict[int, list[Decision]] = {}  # by the id of the message that they cite
        for decision in decisions:
            # An event that was sound when recorded can lose its footing to a rewind.
            with suppress(RethreadError):
                self.apply(decision)

    def entries(self, *statuses: Status) -> list[Entry]:
        """Latest change first."""
        return [entry for entry in reversed(self._entries.values()) if not statuses or entry.status in statuses]

    def fully_named(self, decision: Decision) -> Decision:
        """As it is stored, so that replaying it never depends on what else is recorded."""
        if (entry := self._entry_for(decision)) is None:
            return decision
        is_short = stems(decision.target) < stems(entry.name)
        return replace(decision, target=entry.name, short_name=decision.target if is_short else "")

    def apply(self, decision: Decision) -> Entry:
        """The entry after this event, or a refusal that leaves the ledger as it was."""
        entry = self._entry_for(decision)
        applies_to, status = _TRANSITIONS[decision.kind]
        if (entry and entry.status) not in applies_to:
            self._refuse_impossible(decision, entry)
        self._check_authority(decision, entry)
        if entry is None:
            entry = Entry(decision.target, status, ())
        key = (entry.is_constraint, stems(entry.name))
        self._entries.pop(key, None)
        self._entries[key] = entry = replace(entry, status=status, events=(*entry.events, decision))
        # Naming a goal does not deal with a reversal that stands in the same message.
        if decision.source_item and decision.kind != "add_goal":
            self.cited.setdefault(decision.source_item, []).append(decision)
        return entry

    def called_off_in(self, text: str, item: Item | None = None, *, at: float = math.inf) -> list[Decision]:
        """The events that cancel, defer or replace what an item, or a text written `at`, shows. Gravest first.

        The message behind an event is not marked by it, nor is what was said after an approach was replaced.
        """
        found = []
        for entry in self.entries():
            event = entry.latest if entry.status in ("cancelled", "deferred") else entry.last("replace_solution")
            if event is None or (item and item.id == event.source_item):
                continue
            is_older = item.id <= (event.source_item or event.after_item) if item else at < event.at
            if event.kind == "replace_solution" and not is_older:
                continue
            is_source = item and any(earlier.source_item == item.id for earlier in entry.events)
            if is_source or holds(text, self._telling_words(entry, event)):
                found.append(replace(event, target=entry.name))
        return sorted(found, key=lambda event: list(_NOTICES).index(event.kind))

    def _telling_words(self, entry: Entry, event: Decision) -> frozenset[str]:
        """Those of the event's short name, unless it is a single word or another goal has them too."""
        short = stems(event.short_name)
        others = (other for other in self._entries.values() if other is not entry and not other.is_constraint)
        is_telling = len(short) > 1 and not any(short <= stems(other.name) for other in others)
        return short if is_telling else stems(entry.name)

    def _entry_for(self, decision: Decision) -> Entry | None:
        is_constraint, words = decision.kind in CONSTRAINT_KINDS, stems(decision.target)
        if not words:
            subject = "That" if decision.by_user else "`target`"
            raise RethreadError(f'{subject} must be a short name with a word in it, such as "redis cache".')
        if exact := self._entries.get((is_constraint, words)):
            return exact
        if decision.kind in ("add_goal", "update_constraint"):
            return None
        peers = [entry for entry in self.entries() if entry.is_constraint == is_constraint]
        fuller = [entry for entry in peers if words < stems(entry.name)]
        if len(fuller) == 1:
            return fuller[0]
        # A longer name may be the same goal or a part of it, and only the user knows.
        if candidates := fuller or [e for e in peers if stems(e.name) < words and e.status != "cancelled"]:
            advice = "Use" if decision.by_user else "Ask the user which, then use"
            raise RethreadError(
                f"{decision.target!r} is ambiguous. It could mean: {_listed(candidates)}. "
                f"{advice} the exact name; if it is none of them, record it under other words."
            )
        return None

    def _refuse_impossible(self, decision: Decision, entry: Entry | None) -> NoReturn:
        if decision.by_user:  # who is offered only what was possible
            state = f"is {entry.status} by now" if entry else "is no longer recorded"
            raise RethreadError(f"{decision.target!r} {state}. Reload the page.")
        if entry is None:
            is_constraint = decision.kind in CONSTRAINT_KINDS
            peers = [entry for entry in self.entries() if entry.is_constraint == is_constraint]
            noun, first = ("constraint", "update_constraint") if is_constraint else ("goal", "add_goal")
            raise RethreadError(
                f"No {noun} is named {decision.target!r}. Recorded: {_listed(peers) or 'none'}. "
                f"Ask the user which is meant, or record it first with {first}."
            )
        way_back = " If the user wants it again, use restore_goal and cite that message."
        raise RethreadError(
            f"{decision.kind} does not apply: {entry.name!r} is {entry.status} ({reference(entry.latest)})."
            + (way_back if entry.status in _TRANSITIONS["restore_goal"][0] else "")
        )

    def _check_authority(self, decision: Decision, entry: Entry | None) -> None:
        """Only the user, speaking later, brings back a cancelled goal or lifts a constraint."""
        if entry and _overrules(decision, entry):
            if not _cites_later_message(decision, entry):
                raise RethreadError(
                    f"{entry.name!r} is {entry.status} ({reference(entry.latest)}), and only a later message "
                    "from the user changes that. Give its #id or words as `source`; if there is none, ask."
                )
        elif entry is None and decision.kind == "add_goal":
            words = stems(decision.target)
            for cancelled in self.entries("cancelled"):
                name = stems(cancelled.name)
                renames = words < name or holds(decision.target, name)
                if not renames and len(name) > 1 and not _has_source(decision) and holds(decision.text, name):
                    raise RethreadError(
                        f"`text` speaks of {cancelled.name!r}, which is cancelled ({reference(cancelled.latest)}). "
                        "If this is other work, give the user's message as `source`, or leave those words out."
                    )
                by_same_message = decision.source_item and decision.source_item == cancelled.latest.source_item
                if renames and not by_same_message and not _cites_later_message(decision, cancelled):
                    raise RethreadError(
                        f"{decision.target!r} looks like {cancelled.name!r}, which is cancelled "
                        f"({reference(cancelled.latest)}). If the user asked for it since, give that "
                        "message's #id or words as `source`; otherwise leave it."
                    )


def _has_source(decision: Decision) -> bool:
    return bool(decision.source_item or decision.source_words or decision.by_user)


def _overrules(decision: Decision, entry: Entry) -> bool:
    if decision.kind == "update_constraint" and entry.status == "binding":
        # New wording can lift a rule as surely as dropping it, unless it rests on the same message.
        latest = next(filter(_has_source, reversed(entry.events)), None)
        if latest is None or decision.text in ("", entry.description):
            return False
        cites_the_same = decision.source_item == latest.source_item and decision.source_words == latest.source_words
        return latest.by_user or not cites_the_same
    return (decision.kind, entry.status) in (("restore_goal", "cancelled"), ("drop_constraint", "binding"))


def _cites_later_message(decision: Decision, entry: Entry) -> bool:
    if decision.by_user:
        return True
    if decision.source_item:
        # An event with no source was prompted by some message that stood when it was recorded.
        deciding = (event for event in entry.events if event.kind == entry.latest.kind)
        return decision.source_item > max(event.source_item or event.after_item for event in deciding)
    words = stems(decision.source_words or "")
    return bool(words) and all(words != stems(event.source_words or "") for event in entry.events)


def _listed(entries: list[Entry]) -> str:
    names = [f"{entry.name!r} ({entry.status})" for entry in entries[:_CANDIDATES_SHOWN]]
    more = len(entries) - len(names)
    return ", ".join(names) + (f" and {more} more" if more else "")


def describe(entry: Entry) -> tuple[str, str]:
    """A label in our words, and the recorded text that goes with it."""
    label, text = _describe_status(entry)
    words = entry.latest.source_words
    return label, (f"{text} (user: {words})" if words else text)


def _describe_status(entry: Entry) -> tuple[str, str]:
    latest = entry.latest
    where = reference(latest)
    match entry.status:
        case "cancelled":
            return f"CANCELLED, do not resume ({where})", _joined(entry.name, latest.text)
        case "deferred":
            return f"deferred, wait until asked ({where})", _joined(entry.name, latest.text)
        case "done":
            return f"done, do not redo ({where})", _joined(entry.name, latest.text)
        case "dropped":
            return f"constraint lifted ({where})", entry.name
        case "binding":
            return f"constraint ({where})", _joined(entry.name, entry.description)
        case "active":
            changes = [event for kind in _CHANGES if (event := entry.last(kind))]
            changes.sort(key=lambda event: event.id, reverse=True)
            label = "; ".join(f"{_CHANGES[event.kind][0]} ({reference(event)})" for event in changes)
            texts = [f"{_CHANGES[event.kind][1]}: {event.text}" for event in changes if event.text]
            text = _joined(entry.name, "; ".join(filter(None, [*texts, entry.description])))
            return (f"goal stands, {label}" if changes else f"goal ({where})"), text


_CHANGES: dict[DecisionKind, tuple[str, str]] = {
    "replace_solution": ("approach replaced", "now"),
    "undo_implementation": ("work rolled back", "undone"),
}


def _joined(name: str, text: str) -> str:
    return f"{name}: {text}" if text else name


def notice_of(events: Sequence[Decision]) -> str:
    """What to show beside a text whose work these events called off; empty if there are none."""
    notices = [f"{event.target!r} {_NOTICES[event.kind]} ({reference(event)})" for event in events[:_NOTICES_SHOWN]]
    more = f"; and {len(events) - len(notices)} more" if events[_NOTICES_SHOWN:] else ""
    return f"[{'; '.join(notices)}{more}]" if notices else ""


def flag_summary(summary: str, ledger: Ledger) -> str:
    """Mark the lines of a summary that speak of work called off, and its top if no one line does."""
    lines = summary.split("\n")
    found = [ledger.called_off_in(line) for line in lines]
    flagged = {event for events in found for event in events}
    scattered = [event for event in ledger.called_off_in(summary) if event not in flagged]
    marked = [f"{line} {notice_of(events)}" if events else line for line, events in zip(lines, found, strict=True)]
    return "\n".join([notice_of(scattered), *marked] if scattered else marked)
