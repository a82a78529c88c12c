"""Which texts show work that was called off."""

from collections import defaultdict

from msgspec.structs import replace

from ...storage.records import Decision, Item
from .entries import Entries, Entry, message_behind
from .mentions import Closeness, mentions
from .names import NameIndex
from .words import all_words, stems

_GRAVEST_FIRST = ("cancel_goal", "defer_goal", "replace_solution")
_ANSWER_WITHIN = 3  # items of its request, which leaves room for thinking
_ONE_TOPIC = 600  # bytes; a longer message touches on many things


class Marks:
    def __init__(self, goals: Entries) -> None:
        self._goals = goals
        self._called_off = NameIndex[str]()  # the full name, by each name under which a goal was ever called off
        self._citing: dict[int, set[str]] = defaultdict(set)  # the goals that cite each message

    def add(self, name: str, event: Decision) -> None:
        if event.source_item:
            self._citing[event.source_item].add(name)
        if event.kind in _GRAVEST_FIRST:
            self._called_off.put(name, name)
            if event.short_name and event.short_name not in self._called_off.by_name:
                self._called_off.put(event.short_name, name)

    def remove(self, name: str) -> None:
        """A goal that cites no message."""
        for called in [called for called, full in self._called_off.by_name.items() if full == name]:
            self._called_off.remove(called)

    def on(self, text: str, item: Item | None, logical_time: float) -> list[Decision]:
        if not self._called_off.by_name:
            return []
        words = all_words(text)
        cited = self._cited_with(item, words) if item else set()
        found = []
        for name in cited.union(self._called_off.within(words)):
            entry = self._goals.by_name[name]
            is_off = entry.status in ("cancelled", "deferred")
            event = entry.latest if is_off else next(reversed(entry.replacements), None)
            if event is None or (item and item.id == event.source_item):
                continue
            is_older = item.id <= message_behind(event) if item else logical_time < event.logical_time
            if event.kind == "replace_solution" and not is_older:
                continue
            if name in cited or self._is_shown(entry, event, text, _closeness(entry, item, is_older)):
                found.append(replace(event, target=name))
        found.sort(key=lambda event: event.order, reverse=True)
        return sorted(found, key=lambda event: _GRAVEST_FIRST.index(event.kind))

    def _cited_with(self, item: Item, words: frozenset[str]) -> set[str]:
        """The goals that cite this message, or whose request it answers."""
        names = set(self._citing.get(item.id, ()))
        if (item.role, item.kind) == ("assistant", "message"):
            for request in range(item.id - _ANSWER_WITHIN, item.id):
                for name in self._citing.get(request, ()):
                    first = self._goals.by_name[name].events[0]
                    is_request = (first.kind, first.source_item) == ("add_goal", request)
                    if is_request and first.thread_id == item.thread_id and stems(name) & words:
                        names.add(name)
        return names

    def _is_shown(self, entry: Entry, event: Decision, text: str, closeness: Closeness) -> bool:
        """Not where the text speaks of other work, whose name only includes this one."""
        words, short = stems(entry.name), stems(event.short_name)
        is_unique = len(short) > 1 and len(self._goals.containing(short)) == 1
        if not mentions(text, event.short_name if is_unique else entry.name, closeness):
            return False
        for other in self._goals.within(all_words(text)):
            is_apart = words < stems(other.name) and (len(words) == 1 or other.events[0].order > event.order)
            if is_apart and other.status in ("active", "done") and mentions(text, other.name):
                return False
        return True


def _closeness(entry: Entry, item: Item | None, is_older: bool) -> Closeness:
    """A goal's request and plan came before it had a name. Older items, and later requests, are likely other work."""
    if item is None:
        return "close"
    first = entry.events[0]
    request = first.source_item if first.kind == "add_goal" else None
    is_short = is_older and item.kind == "message" and item.size <= _ONE_TOPIC
    if (item.role, item.kind) != ("user", "message"):
        if request and item.id < request - _ANSWER_WITHIN:
            return "phrase"
        return "near" if is_short else "close"
    if not is_older:
        return "phrase"
    if request:
        return "near" if item.id > request else "close"
    return "anywhere" if is_short else "near"
