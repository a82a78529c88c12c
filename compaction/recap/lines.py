"""Turning a conversation's steps into a recap's lines, each weighed by its place in the conversation."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ...storage.calls.shell import is_absolute
from ..text import ELLIPSIS, inert, shorten
from .branches import UNKNOWN
from .passages import Passage, passage
from .results import NO_RESULT, Outcome, files_changed
from .selection import OUTCOME_SIGN, Line
from .steps import Called, Ended, Said, Step
from .to_dos import Listed, open_to_dos


class _Fading(Struct, frozen=True):
    """A weight that falls with age: half of the way to `floor` after `half_life` turns or steps."""

    weight: float
    half_life: float
    floor: float = 0

    def at(self, age: float) -> float:
        return self.floor + (self.weight - self.floor) / (1 + age / self.half_life)


# By the user's turns that came later.
_REQUEST = _Fading(6, 5, floor=3)
_ANSWER = _Fading(2.5, 2, floor=0.5)  # the assistant's last words of a turn, and a plan
_REPORT = _Fading(1.5, 5, floor=0.8)  # added to those words if the turn changed something
_TO_DOS = _Fading(4, 2)
# By the steps that came later.
_REMARK = _Fading(1, 40, floor=0.35)  # what the assistant says between calls
_ACTION = _Fading(6, 150, floor=4)  # shared among all of one kind, so that a rare one outlasts many routine ones
_REFUSAL = _Fading(4, 100, floor=1)
_CHECK = _Fading(3, 150)
_FAILURE = _Fading(3, 30)
_EDIT = _Fading(2, 100, floor=0.8)
_RUN = _Fading(0.25, 60)

_TYPED_BYTES = 500
_LATEST_REQUEST = 20
_OPENING_REQUEST = 12
_UNDER_WAY, _UNDER_WAY_DECAY = 3.5, 0.88  # added to the last step, and less to each before it
_LOOK = 0.2  # the share of that which a read or a search gets
_EARLIER_CHECK = 0.55  # of the weight of the next
_DEFINITIONS = 0.45
_REPEATED_ACTION = 0.5
_BRANCHES = (8, 3)  # of the folder where git last named one, and of the folder before that

ON_BRANCH = "on branch"

_LATEST_STEPS = 6
_MOST_LOOKS = 60
_MOST_TO_DOS = 40
_SHORT_PATH = 36
_NAMES_LISTED = 3


def lines_of(steps: Sequence[Step], project: str, *, quotes_output: bool) -> list[Line]:
    """Oldest first, as the steps are."""
    walk = _Walk(project, quotes_output)
    for step in reversed(steps):
        if isinstance(step, Ended):
            walk.outcomes.setdefault(step.call_item, step.outcome)
        elif isinstance(step, Called):
            walk.called(step)
        elif isinstance(step, Said):
            walk.said(step)
        else:
            walk.listed(step)
    lines = walk.finish()
    if opening := next((line for line in lines if line.item.role != "assistant"), None):
        opening.weight = max(opening.weight, _OPENING_REQUEST)
    return lines


class _Walk:
    """From the newest step back, so that what a later step settled is known when the earlier one is met."""

    def __init__(self, project: str, quotes_output: bool) -> None:
        self.outcomes: dict[int, Outcome] = {}
        self._lines: list[Line] = []
        self._inside = project.replace("\\", "/").rstrip("/") + "/" if is_absolute(project) and project[1:] else ""
        self._quotes_output = quotes_output
        self._turns = self._age = self._checks = 0  # how many came later
        self._ends_turn = True
        self._report: Line | None = None
        self._later_runs: set[tuple[str, ...]] = set()
        self._later_actions: set[tuple[str, ...]] = set()
        self._kinds: Counter[tuple[str, ...]] = Counter()  # of later actions
        self._folders_with_branch: set[str] = set()
        self._later_edits: set[str] = set()
        self._to_do_calls: list[tuple[Listed, str]] = []
        self._to_dos_place = self._to_dos_turns = 0
        # The lines that an earlier edit, or an earlier action of the same kind, would join.
        self._edits: Line | None = None
        self._actions: tuple[object, Line] | None = None

    def said(self, step: Said) -> None:
        item, label, weight = step.item, "you", _ANSWER.at(self._turns)
        is_typed = item.role in ("user", "teammate")
        if is_typed:
            label, weight = "user" if item.role == "user" else f"teammate {inert(item.tool or '')}", _LATEST_REQUEST
            if self._turns:  # the longer it is, the more of it was pasted
                weight = _REQUEST.at(self._turns) / (1 + item.size / _TYPED_BYTES) ** 0.5
            self._turns += 1
            self._edits = self._actions = self._report = None
        elif item.kind == "task":
            label, weight = "task (written by an agent)", _OPENING_REQUEST
        elif item.kind == "summary":
            label = "summary"
        elif item.kind == "call":
            label = "your plan" + ", refused by the user" * (self._outcome(step).status == "refused")
        elif not self._ends_turn:
            weight = _REMARK.at(self._age)
        self._lines.append(line := Line(item, label, step.passages, step.best_first, weight + self._under_way()))
        if label == "you" and self._ends_turn:
            self._report = line
        self._ends_turn = is_typed
        self._age += 1

    def called(self, step: Called) -> None:
        call, outcome = step.call, self._outcome(step)
        self._ends_turn = False
        if call.process:
            return
        changed = files_changed(call, outcome)
        if outcome.status == "refused":
            told = passage(self._relative(call.whole or call.text))
            self._add(step, "refused by the user, never ran", told, _REFUSAL.at(self._age))
            return
        if outcome.branch:
            self._checked_out(step, outcome.branch)
        if call.effect == "action":
            self._acted(step, outcome)
        elif call.effect in ("check", "run"):
            self._ran(step, outcome)
        elif call.changed and not changed and outcome.status != "FAILED":
            self._add(step, "tried", self._told(step, outcome), _EDIT.at(self._age) + self._under_way())
        elif self._age < _MOST_LOOKS and not changed:
            self._add(step, "ran", self._told(step, outcome), _LOOK * self._under_way())
        if self._report and (changed or call.effect == "action"):
            self._report.weight += _REPORT.at(self._turns)
            self._report = None
        if changed:
            self._edited(step, changed)
        self._age += 1

    def listed(self, step: Listed) -> None:
        if not self._to_do_calls:
            self._to_dos_place, self._to_dos_turns = len(self._lines), self._turns
        self._to_do_calls.append((step, "".join(self._outcome(step).facts)))

    def finish(self) -> list[Line]:
        if to_dos := open_to_dos(self._to_do_calls)[:_MOST_TO_DOS]:
            entries = [passage(shorten(inert(text[:1000]), 160)) for text in to_dos]
            item, weight = self._to_do_calls[0][0].item, _TO_DOS.at(self._to_dos_turns)
            line = Line(item, "to-dos left open", entries, range(len(entries)), weight, "; ")
            self._lines.insert(self._to_dos_place, line)
        return self._lines[::-1]

    def _outcome(self, step: Said | Called | Listed) -> Outcome:
        return self.outcomes.get(step.item.id, NO_RESULT)

    def _under_way(self) -> float:
        return _UNDER_WAY * _UNDER_WAY_DECAY**self._age

    def _checked_out(self, step: Called, branch: str) -> None:
        """Only the last word on each folder counts."""
        folder, known = self._folder(step), self._folders_with_branch
        if folder not in known and len(known) < len(_BRANCHES) and branch != UNKNOWN:
            place = f" (in {shorten(inert(folder), 120, tail_share=1)})" if folder else ""
            self._add(step, ON_BRANCH, passage(branch + place), _BRANCHES[len(known)])
        known.add(folder)

    def _edited(self, step: Called, paths: Sequence[str]) -> None:
        """Each file stands at its last change."""
        names, weight = step.call.defined, _EDIT.at(self._age) + self._under_way()
        found = [passage(self._short(path), weight) for path in dict.fromkeys(paths) if path not in self._later_edits]
        self._later_edits.update(paths)
        if names and len(paths) == 1:
            left = len(names) - _NAMES_LISTED
            listed = " ".join(names[:_NAMES_LISTED]) + f" and {left} more" * (left > 0)
            found.append(passage(f"new in {inert(paths[0].rpartition('/')[2])}: {listed}", weight * _DEFINITIONS))
        if found and self._edits:
            _prepend(self._edits, found)
        elif found:
            self._edits = Line(step.item, "changed", found, range(len(found)), 1, ", ")
            self._lines.append(self._edits)

    def _acted(self, step: Called, outcome: Outcome) -> None:
        is_done = outcome.is_done or outcome.status == "partly FAILED"
        target = tuple(word for word in step.call.subject if " " not in word)  # a message may have been reworded
        if outcome.status == "FAILED" and target in self._later_actions:  # it was tried again
            return
        self._later_actions.add(target)
        self._edits, kind = None, (step.call.kind, is_done)
        if self._actions and self._actions[0] == kind:
            later = len(self._actions[1].passages)
            weight = 1 if outcome.facts or outcome.names else _REPEATED_ACTION / later
            _prepend(self._actions[1], [self._told(step, outcome, weight)])
        else:
            self._kinds[step.call.kind] += 1
            weight = _ACTION.at(self._age) / self._kinds[step.call.kind] ** 0.7 + self._under_way()
            self._actions = kind, self._add(step, "did" if is_done else "tried", self._told(step, outcome), weight)

    def _ran(self, step: Called, outcome: Outcome) -> None:
        subject = (self._folder(step), *step.call.subject)
        # A later run of the same in the same folder is the one that counts, and so is a check of more than it.
        shortest = 2 if step.call.effect == "check" else len(subject)
        if any(subject[:length] in self._later_runs for length in range(shortest, len(subject) + 1)):
            return
        if outcome.status not in ("no result", "still running", "interrupted"):
            self._later_runs.add(subject)
        lateness = _EARLIER_CHECK**self._checks
        weight = _FAILURE.at(self._age) * lateness * (outcome.status == "FAILED")
        if step.call.effect == "check":
            weight += _CHECK.at(self._age) * lateness
            self._edits = self._edits if self._checks > 1 else None  # so that it shows which edits were checked
            self._checks += 1
        else:
            weight += _RUN.at(self._age) + _LOOK * self._under_way()
        self._add(step, "ran", self._told(step, outcome), weight)

    def _add(self, step: Called, label: str, told: Passage, weight: float) -> Line:
        self._lines.append(line := Line(step.item, label, [told], [0], weight, "; "))
        return line

    def _told(self, step: Called, outcome: Outcome, weight: float = 1) -> Passage:
        call, has_failed = step.call, outcome.status.endswith("FAILED")
        text = call.whole if has_failed and call.whole else call.text
        if has_failed and (folder := self._folder(step)):
            text += f" (in {self._short(folder)})"
        # A search that finds nothing exits as if it had failed.
        if call.effect != "look" or not (outcome.status == "ok" or (has_failed and call.whole)):
            text += f"{OUTCOME_SIGN}{outcome.status}{outcome.details(quotes_output=self._quotes_output)}"
        if self._quotes_output and outcome.quote and (has_failed or call.effect == "run" or self._age < _LATEST_STEPS):
            text += f', printing "{outcome.quote}"'
        return passage(self._relative(text), weight)

    def _folder(self, step: Called) -> str:
        """Empty for the project's own."""
        return self._relative(step.call.folder.replace("\\", "/") + "/").rstrip("/").removesuffix(".")

    def _relative(self, text: str) -> str:
        return text.replace(self._inside, "") if self._inside else text

    def _short(self, path: str) -> str:
        path = inert(path.removeprefix(self._inside))
        end = "/".join(path.split("/")[-2:])
        return shorten(path if len(path) <= max(_SHORT_PATH, len(end) + 8) else f"{ELLIPSIS}/{end}", 120, tail_share=1)


def _prepend(line: Line, passages: list[Passage]) -> None:
    """Earlier entries weigh less, so they go first in the line and last in the ranking."""
    line.best_first = [*(place + len(passages) for place in line.best_first), *range(len(passages))]
    line.passages = [*passages, *line.passages]
