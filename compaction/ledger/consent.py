"""Whether a user's message, in English or Chinese, asks for a goal or lifts a rule.

There is no end to the ways of saying no, so a clause counts only if it holds nothing but the name and words that are
listed here. When in doubt the answer is no. That costs a question to the user, whose "yes" is then enough.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct

from .names import is_opposite
from .words import has_all, is_filler, ordered_stems, stems, stems_found, words_of

_STOP = (
    "cancel(?:l?ed|l?ing)?|drop(?:ped|ping)?|scrap(?:ped)?|forget|skip|stop|abandon|ditch|kill|remove|delete|ignore"
    "|leave|shelve|park|postpone|defer|dead|hold|backlog|can wait",
    "取消|算了|放弃|删掉|去掉|忽略|停",
)
_WORK = (
    "do(?:ing)?|build|add|implement|finish(?:ed)?|complete|ship|make|write|create|start|continue|proceed|redo|fix"
    "|tackle|try|run|enable"
)
# English phrases, then Chinese ones.
_PHRASES = {
    "idiom": (
        "why not|no (?:problem|worries)|why don't (?:we|you)|if (?:you (?:need|want|like|can)(?: to)?|needed|possible)",
        "没问题|没关系|不错|要不要|能不能|是否|不如|要不",
    ),
    "regret": (
        rf"(?:(?:\w+n't|not|never)(?: mean to| want to| have)? |wrong to |un-?)(?:{_STOP[0]})|undo the cancell?ation",
        f"(?:不要|不用|不该|别)(?:{_STOP[1]})",
    ),
    "past": (
        "the (?:cancell?ed|deferred|dropped|postponed)|(?<=\\w )(?<!that )(?:we|i|you) (?:cancell?ed|deferred|dropped)",
        "取消的",
    ),
    "no longer": (
        "no longer|any ?more|no need|(?:don't|do not|doesn't) (?:need to|have to|apply|matter|worry)|never ?mind",
        "不再|不用再|不必|作废|不用管",
    ),
    "not": (
        r"no|not|nope|nah|never|cannot|dont|\w+n't|nobody|avoid|forbidden|banned",
        "不要|不用|不许|不准|不能|不可以|不得|不必|没必要|禁止|不|(?<![类级区特分识性])别",
    ),
    "stop": _STOP,
    "doubt": (
        "if|unless|until|once|when|maybe|perhaps|might|later|someday|eventually|future|kidding|joking"
        "|next (?:week|month|quarter|year|sprint|release)|i(?:'ll| will)|myself",
        "如果|要是|假如|也许|可能|以后|再说|下次|等|开玩笑|我来|自己",
    ),
    "restore": (
        "back(?! to)|after all|restored?|resumed?|revived?|reinstated?|reopen|revisit|changed my mind"
        "|still (?:want|need)|do (?:want|need)|keep(?! (?:it|that|this|them) \\w)",
        "恢复|还是|回来|回去|重新|捡起来",
    ),
    "wish": (
        f"{_WORK}|(?:go|carry|work) (?:ahead|on|back)|get|pick|please|let's|want(?:ed)?|needs?|(?:would|\\w+'d) like",
        "继续|接着|麻烦|开始|实现|完成|做完|加上|需要|[做加要请]",
    ),
    "pronoun": ("it|that|this|them|those|my mind", "那|这|它|做|恢复|回来"),
    "allow": (
        "(?:you|we) (?:can|may)|(?:can|may) be|allow(?:ed)?|permit(?:ted)?|fine|ok(?:ay)? (?:to|with)"
        "|\\w*(?:is|are|'s) ok(?:ay)?|(?:feel )?free to|go ahead|lift(?:ed|ing)?|relax|waive",
        "可以|允许|解除|放开|随便",
    ),
    "rule": (
        "rule|constraint|restriction|requirement|limit|ban|what i said",
        "规则|规定|限制|约束|要求",
    ),
    "yes": (
        "yes|yeah|yep|yup|y|sure|go ahead|go for it|do it|absolutely|of course|definitely|confirm(?:ed)?$",
        "是|对|可以|需要|要|没错|做|👍",
    ),
    "okay": ("ok|okay|please|sounds (?:good|great)|correct|right|agreed", "好|行|嗯"),  # a yes if nothing else follows
    # Words that change nothing of what a clause asks for.
    "filler": (
        "bring|put|go|new|working|done|earlier|applies|think|mean|meant|does|have|has|am|was|should|shall|would|could|will|just|actually|really"
        "|now|then|yet|too|also|all|up|one|last|about|thing|work|task|goal|here|feature|support|implementation|idea|thanks|well|oh"
        "|hmm|wait|sorry|still|again|time|today|first|next|whole|old|every|possible|how|ahead|recommended"
        "|\\w+'(?:s|d|ll|m|re|ve)",
        "刚才|之前|功能|现在|一下|[我你们它帮再来去得想需吗呢啊呀条就还先给]",
    ),
}
_QUOTED = re.compile(r"""(?s:```.*?```)|(?m:^>.*)|(?<=[:：]) ?["“].*?["”]""")
_SENTENCE = re.compile(r"(?:[^.!?\n。！？]|\.(?=\w))+[?？]?")
_CLAUSE_END = re.compile(
    rf"[,;:，；：—]| - |\b(?:but|because|since|so|and(?= (?:bring|let|put|restore|then|{_WORK}|{_STOP[0]})))\b|但是?"
)
_QUESTION = re.compile(
    r"[?？]$|吗\s*$|^\W*(?:why|what|did|was|were|is|are|has|should|do (?:we|you|i))\b", re.IGNORECASE
)
_REQUEST = re.compile(
    r"\b(?:(?:can|could|would|will) (?:you|we)|why not|why don't|how about|possible to|please)\b|能不能|请|帮我",
    re.IGNORECASE,
)
_INSTEAD = re.compile("instead of|rather than|而不是")
_REPORT = re.compile(r"\W*(?:you|i|it|that|the|someone)\b(?! (?:should|must|want))|你刚|你又", re.IGNORECASE)
_DETAILS = re.compile(
    r"(?<! is)(?<! are)(?<! was)(?<!go back) (?:for|to|with|in|into|on|at|as|by|from|using|like|and|the|an?|my|this) "
)
_ALTERNATIVES = re.compile(r"\bor\b|，还是")
_OFFER_WORDS = (
    "save record set accept adopt become apply proposed standing permanent project repo repository conversation session"
    " thread like 设为 作为 定为 成为 保存 记录 项目"
)
_RESERVATION = re.compile(r"(?i)\b(?:but|only|except)\b|[但只]")
_UPHOLDS = re.compile(r"(?i)\bleave\b(?!.*\b(?:out|aside|behind)\b).*\brule|\brule(?: is|'s) (?:fine|ok)")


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
        if not stems_found(cancelled_by, words):
            refusals = (clause for clause in _clauses(cancelled_by) if _says(clause, "not", "stop"))
            words = words.union(*map(_subject, refusals))
        return self._grants(lambda clause, in_view: _for_goal(clause, goal, words, in_view), goal, in_view)

    def names(self, goal: str) -> bool:
        """Whether it names the goal and does not refuse it, which is enough for work that nobody called off."""

        def judge(clause: str, in_view: bool) -> bool | None:
            is_named = has_all(clause, stems(goal)) and not is_opposite(goal, words_of(clause))
            return not _says(clause, "not", "stop", apart_from=goal) if is_named else None

        return self._grants(judge, goal, in_view=False)

    def lifts(self, name: str, wording: str, *, in_view: bool = False) -> bool:
        def judge(clause: str, in_view: bool) -> bool | None:
            words = stems(f"{name} {wording}")
            verdict = _against_rule(clause, name, wording, in_view)
            return None if verdict and not _subject(_without_details(clause, words)) <= words else verdict

        return self._grants(judge, name, in_view)

    def speaks_of(self, name: str, wording: str) -> bool:
        """Whether it is about a rule, for it or against."""

        def judge(clause: str, in_view: bool) -> bool | None:
            if _names_rule(clause, name, wording) or (in_view and _says(clause, "rule")):
                return True
            return False if _says(clause, "not") and not _subject(clause) else None

        return self._grants(judge, name, in_view=False)

    def agrees_to_rule(self, name: str) -> bool:
        """Whether it says yes to the offer of that rule. After a question about anything else, a yes is unclear."""
        questions = [one for one in _sentences(self.before) if one[-1] in "?？"]
        offers = (one for one in questions if _is_for_rule(one, name))
        is_offered = all(map(mentions_a_rule, questions)) and any(has_all(one, stems(name)) for one in offers)
        said = [one for one in _sentences(self.message) if not is_question(one)]
        if not is_offered or not said or _RESERVATION.search(said[0]):
            return False
        clauses = (one for one in _clauses(self.message) if _is_bare(one, name))
        is_order = _says(said[0], "wish") and _is_for_rule(said[0], name)
        return (is_order or _agrees(said)) and not any(_says(one, "not", "stop", "no longer") for one in clauses)

    def _grants(self, judge: _Judge, name: str, in_view: bool) -> bool:
        sentences, is_topic = _sentences(self.message), has_all(self.before, stems(name))
        said = [one for one in sentences if not is_question(one)]
        verdict = _last_verdict(said, judge, name, in_view or is_topic)
        if verdict is not None:
            return verdict
        if not said or not _agrees(said):
            return False
        # In a chat, the model reports its question together with the answer.
        asked = sentences[: sentences.index(said[0])] or _sentences(self.before)
        questions = (one for one in asked if one[-1] in "?？" and not _ALTERNATIVES.search(one))
        return any(_last_verdict([one], judge, name, is_topic) for one in questions)


def mentions_a_rule(text: str) -> bool:
    """Whether it says "rule", or a word like it."""
    return _says(text, "rule")


def is_question(sentence: str) -> bool:
    """A request is none, even if it ends in a question mark."""
    return bool(_QUESTION.search(sentence)) and not _REQUEST.search(sentence)


def is_negative(text: str) -> bool:
    return _says(text, "not")


def loosens(new_wording: str, name: str, wording: str) -> bool:
    """New wording can lift a rule as surely as dropping it."""
    return any(_against_rule(clause, name, wording, in_view=False) for clause in _clauses(new_wording))


def _is_bare(text: str, name: str) -> bool:
    """Whether it speaks of nothing but making that a rule, for it or against."""
    return _subject(text) <= {"a", *stems(f"{name} {_OFFER_WORDS}")}  # a last "a" is else taken for a name


def _is_for_rule(sentence: str, name: str) -> bool:
    is_against = _says(sentence, "not", "stop", "no longer", "allow") or _ALTERNATIVES.search(sentence)
    return mentions_a_rule(sentence) and _is_bare(sentence, name) and not is_against


def _agrees(sentences: list[str]) -> bool:
    opening = next(_clauses(sentences[0]), "").strip()
    if _says(opening, "not", "stop") or _says(sentences[0], "doubt"):
        return False
    if _pattern("yes").match(opening):
        return not _subject(opening)
    return bool(_pattern("okay").match(opening)) and not any(map(_subject, sentences))


def _last_verdict(sentences: list[str], judge: _Judge, name: str, in_view: bool) -> bool | None:
    verdict, previous = None, ""
    for sentence in sentences:
        is_doubtful = _says(_pattern("idiom").sub("", sentence), "doubt", apart_from=name)
        for clause in _clauses(sentence):
            meant = re.sub(r"\bit\b", lambda _: name, clause) if has_all(previous, stems(name)) else clause
            if (found := judge(meant, in_view)) is not None:
                verdict = found and not is_doubtful
            elif is_doubtful and verdict and not _subject(sentence):
                verdict = False
            if found is not None or _subject(clause):
                in_view, previous = found is not None, meant
    return verdict


def _sentences(text: str) -> list[str]:
    return _SENTENCE.findall(_QUOTED.sub("", text).replace("’", "'"))


def _clauses(text: str) -> Iterator[str]:
    for sentence in _sentences(text):
        yield from filter(str.strip, _CLAUSE_END.split(_INSTEAD.sub(", not", _pattern("idiom").sub(" yes ", sentence))))


def _says(clause: str, *kinds: str, apart_from: str = "") -> bool:
    """`apart_from` is a name, whose own words are no sign: "drop old tables" cancels nothing."""
    return any(not has_all(apart_from, stems(found)) for kind in kinds for found in _pattern(kind).findall(clause))


def _subject(clause: str) -> set[str]:
    """The stems that say what a clause is about."""
    for kind in _PHRASES:
        clause = _pattern(kind).sub(" ", clause)
    return {word for word in words_of(clause) if not is_filler(word)}


def _without_details(clause: str, name: frozenset[str]) -> str:
    """Less what follows the name, as in "add the export to the menu"."""
    named = stems_found(clause, name)
    for found in _DETAILS.finditer(clause.lower()):
        start = clause[: found.start()]
        if has_all(start, named) or (not named and _says(start, "restore")):
            return start
    return clause


def _for_goal(clause: str, goal: str, known_as: frozenset[str], in_view: bool) -> bool | None:
    if not _says(goal, "stop"):
        clause = _pattern("regret").sub(" restore ", _pattern("past").sub(" ", clause))
    core = _without_details(clause, known_as)
    subject, is_named = _subject(core), has_all(clause, stems(goal))
    is_meant = subject <= known_as if subject else in_view
    if not (is_named or is_meant) or is_opposite(goal, words_of(clause)):
        return None
    if _says(clause, "not", "stop", apart_from=goal):
        return False
    if is_named:
        is_order = _says(core, "restore", "wish", "yes", apart_from=goal) or stems(core) == stems(goal)
        return (subject <= known_as and is_order) or None
    return (_says(clause, "restore") and (bool(subject) or _says(core, "pronoun"))) or None


def _names_rule(clause: str, name: str, wording: str) -> bool:
    """Whether it has most of the rule's name or of its wording; half will do beside the word "rule"."""
    share = 0.5 if _says(clause, "rule") else 0.6
    subjects = (frozenset(_subject(part)) or stems(part) for part in (name, wording) if part)
    return any(len(stems_found(clause, words)) >= share * len(words) > 0 for words in subjects)


