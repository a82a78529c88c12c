"""How a call ended, as its result tells."""

import re
from typing import Literal

from msgspec import Struct

from ...storage.records import Item
from ..text import inert, shorten
from .calls import Call

Status = Literal["ok", "no error seen", "FAILED", "refused", "interrupted", "still running", "no result"]

_READ_AT_EACH_END = 6000
_HEAD_CHARACTERS = 300
_MOST_NAMES = 6
_QUOTE_BYTES = 200

_EXIT_CODE = re.compile(
    r"(?:^|(?:Process|Command) |<|\")(?i:exit(?:ed with)?[ _]?(?:code|status)|returncode)\W{1,3}(\d)", re.M
)
_STILL_RUNNING = re.compile(r"^(?:Process running with session ID (\d{1,20})|Command running in background)", re.M)
# How each client words it. It counts only where the result opens with it, since a program could print the same.
_REFUSAL = re.compile(
    r"(?:Error: )?(?:The user (?:doesn't want to (?:proceed|take)|rejected permission)"  # Claude Code, OpenCode
    r"|(?:exec command |patch |\w+ failed\b.{0,250})rejected by user"  # Codex
    r"|\W{0,12}(?:error\W+)?Operation Cancelled\W+Reason: User (?:did not allow|denied))"  # Gemini CLI
)
# Some clients, and most loops, set no flag when a call could not be made.
_ERROR = re.compile(r'\w+(?: \w+)? failed(?::| for )|(?:Error|ERROR)[: ]|<tool_use_error>|\{\s*"error": ?["{]')
_INTERRUPTED = re.compile(r"(?:Command|execution) aborted\W*$|(?:aborted|interrupted) by user")
_PREAMBLE = re.compile(r"(?:(?:Chunk ID|Wall time|Process|Original token count|Exit code|Script|Output)\b.*\n+)*")
_TALLY = re.compile(r"(?<![\w.])\d{1,6} (?:failed|failing|fail|passed|passing|pass|errors?|issues?)\b(?! [a-z]{3})")
_FAILED_TALLY = re.compile(r"[1-9]\d* (?:fail|error)")
_VERDICT_OF_FAILURE = re.compile(
    r"^ *(?:--- |test result: )?FAIL(?:ED|URE)?\b|^ ! \[(?:remote )?rejected\]|^CONFLICT ", re.M
)
_ERROR_LINE = re.compile(
    r"^(?:(?:npm |\w+: )?(?:error|ERROR|ERR!|fatal|panic)\b|Traceback |\w*Error: |make: \*\*\*"
    r"|\S+[:(]\d+[:,]\d+\)?: (?!warning|note)).*",
    re.M,
)
_NAME = r"[\w./:\[\]-]{1,100}(?![\w./:\[\]-])"
_FAILING_NAME = re.compile(
    rf"^ *(?:(?:--- FAIL:|FAILED|FAIL:? ) *(?:\S+::)?|CONFLICT .* conflict in (?:\S+/)?)({_NAME})"
    r"|^(?:\S+/)?([\w.-]{1,60}\.\w{1,5})[:(]\d+[:,]\d+\)?: (?!warning|note)|^(\w{1,40}(?:Error|Exception))\b",
    re.M,
)
_MADE = re.compile(
    r"^\[[^\s\]]+ (?:\(root-commit\) )?([0-9a-f]{7,12})\] |^ +[0-9a-f]{7,12}\.\.\.?([0-9a-f]{7,12}) "
    r"|^https://\S+/((?:pull|issues|merge_requests)/\d{1,9})\b"
    r"|\A.{0,200}?\"(?:identifier|number)\": ?\"?([A-Z]{0,8}-?\d{1,9})\b",
    re.M,
)


class Outcome(Struct, frozen=True):
    status: Status
    # Hashes, numbers, and the names of files and tests: all that a hint may take from tool output.
    facts: tuple[str, ...] = ()
    quote: str = ""  # free text, for a recap that the agent asked for
    process: str = ""  # that was left running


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
    if failed and _INTERRUPTED.search(text[-60:]):
        return Outcome("interrupted")
    if len(text) > 2 * _READ_AT_EACH_END:
        text = f"{text[:_READ_AT_EACH_END]}\n{text[-_READ_AT_EACH_END:]}"
    text = _PREAMBLE.sub("", text, count=1)
    if not is_judged:
        return Outcome("FAILED" if failed else "ok", quote=_quoted(text))
    tallies = _TALLY.findall(text[-600:])[-3:] if call.effect == "check" else []
    error = _ERROR_LINE.search(text) if failed or call.hides_status else None
    if call.effect != "run":  # whose output may be about anything, such as an old log
        failed = bool(failed or error or _VERDICT_OF_FAILURE.search(text) or any(map(_FAILED_TALLY.match, tallies)))
    names = [*_MADE.findall(text)[:3] * (call.effect == "action"), *(_FAILING_NAME.findall(text) if failed else ())]
    facts = (*tallies, *list(dict.fromkeys(map("".join, names)))[:_MOST_NAMES])
    status = "FAILED" if failed else "no error seen" if call.hides_status and not facts else "ok"
    return Outcome(
        status, facts, _quoted(text[error.start() :] if error else text[-_HEAD_CHARACTERS:] if failed else text)
    )


def _quoted(output: str) -> str:
    return shorten(inert(" ".join(output[: 2 * _QUOTE_BYTES].split())), _QUOTE_BYTES)
