"""A project's rules: what is in force, and which of the user's words make one.

A rule steers every later conversation, so its text is never a model's. It is whole sentences that the user typed.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.forgetting.removal import FORGOTTEN
from ...storage.records import Decision, record_key
from ...storage.teams.names import author_of
from ..recap.rulings import ruling_in
from ..text import shorten
from .consent import Exchange, is_negative, is_question, mentions_a_rule
from .sentences import looks_typed, sentences_of
from .words import has_all, stems, stems_found

RuleStatus = Literal["binding", "proposed", "lifted"]

_CANDIDATES_SHOWN = 8
_MOST_CHARACTERS_JUDGED = 4000
_LEAST_RULE_CHANCE = 0.25  # less than even, since the agent took it for a rule too
_FOR_ONCE = re.compile(
    r"\b(?:for now|for the moment|today|tonight|temporarily|this (?:once|one|time)|just once"
    r"|(?:for|in|on) this (?:task|change|commit|fix|pr|run|session|conversation))\b|这次|这一次|本次|暂时|今天",
    re.IGNORECASE,
)
_FOR_GOOD = re.compile(
    r"\b(?:always|never|from now on|going forward|in (?:the )?future|for good|permanently|no longer|any ?more"
    r"|now allowed|allowed now|stop \w+ing)\b|以后|今后|总是|永远|一律|不再|不用再",
    re.IGNORECASE,
)
# Other ways to say the same, and words that add nothing, where the talk is of a project's rule.
_PLAINER = {
    r"\b(?:get rid of|retire|revoke|rescind|scratch|withdraw|turn off|disable)\b(?=.{,80}\brule\b)": "drop",
    r"\brule (?:that says|saying|against|about)(?: (?:not|never))?(?: to)?\b": "rule",
    r"\*\*|\b(?:project(?:'s|-wide)?|permanently|for good|confirm that)\b": "",
}


class Rule(Struct, frozen=True):
    id: str
    status: RuleStatus
    worded: Decision  # the event that gave it its text
    events: list[Decision]
    is_offer: bool = False  # a teammate's, which the user has neither accepted nor declined

    @property
    def author(self) -> str:
        """The teammate whose words these are, if any."""
        return author_of(self.worded.short_name)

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


def is_plain_rule(text: str, message: str) -> bool:
    """Whether these sentences of a message surely lay down a rule, and are neither a paste nor a passing remark."""
    rulings = filter(None, (ruling_in(one) for one in sentences_of(text) if not is_question(one)))
    return looks_typed(message) and any(not one.is_reversal and one.chance >= _LEAST_RULE_CHANCE for one in rulings)


def is_accepted_by(exchange: Exchange, rule: Rule) -> bool:
    """The question must quote all of the rule, so that the user has read what they agree to."""
    if not looks_typed(exchange.message):
        return False
    quoted = rf"""["“「`*](?i:{re.escape(rule.text.rstrip(".!。！"))})[.!。！]?["”」`*]"""
    stand_in = str(record_key(rule.id))  # digits, which cannot spell a word such as "dead", as an id can
    before = exchange.before[-_MOST_CHARACTERS_JUDGED:].replace(stand_in, "")
    before = before.replace("question: ", "\n")  # as in the call of a tool that asks the user
    before = re.sub(rf"{quoted}(?!\s+[A-Z])", f" {stand_in} ", before)  # else the question is another sentence
    if any(map(_FOR_ONCE.search, [exchange.message, *(one for one in sentences_of(before) if stand_in in one)])):
        return False
    return Exchange(exchange.message, before).agrees_to_rule(stand_in)


def is_lifted_by(exchange: Exchange, rule: Rule, called: str, *, in_view: bool) -> bool:
    """For good. "Push to main" and "skip the rule this time" are about today's work, and leave the rule in force."""
    if not looks_typed(exchange.message):
        return False
    message, before = (_plainer(text[-_MOST_CHARACTERS_JUDGED:], rule) for text in (exchange.message, exchange.before))
    about = stems(f"{rule.name} {rule.text}")
    is_answer = not stems_found(message, about | stems(rule.id))
    if _FOR_ONCE.search(" ".join([message, *(one for one in sentences_of(before) if is_answer and "?" in one)])):
        return False

    def lifts(name: str, is_lasting: Callable[[str], bool]) -> bool:
        """Both as a whole, and without the sentences that touch on the rule only in passing."""
        kept = (
            "\n".join(one for one in sentences_of(text) if is_lasting(one) or not stems_found(one, about))
            for text in (message, before)
        )
        wording = "" if name == rule.id else _substance(rule.text)
        readings = (Exchange(message, before), Exchange(*kept))
        return all(one.lifts(name, wording, in_view=in_view and name != rule.id) for one in readings)

    names = (rule.id, _substance(rule.text), rule.name, called if has_all(rule.text, stems(called)) else "")
    return lifts(names[1], is_said_for_good) or any(lifts(name, mentions_a_rule) for name in names if name)


def _substance(text: str) -> str:
    return re.sub(r"(?i)\b(?:always|from now on|going forward)\b", "", text)


def _plainer(text: str, rule: Rule) -> str:
    """Where the rule is quoted, its own "never" or full stop would be misread, so its id stands in."""
    words = re.escape(rule.text.rstrip(".!。！"))
    quoted = rf"""(?:rule[:：]? *\**["“'`]?|\n?\n?> ?|["“'`]){words}[.!。！]?["”'`]?|(?:rule )?{rule.id}"""
    for pattern, plain in {quoted: f" rule {rule.id} ", **_PLAINER}.items():
        text = re.sub(pattern, plain, text, flags=re.IGNORECASE)
    return text


def is_replaced_by(text: str, rule: Rule) -> bool:
    """Only if both cannot hold, or the new one says all that the old one did. A likeness must not end a rule."""
    if is_lifted_by(Exchange(text), rule, "", in_view=False):
        return True
    old, new = _substance(rule.text), _substance(text)
    if is_negative(old) or is_negative(new):  # more words forbid less: "never force-push" leaves "never push"
        return False
    is_renumbered = stems(re.sub(r"\d", "", old)) == stems(re.sub(r"\d", "", new))
    if "instead" in new.lower():
        return 3 * len(stems_found(new, stems(old))) >= 2 * len(stems(old))
    return is_renumbered or (stems(old) <= stems(new) and is_said_for_good(text))


def is_said_for_good(text: str) -> bool:
    return bool(_FOR_GOOD.search(text))


def why_no_rule(text: str) -> str:
    """Empty if these sentences of the user's can be a rule."""
    if text.endswith((":", "：")):
        return "only leads up to something else"
    if text.endswith(("?", "？")) and not (is_said_for_good(text) and re.match(r"(?i)(?:can|could|would) you", text)):
        return "is a question"
    return "is about the work in hand" if _FOR_ONCE.search(text) and not is_said_for_good(text) else ""