def _repeats_rule(clause: str, name: str, wording: str) -> bool:
    """Whether it has all of the name or the wording, in order: "don't commit before the tests" does not."""
    for part in filter(None, (name, wording)):
        subject = _subject(part) or stems(part)
        said, ruled = ([word for word in ordered_stems(text) if word in subject] for text in (clause, part))
        if said == ruled:
            return True
    return False


def _against_rule(clause: str, name: str, wording: str, in_view: bool) -> bool | None:
    rule, denies = f"{name} {wording}", _says(clause, "not")
    if not _names_rule(clause, name, wording):
        if _subject(clause) or not in_view:
            return None
        if not _says(clause, "rule", "no longer"):
            return False if denies else None
    if _UPHOLDS.search(clause):
        return False
    forbids = _says(rule, "not")
    if _says(clause, "no longer"):
        return not (forbids and re.search(r"(?i)any ?more|不再", clause) and not _says(clause, "rule"))
    if _says(clause, "stop", apart_from=rule) and (not forbids or _says(clause, "rule") or not _subject(clause)):
        return not _says(re.sub(r"(?i)\bno\b", "", clause), "not")  # the "no" of "drop the no-mocks rule"
    if _says(clause, "allow", apart_from=rule):
        is_obeying = not forbids and not _says(clause, "rule") and _repeats_rule(clause, name, wording)
        return not denies and not is_obeying
    is_contrary = forbids != (denies or _says(clause, "stop", apart_from=rule))
    is_order = not _REPORT.match(clause) and not _says(clause, "rule")
    return is_contrary and is_order and _repeats_rule(clause, name, wording)
