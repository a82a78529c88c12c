"""A project's rules: what is in force, and which of the user's words make one.

A rule steers every later conversation, so its text is never a model's. It is whole sentences that the user typed.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.forgetting.removal import FORGOTTEN
from ...storage.records import Decision, Item
from ..text import shorten
from .consent import Exchange
from .words import has_all, quotes, stems

RuleStatus = Literal["binding", "proposed", "lifted"]

_CANDIDATES_SHOWN = 8
_PASTED = re.compile(r"(?s:```.*?(?:```|\Z))|(?m:^\s*>.*)")
_LIST_MARK = r"[ \t]*(?:[-*•]|\d+[.)])\s"
# A lone line break ends nothing, since the line before it may end in "never".
_SENTENCE_END = re.compile(
    rf"(?<=[.!?])(?<!\d\.)(?<!\.\w\.)\s+|(?<=\d\.)(?<!^\d\.)\s+|(?<=[。！？])|\n\s*\n|\n(?={_LIST_MARK})", re.MULTILINE
)


class Rule(Struct, frozen=True):
    id: str
    status: RuleStatus
    worded: Decision  # the event that gave it its text
    events: list[Decision]

    @property
    def text(self) -> str:
        return self.worded.text

    @property
    def name(self) -> str:
        """What the model called it, if anything. It is for finding the rule, and is shown nowhere."""
        return self.worded.short_name

    @property
    def latest(self) -> Decision:
        return self.events[-1]

    def was_lifted_since(self, at: float) -> bool:
        """A proposal that was declined never held, and its words may not be the user's."""
        has_held = any(event.kind == "update_constraint" and not event.proposed for event in self.events)
        return self.status == "lifted" and self.latest.at >= at and has_held


def rules_from(events: Iterable[Decision]) -> list[Rule]:
    """Latest change first. A rule whose words were forgotten is left out."""
    by_id: dict[str, list[Decision]] = {}
    for event in events:
        by_id[event.target] = by_id.pop(event.target, [])
        by_id[event.target].append(event)
    rules = []
    for rule_id, own in reversed(by_id.items()):
        worded = next((event for event in reversed(own) if event.text), None)
        if worded and worded.text != FORGOTTEN:
            status = "lifted" if own[-1].kind == "drop_constraint" else "proposed" if own[-1].proposed else "binding"
            rules.append(Rule(rule_id, status, worded, own))
    return rules


def rule_meant(rules: Sequence[Rule], words: str) -> Rule:
    """The one with that id or name, else the only one that has all of these words. Those not lifted come first."""
    wanted, standing = stems(words), [rule for rule in rules if rule.status != "lifted"]
    found = [rule for rule in rules if rule.id == words.strip()]
    for some in (standing, rules):
        found = found or [rule for rule in some if wanted and wanted in (stems(rule.name), stems(rule.text))]
        found = found or [rule for rule in some if has_all(f"{rule.name} {rule.text}", wanted)]
    if len(found) == 1:
        return found[0]
    listed = "; ".join(f"{one.id} {shorten(one.text, 100)!r}" for one in (found or standing)[:_CANDIDATES_SHOWN])
    advice = f" Give the id of one: {listed}" if listed else ""
    raise RethreadError(
        f"{'Several rules of this project match' if found else 'No rule of this project matches'} "
        f"{shorten(words, 120)!r}, so nothing changed.{advice}"
    )


def is_lifted_by(exchange: Exchange, rule: Rule, called: str, *, in_view: bool) -> bool:
    """A short name counts only beside the word "rule": "skip the migrations" is about today's work."""
    names = [rule.text]
    if exchange.mentions_a_rule():
        names += filter(None, (rule.name, called if has_all(rule.text, stems(called)) else ""))
    # Where it is quoted, its own "never" or full stop would be misread, so its id stands in.
    quoted = re.compile(rf"""[:：]? ?["“']?{re.escape(rule.text.rstrip(".!。！"))}[.!。！]?["”']?""", re.IGNORECASE)
    by_id = Exchange(*(quoted.sub(f" {rule.id} ", text) for text in (exchange.message, exchange.before)))
    return any(exchange.lifts(name, rule.text, in_view=in_view) for name in names) or (
        by_id.mentions_a_rule() and by_id.lifts(rule.id, "")
    )


def is_replaced_by(message: Item, rule: Rule) -> bool:
    """Sharing a name is not enough, or a second rule about migrations would silently end the first."""
    exchange = Exchange(message.text)
    return (message.ruling_strength > 0 and exchange.speaks_of("", rule.text)) or exchange.lifts(rule.text, rule.text)


def sentences_with(message: str, phrase: str) -> str:
    """The whole sentences in which the user wrote a phrase, since "push to main" may follow "never". Else empty."""
    sentences = [one for one in _SENTENCE_END.split(_PASTED.sub("\n\n", message)) if one.strip()]
    if not quotes(" ".join(sentences), phrase):
        return ""
    end = _fewest(len(sentences), lambda count: quotes(" ".join(sentences[:count]), phrase))
    start = end - _fewest(end, lambda count: quotes(" ".join(sentences[end - count : end]), phrase))
    # A heading such as "Never do these:" belongs to each item of its list.
    before = (one for one in reversed(sentences[:start]) if not re.match(_LIST_MARK, one))
    heading = next(before, "").strip()
    is_headed = heading.endswith((":", "："))
    return " ".join(" ".join([*[heading] * is_headed, *sentences[start:end]]).split())


def _fewest(most: int, is_enough: Callable[[int], bool]) -> int:
    return bisect_left(range(most), True, key=is_enough)
