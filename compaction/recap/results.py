"""How a call ended, as its result tells."""

import re
from typing import Literal

from msgspec import Struct

from ...storage.records import Item
from ..text import ELLIPSIS, inert, shorten
from .branches import branch_after
from .calls import Call

Status = Literal[
    "ok", "no error seen", "FAILED", "partly FAILED", "refused", "interrupted", "still running", "no result"
]

_READ_AT_EACH_END = 6000
_HEAD_CHARACTERS = 300
_MOST_NAMES = 6
_MOST_SHORT_NAMES = 2
_SHORT_NAME_WORDS = 3
_SHORT_NAME_CHARACTERS = 32
_QUOTE_BYTES = 200

_EXIT_CODE = re.compile(
    r"(?:^|(?:Process|Command) |<|\")(?i:exit(?:ed with)?[ _]?(?:code|status)|returncode)\W{1,3}-?(\d)", re.M
)
_STILL_RUNNING = re.compile(
    r"^(?:Process running with session ID (\d{1,20})|Command (?:running in|moved to) background)", re.M
)
# How each client words it. It counts only where the result opens with it, since a program could print the same.
_REFUSAL = re.compile(
    r"\W{0,12}(?:error\W+)?(?:Operation Cancelled\W+Reason: )?"
    r"(?:(?:the )?user (?:doesn't want to (?:proceed|take)|did not allow|rejected|denied|declined)"
    r"|(?:(?:exec )?command |patch |tool call |\w+ failed\b.{0,250})(?:rejected|denied|blocked) by (?:the )?user"
    r"|(?:the )?tool (?:call|execution) was (?:denied|not approved))",
    re.IGNORECASE,
)
# Some clients, and most loops, set no flag when a call could not be made.
_ERROR = re.compile(
    r"\w+(?: \w+)? failed(?::| for )|(?:Error|ERROR)[: ]|(?:error|fatal): |An error occurred|<tool_use_error>"
    r'|\{\s*"(?:error": ?["{]|(?:ok|success)": ?false)'
)
# A command that is cut short has no exit code, and often no flag.
_INTERRUPTED = re.compile(
    r"^\W?(?:\w+_metadata>\s)?(?:"
    r"(?:Command|Request|Operation|Tool execution) (?:was )?(?:automatically )?(?:aborted|cancelled|interrupted)"
    r"|aborted by user|User aborted the command|\w+ tool terminated command)",
    re.M,
)
_PREAMBLE = re.compile(r"(?:(?:Chunk ID|Wall time|Process|Original token count|Exit code|Script|Output)\b.*\n+)*")
_TALLY = re.compile(
    r"(?<![\w.])\d{1,6} (?:failed|failing|failures?|fail|passed|passing|pass|errors?|issues?)\b(?! [a-z]{3})"
)
_FAILED_TALLY = re.compile(r"[1-9]\d* (?:fail|error)")
_VERDICT_OF_FAILURE = re.compile(
    r"^ *(?:--- |test result: |(?:\[INFO\] )?BUILD )?FAIL(?:ED|URE)?\b|^ ! \[(?:remote )?rejected\]|^CONFLICT ", re.M
)
_CRASH = re.compile(r"^Traceback \(most recent|^\S*sh: .{1,100}(?:not found|No such file or directory)", re.M)
_ERROR_LINE = re.compile(
    r"^(?:(?:npm |\w+: )?(?:error|ERROR|ERR!|fatal|panic)\b|Traceback |\w*Error: |make: \*\*\*"
    r"|\S+[:(]\d+[:,]\d+\)?: (?!warning|note)).*",
    re.M,
)
_NAME = r"[\w./:\[\]-]{1,100}(?![\w./:\[\]-])"
_FAILING_NAME = re.compile(
    rf"^ *(?:(?:--- FAIL:|FAILED|FAIL:? ) *(?:\S+::)?|CONFLICT .* conflict in (?:\S+/)?)({_NAME})"
    r"|^(?:\S+/)?([\w.-]{1,60}\.\w{1,5})[:(]\d+[:,]\d+\)?: (?!warning|note)|^(\w{1,40}(?:Error|Exception))\b",
    re.M | re.ASCII,  # in a language without spaces, a whole sentence would pass for a name
)
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ROUTINE_WORDS = frozenset(["test", "error", "exception"])
_MADE = re.compile(
    r"^\[[^\s\]]+ (?:\(root-commit\) )?([0-9a-f]{7,12})\] |^ +[0-9a-f]{7,12}\.\.\.?([0-9a-f]{7,12}) "
    r"|(?<!exists:\n)^https://\S+/((?:pull|issues|merge_requests)/\d{1,9})\b"
    r"|\A.{0,200}?\"(?:identifier|number)\": ?\"?([A-Z]{0,8}-?\d{1,9})\b",
    re.M,
)


