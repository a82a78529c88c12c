"""The ledger's goals and constraints, and which of them a name means."""

from collections import defaultdict
from collections.abc import Iterable, Set
from itertools import islice
from typing import Literal, NoReturn

from msgspec import Struct
from msgspec.structs import replace

from ...storage.errors import RethreadError
from ...storage.records import Decision, DecisionKind
from .names import NameIndex, is_opposite, is_spelt_alike
from .words import ordered_stems, stems, words_of

Status = Literal["active", "done", "deferred", "cancelled", "binding", "dropped"]

_DEFINING_KINDS = ("add_goal", "update_constraint")
_CANDIDATES_SHOWN = 12
_REVERSING = "remove delete drop disable revert undo stop hide no not don dont without 删 除 禁 停 撤 关 不"


class Entry(Struct, frozen=True):
    """A goal or a constraint."""

    name: str
    status: Status
    events: list[Decision]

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
        defining = (event for event in reversed(self.events) if event.kind in _DEFINING_KINDS)
        return next((event.text for event in defining if event.text), "")


class History(Struct):
    """What an entry's events add up to, so that no later event need go through them again."""

    prompts: dict[DecisionKind, int] = {}  # the latest message behind each kind of event
    reported: set[frozenset[str]] = set()  # the user's words, as reported by the model
    sourced: Decision | None = None  # the latest event with the user's word behind it
    replacement: Decision | None = None

    def add(self, event: Decision) -> None:
        self.prompts[event.kind] = max(self.prompts.get(event.kind, 0), prompt_of(event))
        if event.source_words:
            self.reported.add(stems(event.source_words))
        if event.source_item or event.source_words or event.by_user:
            self.sourced = event
        if event.kind == "replace_solution":
            self.replacement = event


def prompt_of(event: Decision) -> int:
    """An event with no source was prompted by some message that stood when it was recorded."""
    return event.source_item or event.after_item


class Entries:
    """Either the goals or the constraints."""

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._names = NameIndex()
        self.histories: dict[str, History] = defaultdict(History)

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name]

    def get(self, name: str) -> Entry | None:
        return self._entries.get(name)

    def put(self, entry: Entry) -> None:
        self._entries[entry.name] = entry
        self._names.add(entry.name)
        self.histories[entry.name].add(entry.latest)

    def listed(self) -> str:
        return _listed(reversed(self._entries.values()), len(self._entries))

    def holding(self, words: frozenset[str]) -> list[Entry]:
        """Those whose names have all of these words, newest first."""
        return [self._entries[name] for name in reversed(self._names.holding(words))]

    def within(self, words: Set[str]) -> list[Entry]:
        """Those whose names have no words but these."""
        return [self._entries[name] for name in self._names.within(words)]

    def fully_named(self, decision: Decision) -> Decision:
        """As it is stored, so that replaying it never depends on what else is recorded."""
        target, words = decision.target, _stems_of(decision)
        fuller = self.holding(words)
        related = [entry for entry in fuller if not is_opposite(entry.name, words_of(target))]
        if same := [entry for entry in related if ordered_stems(entry.name) == ordered_stems(target)]:
            return decision if self.get(decision.target) else replace(decision, target=same[0].name)
        if decision.kind in _DEFINING_KINDS:
            candidates = [entry for entry in related if stems(entry.name) == words]
        elif len(related) == 1 and _is_short_for(target, related[0].name) and not _reverses(related[0], target):
            return replace(decision, target=related[0].name, short_name=target)
        else:
            candidates = fuller or self._shorter(words)
        if candidates:
            _refuse_ambiguous(decision, candidates)
        return decision

    def entry_for(self, decision: Decision) -> Entry | None:
        """The name differs from the entry's only where a rewind or a hand-over changed what came before the event."""
        if exact := self.get(decision.target):
            return exact
        target, words = decision.target, _stems_of(decision)
        fuller = [entry for entry in self.holding(words) if not is_opposite(entry.name, words_of(target))]
        if same := [entry for entry in fuller if stems(entry.name) == words and is_spelt_alike(entry.name, target)]:
            return same[0]
        if decision.kind in _DEFINING_KINDS:
            return None
        fuller = [entry for entry in fuller if stems(entry.name) != words]
        if len(fuller) == 1:
            return fuller[0]
        if candidates := fuller or self._shorter(words):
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
