"""Whether a user's message, in English or Chinese, asks for a goal or lifts a rule.

When in doubt the answer is no. That costs a question to the user, whose "yes" is then enough.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct

from .names import is_opposite
from .words import held, holds, is_filler, stems, words_of

# English phrases, then Chinese ones.
_PHRASES = {
    "idiom": ("why not|no (?:problem|worries)|why don't (?:we|you)", "没问题|没关系|不错|要不要|是否|不如|要不"),
    "not": (
        r"no|not|nope|nah|never|cannot|dont|\w+n't|nobody|avoid|forbidden|banned",
        "不要|不用|不许|不准|不能|不可以|不得|不必|没必要|禁止|不|(?<![类级区特分识性])别",
    ),
    "stop": (
        "cancel(?:l?ed|l?ing)?|drop(?:ped|ping)?|scrap(?:ped)?|forget|skip|stop|abandon|ditch|kill|remove|delete"
        "|ignore|leave|shelve|park|postpone|dead|later|hold off",
        "取消|算了|放弃|删掉|去掉|忽略|停",
    ),
    "back": (
        "back(?! to)|after all|restore|resume|revive|reinstate|reopen|un-?cancel|undo the cancell?ation|changed my mind"
        "|still (?:want|need)|do (?:want|need)|keep(?! (?:it|that|this|them) \\w)",
        "恢复|还是|回来|回去|重新|捡起来",
    ),
    "finally": ("after all|keep", "还是"),  # of those, the ones that also go with a refusal
    "that": ("it|that|this|them|those|my mind|cancell?ation", "那|这|它|做|恢复|回来|取消"),
    "allow": (
        "can(?! (?:you|we)\\b)|may|allow(?:ed)?|permit(?:ted)?|fine|ok(?:ay)? to|\\w*(?:is|are|'s) ok(?:ay)?"
        "|free to|go ahead|lift(?:ed)?|relax|waive",
        "可以|允许|解除|放开|随便",
    ),
    "over": (
        "no longer|any ?more|no need|(?:don't|do not|doesn't) (?:need to|have to|apply|matter|worry)|never ?mind",
        "不再|不用再|不必|作废|不用管",
    ),
    "rule": ("rule|constraint|restriction|requirement|limit|ban", "规则|规定|限制|约束|要求"),
    "yes": (
        "yes|yeah|yep|yup|y|sure|go ahead|go for it|do it|absolutely|of course|definitely",
        "是|对|可以|要|没错|做",
    ),
    "okay": ("ok|okay|please|sounds good|correct|right|agreed", "好|行|嗯"),  # a yes only if nothing else follows
    # Words that name no work, so that a clause with no others refers to what is in view.
    "empty": (
        "bring|put|add|get|pick|take|go|keep|want|need|like|think|mean|meant|did|does|have|has|had|was|were|should"
        "|shall|would|could|will|just|actually|really|now|then|yet|too|also|all|up|one|them|those|last|about|thing"
        "|work|task|feature|idea|thanks|well|oh|hmm|wait|sorry|still|again|cancell?ation|recommended|\\w+'(?:s|d|ll|m|re|ve)",
        "刚才|之前|功能|现在|[我你们它请帮加再来去得想需吗呢啊呀条就还先]",
    ),
}
_QUOTED = re.compile(r"(?s:```.*?```)|(?m:^>.*)")
_SENTENCE = re.compile(r"(?:[^.!?\n。！？]|\.(?=\w))+[?？]?")
_CLAUSE_END = re.compile(
    r"[,;:，；：—]| - |\b(?:but|because|and(?= (?:bring|do|let|add|drop|put|restore|then)))\b|但是?"
)
_ASKS_ABOUT = re.compile(r"^\W*(?:why|what(?! about)|when|who|where|did|was|were|is|has)\b|为什么|为啥")
_INSTEAD = re.compile("instead of|rather than|而不是")
_REPORT = re.compile(r"\W*(?:you|i|it|that|the|someone)\b(?! (?:should|must|want))|你刚|你又", re.IGNORECASE)
_PURPOSE = re.compile(r"(?<= back) (?:on|for|into|so) .*")
_ALTERNATIVES = re.compile(r"\bor\b|，还是")


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    english, chinese = _PHRASES[kind]
    return re.compile(rf"(?<![a-z'])(?:{english})(?![a-z'])|{chinese}", re.IGNORECASE)


# True or False for a clause that is for or against, and None for one about something else.
_Judge = Callable[[str, bool], bool | None]


class Exchange(Struct, frozen=True):
    """A message of the user's, and what the assistant said just before it."""

    message: str
    before: str = ""

    def asks_for(self, goal: str, *, in_view: bool = False, cancelled_by: str = "") -> bool:
        """`in_view` says that "that" would mean the goal. `cancelled_by` may have the user's own words for it."""
        words = stems(goal)
        if not held(cancelled_by, words):
            refusals = (clause for clause in _clauses(cancelled_by) if _says(clause, "not") or _says(clause, "stop"))
            words = words.union(*map(_subject, refusals))
        return self._grants(lambda clause, in_view: _for_goal(clause, goal, words, in_view), goal, in_view)

    def lifts(self, name: str, wording: str, *, in_view: bool = False) -> bool:
        return self._grants(lambda clause, in_view: _against_rule(clause, name, wording, in_view), name, in_view)

    def speaks_of(self, name: str, wording: str) -> bool:
        """Whether it is about a rule, for it or against."""

        def judge(clause: str, in_view: bool) -> bool | None:
            if _names_rule(clause, name, wording) or (in_view and _says(clause, "rule")):
                return True
            return False if _says(clause, "not") and not _subject(clause) else None

        return self._grants(judge, name, in_view=False)

    def _grants(self, judge: _Judge, name: str, in_view: bool) -> bool:
        is_topic = holds(self.before, stems(name))
        verdict = _last_word(self.message, judge, in_view or is_topic)
        if verdict is not None:
            return verdict
        if not _agrees(self.message):
            return False
        questions = (sentence for sentence in _SENTENCE.findall(self.before) if sentence[-1] in "?？")
        return any(_last_word(one, judge, is_topic) for one in questions if not _ALTERNATIVES.search(one))