class Outcome(Struct, frozen=True):
    status: Status
    facts: tuple[str, ...] = ()  # hashes and numbers
    names: tuple[str, ...] = ()  # of the tests, files and errors in a failure
    quote: str = ""  # free text, for a recap that the agent asked for
    process: str = ""  # that was left running
    branch: str = ""  # that it left checked out

    @property
    def is_done(self) -> bool:
        return self.status in ("ok", "no error seen")

    def details(self, *, quotes_output: bool) -> str:
        """A name can spell a sentence, and so can several in a row, so a hint takes only the start of a few."""
        names = self.names if quotes_output else map(_start_of, self.names[:_MOST_SHORT_NAMES])
        return f" ({details})" if (details := ", ".join(dict.fromkeys([*self.facts, *names]))) else ""


NO_RESULT = Outcome("no result")


def read_result(result: Item, call: Call) -> Outcome:
    head = result.head(_HEAD_CHARACTERS)
    if _REFUSAL.match(head):
        return Outcome("refused")
    if running := _STILL_RUNNING.search(head, 0, 140):
        return Outcome("still running", process=running[1] or "")
    is_judged = call.effect in ("action", "check", "run")
    text = result.text if is_judged else head
    # Clients put the code before the output or after it.
    code = _EXIT_CODE.search(f"{text[:140]}\n{text[-100:] * is_judged}")
    failed = bool(result.failed or (code[1] != "0" if code else call.effect != "look" and _ERROR.match(head)))
    if (failed or call.effect != "look") and _is_interrupted(text, failed):
        return Outcome("interrupted")
    if call.in_background and not failed:
        return Outcome("still running")
    if len(text) > 2 * _READ_AT_EACH_END:
        text = f"{text[:_READ_AT_EACH_END]}\n{text[-_READ_AT_EACH_END:]}"
    text = _PREAMBLE.sub("", text, count=1)
    branch = branch_after(call, text)
    if not is_judged:
        return Outcome("FAILED" if failed else "ok", quote=_quoted(text), branch=branch)
    tallies = _TALLY.findall(text[-600:])[-3:] if call.effect == "check" else []
    error = _ERROR_LINE.search(text) if failed or call.hides_status else None
    made = _MADE.findall(text)[:3] if call.effect == "action" else []
    failed = failed or bool(call.hides_status and _CRASH.search(text))
    if call.effect != "run":  # whose output may be about anything, such as an old log
        failed = bool(failed or error or _VERDICT_OF_FAILURE.search(text) or any(map(_FAILED_TALLY.match, tallies)))
    facts = (*tallies, *map("".join, made))
    names = tuple(dict.fromkeys(map("".join, _FAILING_NAME.findall(text))))[:_MOST_NAMES] if failed else ()
    failure = "partly FAILED" if made and call.whole else "FAILED"  # a script may commit, and then fail to push
    status = failure if failed else "no error seen" if call.hides_status and not facts else "ok"
    quote = _quoted(text[error.start() :] if error else text[-_HEAD_CHARACTERS:] if failed else text)
    return Outcome(status, facts, names, quote, branch=branch)


def _start_of(name: str) -> str:
    ends = [word.end() for word in _NAME_WORD.finditer(name) if word[0].lower() not in _ROUTINE_WORDS]
    end = min(ends[_SHORT_NAME_WORDS - 1] if ends[_SHORT_NAME_WORDS:] else len(name), _SHORT_NAME_CHARACTERS)
    return name[:end] + ELLIPSIS * (end < len(name))


def _is_interrupted(text: str, has_failed: bool) -> bool:
    """A client says so first or last. With no flag, a last line that it did not wrap may be the program's own."""
    last = _INTERRUPTED.search(text[-200:])
    is_said_first = _INTERRUPTED.match(_PREAMBLE.sub("", text[:_HEAD_CHARACTERS], count=1))
    return bool(is_said_first or (last and (has_failed or last[0].startswith("<"))))


def files_changed(call: Call, outcome: Outcome) -> tuple[str, ...]:
    """A script may write a file and fail further on."""
    return call.changed if outcome.is_done else call.changed_first * (outcome.status not in ("no result", "refused"))


def _quoted(output: str) -> str:
    return shorten(inert(" ".join(output[: 2 * _QUOTE_BYTES].split())), _QUOTE_BYTES)
