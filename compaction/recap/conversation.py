"""A conversation, ready to be recapped at any size."""

from collections.abc import Sequence

from msgspec import Struct, field

from ...storage.records import Item
from ..ledger.elsewhere import CancelledElsewhere
from ..ledger.state import Ledger, notice_of
from .lines import ON_BRANCH, lines_of
from .passages import words_in
from .selection import Line, Recap, select
from .steps import Ended, Said, Step
from .user_words import Reversal, add_referents, raise_rulings, reversals_in

RECAP_MARK = "[Rethread recap]"

_RETOLD = {
    "you": "the user's agent",
    "your plan": "plan",
    "your plan, refused by the user": "plan, refused by the user",
}
_BESIDE_SUMMARY = 1.5
_OPENING_WORDS = (10_000, 100, 20)  # the weights of a first, a second and a third passage


class Conversation(Struct, frozen=True):
    steps: Sequence[Step] = ()  # oldest first, with nothing that was rewound
    project: str = ""
    ledger: Ledger = field(default_factory=Ledger)
    whole_from: int = 0  # of the items before this one, only a few were read
    elsewhere: CancelledElsewhere = field(default_factory=CancelledElsewhere)
    author: str = ""  # of a teammate's conversation

    def reversals(self) -> list[Reversal]:
        return reversals_in(self._ruling_messages(), self.ledger)

    def latest_request(self) -> Item | None:
        said = (step.item for step in reversed(self.steps) if isinstance(step, Said))
        return next((item for item in said if item.role == "user"), None)

    def has_output(self) -> bool:
        return any(isinstance(step, Ended) and step.outcome.quote for step in self.steps)

    def recap(
        self,
        limit: int,
        *,
        quotes_output: bool = False,
        beside_summary: bool = False,
        with_ends: bool = False,
        known_branch: str = "",
    ) -> Recap:
        """At most `limit` bytes. Only a recap that the agent asked for `quotes_output`."""
        lines = lines_of(self.steps, self.project, quotes_output=quotes_output)
        lines = [line for line in lines if line.label != ON_BRANCH or line.passages[0].text != known_branch]
        for line in lines if beside_summary else ():  # a summary retells the rest, but loses words and values
            line.weight *= _BESIDE_SUMMARY if line.is_users or line.separator else 1
        for line in lines if self.author else ():
            line.label = _RETOLD.get(line.label, line.label).replace("the user", self.author)
        for line in lines[1:]:
            line.after_gap = line.item.id < self.whole_from
        add_referents(lines)
        raise_rulings(lines, self._ruling_messages(), self.ledger)
        if with_ends:
            _raise_ends(lines)
        reversals = self.reversals()

        def mark(text: str, item: Item) -> str:
            if notice := notice_of(self.ledger.called_off_in(text, item)):
                return f" {notice}"
            if notice := self.elsewhere.mark(text, item.at):
                return notice
            is_wish = (item.role, item.kind) != ("assistant", "message")
            later = [one for one in reversals if is_wish and one.item.id > item.id]
            words = words_in(text) if later else frozenset()
            return next((f" [maybe reversed by #{one.item.id}]" for one in later if one.names(words)), "")

        return select(lines, limit, _work_in_hand(lines), mark)

    def _ruling_messages(self) -> list[Said]:
        return [step for step in self.steps if isinstance(step, Said) and step.rulings]


def _raise_ends(lines: Sequence[Line]) -> None:
    """The first request and the last answer come before all else, from their opening words on."""
    request = [line for line in lines if line.item.role != "assistant"][:1]
    answer = [line for line in lines if (line.item.role, line.item.kind) == ("assistant", "message")][-1:]
    for line in (*request, *answer):
        line.raised |= dict(zip(range(len(line.passages)), _OPENING_WORDS, strict=False))


def _work_in_hand(lines: Sequence[Line]) -> set[str]:
    """The words of the latest request, and of the last few steps."""
    request = [line for line in lines if line.is_users][-1:]
    return {word for line in (*request, *lines[-6:]) for one in line.passages[:10] for word in one.words}