def _agrees(message: str) -> bool:
    opening = next(_clauses(message), "").strip()
    if _pattern("yes").match(opening):
        return not _subject(opening)
    return bool(_pattern("okay").match(opening)) and not _subject(message)


def _last_word(text: str, judge: _Judge, in_view: bool) -> bool | None:
    verdict = None
    for clause in _clauses(text):
        if (found := judge(clause, in_view or verdict is not None)) is not None:
            verdict = found
    return verdict


def _clauses(text: str) -> Iterator[str]:
    for sentence in _SENTENCE.findall(_QUOTED.sub("", text).replace("’", "'")):
        sentence = _INSTEAD.sub(", not", _pattern("idiom").sub(" yes ", sentence))
        if not _ASKS_ABOUT.search(sentence.lower()):
            yield from filter(str.strip, _CLAUSE_END.split(sentence))


def _says(clause: str, kind: str, *, apart_from: str = "") -> bool:
    """`apart_from` is a name, whose own words are no sign: "drop old tables" cancels nothing."""
    return any(not holds(apart_from, stems(found)) for found in _pattern(kind).findall(clause))


def _subject(clause: str) -> set[str]:
    """The stems that say what a clause is about."""
    for kind in ("over", *_PHRASES):
        clause = _pattern(kind).sub(" ", clause)
    return {word for word in words_of(clause) if not is_filler(word)}


def _for_goal(clause: str, goal: str, known_as: frozenset[str], in_view: bool) -> bool | None:
    denies, stops, returns = (_says(clause, kind, apart_from=goal) for kind in ("not", "stop", "back"))
    is_named = holds(clause, stems(goal)) and not is_opposite(goal, words_of(clause))
    subject = _subject(_PURPOSE.sub("", clause))
    is_meant = subject <= known_as and not is_opposite(goal, words_of(clause)) if subject else in_view
    if not (is_named or (is_meant and (denies or stops or returns))):
        return None
    # "Restore the cancelled export" is for it, and so is "don't cancel it"; "drop it after all" is not.
    is_for = not denies if returns and not _says(clause, "finally") else denies == stops
    return None if is_for and not (is_named or subject or _says(clause, "that")) else is_for


def _names_rule(clause: str, name: str, wording: str, *, in_full: bool = False) -> bool:
    """Whether it has most of the rule's name or of its wording; half will do beside the word "rule"."""
    share = 1 if in_full else 0.5 if _says(clause, "rule") else 0.6
    subjects = (frozenset(_subject(part)) or stems(part) for part in (name, wording) if part)
    return any(len(held(clause, words)) >= share * len(words) > 0 for words in subjects)


def _against_rule(clause: str, name: str, wording: str, in_view: bool) -> bool | None:
    rule, denies = f"{name} {wording}", _says(clause, "not")
    if not _names_rule(clause, name, wording):
        if _subject(clause) or not in_view:
            return None
        if not _says(clause, "rule") and not _says(clause, "over"):
            return False if denies else None
    forbids = _says(rule, "not")
    if _says(clause, "over"):
        return not (forbids and re.search(r"(?i)any ?more|不再", clause) and not _says(clause, "rule"))
    if _says(clause, "stop", apart_from=rule) and (not forbids or _says(clause, "rule") or not _subject(clause)):
        return not _says(re.sub(r"(?i)\bno\b", "", clause), "not")  # the "no" of "drop the no-mocks rule"
    if _says(clause, "allow", apart_from=rule):
        return not denies
    is_contrary = forbids != (denies or _says(clause, "stop", apart_from=rule))
    is_order = not _REPORT.match(clause) and not _says(clause, "rule")
    return is_contrary and is_order and _names_rule(clause, name, wording, in_full=True)
