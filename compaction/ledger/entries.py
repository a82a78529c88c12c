"""The ledger's goals and constraints, and which of them a name means."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal, NoReturn

from msgspec import Struct
from msgspec.structs import replace

from ...storage.errors import RethreadError
from ...storage.records import Decision, EventKind
from .names import NameIndex, is_opposite, is_spelt_alike
from .words import ordered_stems, stems, words_of

Status = Literal["active", "done", "deferred", "cancelled", "binding", "dropped"]

_DEFINING_KINDS = ("add_goal", "update_constraint")
_CANDIDATES_SHOWN = 12
_REVERSING = "remove delete drop disable revert undo stop hide no not don dont without 删 除 禁 停 撤 关 不"


class Entry(Struct, frozen=True):
    """A goal or a constraint. Its copies with another status share all else."""

    name: str
    status: Status
    events: list[Decision] = []
    # What the events add up to, so that no later event need go through them again.
    latest_message: dict[EventKind, int] = {}  # behind each kind of event
    reported_words: set[frozenset[str]] = set()  # the user's, as reported by the model
    sourced: list[Decision] = []  # the events with the user's word behind them
    replacements: list[Decision] = []

    def add(self, event: Decision) -> None:
        self.events.append(event)
        self.latest_message[event.kind] = max(self.latest_message.get(event.kind, 0), message_behind(event))
        if event.source_words:
            self.reported_words.add(stems(event.source_words))
        if event.source_item or event.source_words or event.by_user:
            self.sourced.append(event)
        if event.kind == "replace_solution":
            self.replacements.append(event)

    @property
    def is_constraint(self) -> bool:
        return self.status in ("binding", "dropped")

    @property
    def latest(self) -> Decision:
        return self.events[-1]

    @property
    def is_only_cancelled(self) -> bool:
        """In person, with no other record of the work."""
        return all(event.kind == "cancel_goal" and event.by_user for event in self.events)

    def last(self, *kinds: EventKind) -> Decision | None:
        return next((event for event in reversed(self.events) if event.kind in kinds), None)

    @property
    def description(self) -> str:
        defining = (event for event in reversed(self.events) if event.kind in _DEFINING_KINDS)
        return next((event.text for event in defining if event.text), "")

    @property
    def outdated(self) -> list[Decision]:
        """The events whose words tell of an approach that has since been replaced."""
        earlier = self.events[: self.events.index(self.replacements[-1])] if self.replacements else []
        return [event for event in earlier if event.text and event.kind in ("add_goal", "replace_solution")]

    @property
    def is_description_outdated(self) -> bool:
        return any(event.text == self.description for event in self.outdated)


def message_behind(event: Decision) -> int:
    """An event with no source was prompted by some message that stood when it was recorded."""
    return event.source_item or event.after_item


def cites_later_message(decision: Decision, entry: Entry) -> bool:
    if decision.by_user:
        return True
    if decision.source_item:
        return decision.source_item > entry.latest_message[entry.latest.kind]
    words = stems(decision.source_words or "")
    return bool(words) and words not in entry.reported_words


def overrules(decision: Decision, entry: Entry) -> bool:
    """Whether it goes against what the user decided."""
    if decision.kind == "update_constraint" and entry.status == "binding":
        return bool(entry.sourced) and decision.text not in ("", entry.description)
    return (decision.kind, entry.status) in (("restore_goal", "cancelled"), ("drop_constraint", "binding"))


class Entries(NameIndex[Entry]):
    """Either the goals or the constraints."""

    def listed(self) -> str:
        return _listed(reversed(self.by_name.values()), len(self.by_name))

    def fully_named(self, decision: Decision) -> Decision:
        """As it is stored, so that replaying it never depends on what else is recorded."""
        target, words = decision.target, _stems_of(decision)
        longer = self.containing(words)
        related = [entry for entry in longer if not is_opposite(entry.name, words_of(target))]
        if same := [entry for entry in related if ordered_stems(entry.name) == ordered_stems(target)]:
            return decision if target in self.by_name else replace(decision, target=same[0].name)
        if decision.kind in _DEFINING_KINDS:
            candidates = [entry for entry in related if stems(entry.name) == words]
        elif len(related) == 1 and _is_short_for(target, related[0].name) and not _reverses(related[0], target):
            return replace(decision, target=related[0].name, short_name=target)
        else:
            candidates = longer or self._shorter(words)
        if candidates:
            _refuse_ambiguous(decision, candidates)
        return decision

    def entry_for(self, decision: Decision) -> Entry | None:
        """The name differs from the entry's only where a rewind or a hand-over changed what came before the event."""
        if exact := self.by_name.get(decision.target):
            return exact
        target, words = decision.target, _stems_of(decision)
        longer = [entry for entry in self.containing(words) if not is_opposite(entry.name, words_of(target))]
        if same := [entry for entry in longer if stems(entry.name) == words and is_spelt_alike(entry.name, target)]:
            return same[0]
        if decision.kind in _DEFINING_KINDS:
            return None
        longer = [entry for entry in longer if stems(entry.name) != words]
        if len(longer) == 1:
            return longer[0]
        if candidates := longer or self._shorter(words):
            _refuse_ambiguous(decision, candidates)
        return None

    def _shorter(self, words: frozenset[str]) -> list[Entry]:
        """A longer name may be the same goal or a part of it, and only the user knows."""
        return [entry for entry in self.within(words) if entry.status != "cancelled" and stems(entry.name) != words]


def _stems_of(decision: Decision) -> frozenset[str]:
    if words := stems(decision.target):
        return words
    subject = "That" if decision.by_user else "`target`"
    raise RethreadError(f'{subject} must be a short name with a word in it, such as "redis cache".')


def _is_short_for(target: str, name: str) -> bool:
    """Whether it leaves out only the name's middle, or a word that qualifies it, as of "quarterly PDF report"."""
    short, full = ordered_stems(target), ordered_stems(name)
    is_compound = len(words_of(name)) == len(full)  # whose end says what the thing is
    is_its_end = is_compound and 2 * len(short) > len(full) and full[-len(short) :] == short
    return len(short) < len(full) and (is_its_end or {full[0], full[-1]} <= {*short})


def _reverses(entry: Entry, target: str) -> bool:
    """Whoever cancels "dark mode" wants "remove dark mode" done. A rule is named for what it forbids."""
    return not entry.is_constraint and bool(stems(_REVERSING) & stems(entry.name) - stems(target))


def _refuse_ambiguous(decision: Decision, candidates: list[Entry]) -> NoReturn:
    advice = "Use the exact name" if decision.by_user else "Use the exact name, and ask the user if unsure"
    can_add = decision.kind == "cancel_goal" and not decision.by_user
    otherwise = "add it with add_goal first" if can_add else "record it under other words"
    raise RethreadError(
        f"{decision.target!r} is ambiguous, so nothing was recorded. "
        f"It could mean: {_listed(candidates, len(candidates))}. {advice}. If it is none of them, {otherwise}."
    )


def _listed(entries: Iterable[Entry], count: int) -> str:
    names = [f"{entry.name!r} ({entry.status})" for entry in islice(entries, _CANDIDATES_SHOWN)]
    more = count - len(names)
    return ", ".join(names) + (f" and {more} more" if more else "")
